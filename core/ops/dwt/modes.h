// The signal extension modes of the DWT, as in PyWavelets.
#pragma once

#include "core/data/array/boundary.h"

typedef enum {
    MODE_ZERO = BOUNDARY_ZERO,
    MODE_EDGE = BOUNDARY_EDGE,
    MODE_SYMMETRIC = BOUNDARY_SYMMETRIC,
    MODE_REFLECT = BOUNDARY_REFLECT,
    MODE_PERIODIC = BOUNDARY_PERIODIC,
    MODE_PERIODIZATION,
    MODE_SMOOTH,
    MODE_ANTISYMMETRIC,
    MODE_ANTIREFLECT,
    MODE_CONSTANT, // PyWavelets' name for MODE_EDGE; converted to it on input.
} DwtMode;

// Indexed by DwtMode, and terminated by nullptr.
extern const char *const dwt_mode_names[];

// Returns whether every extended sample is zero or a copy of a stored sample.
PORTABLE bool dwt_mode_is_copying(DwtMode mode) {
    return mode <= MODE_PERIODIZATION;
}

// For a copying `mode`, returns the sample that `index` maps to, or -1 for zero.
PORTABLE int64_t dwt_mode_map_index(DwtMode mode, int64_t index, int64_t length) {
    if (mode == MODE_PERIODIZATION) // an odd length first repeats its last sample
        return min64(wrap_index(index, length + length % 2), length - 1);
    return boundary_map_index((Boundary)mode, index, length);
}

// Any sample of the extended data, as a weighted sum of samples inside.
typedef struct {
    int term_count;
    int64_t index[3];
    double weight[3];
} Extension;

PORTABLE Extension dwt_get_extension(DwtMode mode, int64_t index, int64_t length) {
    const int64_t last = length - 1;
    Extension sum = {1, {0, 0, last}, {1, 0, 0}};
    if (dwt_mode_is_copying(mode) || (index >= 0 && index < length)) {
        sum.index[0] = dwt_mode_map_index(mode, index, length);
        sum.term_count = sum.index[0] >= 0;
    } else if (mode == MODE_ANTISYMMETRIC) {
        sum.index[0] = boundary_map_index(BOUNDARY_SYMMETRIC, index, length);
        sum.weight[0] = wrap_index(index, 2 * length) < length ? 1 : -1;
    } else if (mode == MODE_SMOOTH && length > 1) {
        const double distance = (double)(index < 0 ? -index : index - last);
        sum.term_count = 2;
        sum.index[0] = index < 0 ? 0 : last, sum.weight[0] = 1 + distance;
        sum.index[1] = index < 0 ? 1 : last - 1, sum.weight[1] = -distance;
    } else if (length > 1) { // antireflect: each period of two lengths rises by 2 (x[last] - x[0])
        const int64_t phase = wrap_index(index, 2 * last),
                      period_count = (index - phase) / (2 * last);
        const bool is_reflected = phase > last;
        sum.term_count = 3;
        sum.index[0] = is_reflected ? 2 * last - phase : phase,
        sum.weight[0] = is_reflected ? -1 : 1;
        sum.weight[1] = (double)(-2 * period_count);
        sum.weight[2] = (double)(2 * (period_count + is_reflected));
    }
    return sum;
}
