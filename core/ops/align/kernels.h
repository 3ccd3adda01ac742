// The back-end interface of align. Sizes are indexed from the last axis, and every pointer is a
// device pointer.
#pragma once

#include "core/base/error.h"
#include "core/base/numbers.h"
#include "core/data/array/dtype.h"

enum {
    FRAME_AXES = 3,
    LAG_RADIUS = 2, // lags on each side of a peak, along each searched axis
    LAG_SIDE = 2 * LAG_RADIUS + 1,
    IMAGE_TAPS = 8, // length of the windowed sinc
    SIGNAL_TAPS = 32,
};

PORTABLE int64_t frame_count_elements(const int64_t *size) {
    return size[0] * size[1] * size[2];
}

// Averages the complete bins of `src` into `dst`, which has the precision `precision`.
typedef struct {
    const void *src;
    void *dst;
    int64_t frame_count, in[FRAME_AXES], out[FRAME_AXES], bin[FRAME_AXES];
    Precision precision;
} BinJob;

// Compares A with B at the lags around `lag`, over the region of A that overlaps B at all of them.
// Each operand is normalized as (value - mean) * gain.
typedef struct {
    const void *a, *b;
    int64_t lag[FRAME_AXES], first[FRAME_AXES], count[FRAME_AXES];
    double means[2], gains[2];
} Comparison;

// The sums for one z lag. The arrays are indexed by [y lag][x lag].
typedef struct {
    double products[LAG_SIDE][LAG_SIDE], b_sums[LAG_SIDE][LAG_SIDE], b_squares[LAG_SIDE][LAG_SIDE];
    double a_sum, a_squares;
    // of adjacent samples in x: for A, and for B at the central lag
    double squared_differences[2];
} LagSums;

enum { LAG_SUM_COUNT = sizeof(LagSums) / sizeof(double) };

typedef struct {
    const Comparison *comparisons;
    int64_t count, a[FRAME_AXES], b[FRAME_AXES];
    int radius[FRAME_AXES]; // LAG_RADIUS or 0; never 0 for x
    int part_count;         // number of partial sums, which the host adds
    LagSums *sums;          // (count, lags in depth, parts)
} CompareJob;

// out[o] = sum_t weights[t] * in[o + origin + t] along each axis, with the edge values replicated.
typedef struct {
    int64_t origin[FRAME_AXES];
    double weights[FRAME_AXES][SIGNAL_TAPS];
} Interpolation;

typedef struct {
    const void *src;
    void *dst;
    const Interpolation *interpolations;
    int64_t planes, in[FRAME_AXES], out[FRAME_AXES];
    int taps[FRAME_AXES]; // {SIGNAL_TAPS, 1, 1}, or {IMAGE_TAPS, IMAGE_TAPS, IMAGE_TAPS or 1}
} ShiftJob;

typedef struct {
    bool (*bin)(const BinJob *job, Error *err);
    bool (*compare_frames)(const CompareJob *job, Error *err);
    bool (*shift_planes)(const ShiftJob *job, Error *err);
} AlignKernels;

const AlignKernels *align_get_cpu_kernels(Precision precision);
const AlignKernels *align_get_cuda_kernels(Precision precision);

PORTABLE int64_t clamp_index(int64_t index, int64_t length) {
    return max64(0, min64(index, length - 1));
}
