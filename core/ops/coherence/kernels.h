// The back-end interface of wavelet coherence. All pointers are device pointers.
//
// A row's products are smoothed on a grid with a spacing of 2^shift samples, 1/8 to 1/4 of the
// row's scale. A cubic B-spline resamples to and from the grid, and a Gaussian does the remaining
// smoothing. All weights are non-negative, so the coherence stays in [0, 1]. The spline reads the
// coefficients only at nodes, at most four per cell, which their bandwidth allows.
#pragma once

#include "core/data/lazy/strips.h"

enum {
    PRODUCT_COUNT = 4,        // |a|^2, |b|^2, and the two parts of a conj(b)
    MAX_GAUSSIAN_RADIUS = 48, // In grid points.
    GAUSSIAN_TAP_COUNT = 2 * MAX_GAUSSIAN_RADIUS + 1,
    MAX_CELL_NODES = 4,
    MAX_COHERENCE_LEVELS = 36,
    MAX_ROW_RADIUS = 20,
};

// The rows that share a grid, and the range of grid points that is stored.
typedef struct {
    int first_row, row_count, shift;
    int64_t first_point, point_count;
    void *smoothed; // (planes, rows, points, PRODUCTS)
} CoherenceLevel;

typedef struct {
    CoherenceLevel level;
    int64_t plane_count, sample_count;
    const float *gaussians; // (all rows, GAUSSIAN_TAP_COUNT), centred
    const int *radii;       // (all rows)
    // Node i of the level's row j is at [plane * plane_pitch + j * pitch + (i - first_node) *
    // stride].
    const void *a, *b;
    int64_t plane_pitch, pitch, first_node, stride;
} TimeSmoothing;

typedef struct {
    CoherenceLevel levels[MAX_COHERENCE_LEVELS];
    int row_count, radius;
    float weights[2 * MAX_ROW_RADIUS + 1]; // Index 0 is for the row at offset -`radius`.
    double power_floor;                    // Powers up to this value are treated as rounding error.
    int64_t step;
    bool outputs_phase;
    Strip strip; // Its planes are the ones stored in `levels`.
} RowSmoothing;

typedef struct {
    bool (*smooth_time)(const TimeSmoothing *job, Error *err);
    bool (*smooth_rows)(const RowSmoothing *job, Error *err);
} CoherenceKernels;

const CoherenceKernels *coherence_get_cpu_kernels(Precision precision);
const CoherenceKernels *coherence_get_cuda_kernels(Precision precision);

// Returns log2 of the node spacing in samples, for a grid spacing of 2^`shift`.
PORTABLE int get_node_shift(int shift) {
    return shift > 2 ? shift - 2 : 0;
}

// Evaluates the cubic B-spline at a distance of `cells` from its center.
PORTABLE float evaluate_cubic_spline(float cells) {
    const float x = cells < 0 ? -cells : cells, outer = x < 2 ? 2 - x : 0,
                inner = x < 1 ? 1 - x : 0;
    return (outer * outer * outer - 4 * inner * inner * inner) * (1.0F / 6);
}

// Returns the quadrature weight of `node`, as a fraction of the node spacing. Samples after the
// last node are extrapolated linearly from the last two nodes.
PORTABLE float get_node_weight(int64_t node, int64_t sample_count, int shift) {
    const int64_t last = (sample_count - 1) >> shift;
    if (node > 0 && node < last - 1)
        return 1;
    const float spacing = (float)((int64_t)1 << shift),
                remainder = (float)(sample_count - 1 - (last << shift)) / spacing;
    const float end = 0.5F + 0.5F / spacing, slope = remainder * (remainder + 1 / spacing) / 2;
    return node == 0 ? end : node == last ? end + remainder + slope : 1 - slope;
}
