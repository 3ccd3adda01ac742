// One level of a stationary or starlet transform, in either direction.
#pragma once

#include "core/ops/dwt/layout.h"
#include "core/ops/stationary/kernels.h"

// Initialize `layout`, `device` and `precision`, and zero the other fields.
typedef struct {
    DwtLayout layout;
    Device device;
    Precision precision;
    Scratch halves[DWT_MAX_DIMS][2], scratch;
} LevelTransform;

// Reserves memory for one band in `scratch`. Returns nullptr on failure.
void *levels_reserve(const LevelTransform *self, Scratch *scratch, Error *err);
// Computes the non-null `bands`, indexed by code, from `image`, the approximation of the previous
// level. A starlet's detail also requires its approximation, bands[0].
bool levels_split(LevelTransform *self, int level, void *image, void *const *bands, Error *err);
bool levels_join(LevelTransform *self, int level, void *const *bands, void *image, Error *err);
void levels_free(LevelTransform *self);
