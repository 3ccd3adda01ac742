// The back-end interface of thresholding.
#pragma once

#include <math.h>
#include <string.h>

#include "core/base/error.h"
#include "core/data/array/boundary.h"
#include "core/data/array/dtype.h"

// On the kernels' device: float32, float64, int32 or int64.
typedef struct {
    void *data;
    int64_t count;
    DType dtype;
    double weight; // Multiplies the values for ranking; 0 means 1.
} Values;

static inline double values_get_weight(const Values *values) {
    return values->weight ? values->weight : 1;
}

enum { DIGIT_BITS = 12, DIGIT_COUNT = 1 << DIGIT_BITS };

// The leading `bits` bits of a magnitude's key, left-aligned in `key`.
typedef struct {
    uint64_t key;
    int bits;
} KeyPrefix;

enum { WIENER_AXES = 3, WIENER_RADIUS = 3, WIENER_SIDE = 2 * WIENER_RADIUS + 1 };

// Multiplies each value by max(0, 1 - sigma^2 / m), where m is the local mean square, with mirrored
// edges.
typedef struct {
    const void *from;
    void *to;
    int64_t size[WIENER_AXES]; // Last axis first.
    double sigma;
} WienerJob;

// Returns the window radius on `reverse_axis` (0 is the last axis).
PORTABLE int wiener_get_radius(const WienerJob *job, int reverse_axis) {
    return job->size[reverse_axis] > 1 ? WIENER_RADIUS : 0;
}

// Returns the factor for the values that makes their sum of squares over a window equal m /
// sigma^2.
PORTABLE double wiener_get_scale(const WienerJob *job) {
    const int count =
        WIENER_SIDE * (2 * wiener_get_radius(job, 1) + 1) * (2 * wiener_get_radius(job, 2) + 1);
    return 1 / fmax(job->sigma * sqrt((double)count), 1e-37);
}

// Returns the row at offsets `y` and `z` from `row`, mirrored at the edges.
PORTABLE int64_t wiener_get_row(const WienerJob *job, int64_t row, int y, int z) {
    return boundary_map_index(BOUNDARY_SYMMETRIC, row / job->size[1] + z, job->size[2]) *
               job->size[1] +
           boundary_map_index(BOUNDARY_SYMMETRIC, row % job->size[1] + y, job->size[1]);
}

// An orthonormal matrix that takes red, green and blue to luma and two chromas.
PORTABLE double get_color_weight(int part, int color) {
    const double third = 0.57735026918962576, sixth = 0.40824829046386302;
    return part == 0    ? third
           : part == 1  ? (1 - color) * M_SQRT1_2
           : color == 1 ? -2 * sixth
                        : sixth;
}

typedef struct {
    // Adds to `counts` (DIGIT_COUNT) the histogram of the next digit of each key that matches
    // `prefix`.
    bool (*count_digits)(const Values *values, KeyPrefix prefix, int64_t *counts, Error *err);
    bool (*sum_squares)(const Values *values, double *sum, Error *err);
    bool (*shrink)(const Values *values, double threshold, bool is_hard, Error *err);
    // These two require floating-point values. `mix_colors` processes three consecutive channels
    // from `first`.
    bool (*apply_wiener)(const WienerJob *job, Error *err);
    bool (*mix_colors)(const Values *first, bool is_inverse, Error *err);
} ThresholdKernels;

const ThresholdKernels *threshold_get_cpu_kernels(DType dtype);
const ThresholdKernels *threshold_get_cuda_kernels(DType dtype);

// Returns the digit of `value`'s key after `prefix`, or -1 if the prefix does not match. A key is
// the bits of a double without the sign, so keys order like magnitudes.
PORTABLE int get_next_digit(double value, KeyPrefix prefix) {
    uint64_t key = 0;
    memcpy(&key, &value, sizeof key);
    key <<= 1;
    const bool matches = (key ^ prefix.key) >> 1 >> (63 - prefix.bits) == 0;
    return matches ? (int)(key << prefix.bits >> (64 - DIGIT_BITS)) : -1;
}

PORTABLE double decode_key_magnitude(uint64_t key) {
    const uint64_t bits = key >> 1;
    double magnitude = 0;
    memcpy(&magnitude, &bits, sizeof magnitude);
    return magnitude;
}

// As in pywt.threshold, a hard threshold retains a value equal to `threshold`.
PORTABLE double shrink_value(double value, double threshold, bool is_hard) {
    return fabs(value) < threshold ? 0 : is_hard ? value : value - copysign(threshold, value);
}
