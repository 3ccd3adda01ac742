// A threshold level, as the user specifies it.
#pragma once

#include <math.h>

#include "core/data/axes/axes.h"

// The median absolute deviation of normal noise, in standard deviations.
#define NORMAL_QUARTILE 0.6745

typedef enum {
    LEVEL_NONE,
    LEVEL_VALUE,
    LEVEL_DECIBELS, // relative to a value of 1
    LEVEL_SIGMAS,   // noise deviations, estimated from the median absolute deviation
    LEVEL_PERCENT,  // a percentile of the values
    LEVEL_OTSU,
} LevelKind;

typedef struct {
    LevelKind kind;
    double value;
} Level;

// Converts a LEVEL_DECIBELS `level` to LEVEL_VALUE. Other kinds are unchanged.
static inline bool level_to_value(Level *level, Quantity quantity, Error *err) {
    if (level->kind != LEVEL_DECIBELS)
        return true;
    if (quantity == QUANTITY_PHASE)
        return fail(err, "a phase has no decibels; give the level in radians");
    if (quantity != QUANTITY_DECIBELS)
        level->value = pow(10, level->value / (quantity == QUANTITY_POWER ? 10 : 20));
    level->kind = LEVEL_VALUE;
    return true;
}
