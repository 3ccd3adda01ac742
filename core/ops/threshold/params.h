// The parameters of a threshold, and properties derived from them.
#pragma once

#include "core/data/statistics/level.h"
#include "core/ops/threshold/ranks.h"

typedef enum { RULE_UNIVERSAL, RULE_BAYES, RULE_SURE, RULE_WIENER, RULE_NONE } ThresholdRule;
typedef enum { SHRINK_SOFT, SHRINK_HARD, SHRINK_DEFAULT } ShrinkKind;

// Indexed by the enum values except the last, and terminated by nullptr.
extern const char *const threshold_rule_names[], *const shrink_kind_names[];

// Exactly one of `level`, `keep` and `rule` is set.
typedef struct {
    Level level; // Applies to magnitudes, so sigmas are measured from zero.
    double keep; // a fraction; negative for none
    ThresholdRule rule;
    ShrinkKind shrink; // by default hard with `keep`, and soft otherwise
    double sigma;      // Standard deviation of the source's noise; 0 to estimate it.
    bool in_color;     // the first three channels are red, green and blue
} ThresholdParams;

#define THRESHOLD_DEFAULTS {.keep = -1, .rule = RULE_NONE, .shrink = SHRINK_DEFAULT}

bool threshold_is_hard(const ThresholdParams *params);
bool threshold_is_noise_based(const ThresholdParams *params);
// Computes the single threshold that --value or --keep defines for `population`. Not for
// noise-based thresholds. With --keep, ties at the cut are dropped.
bool threshold_compute_global(const ThresholdParams *params, const Population *population,
                              double *threshold, Error *err);
