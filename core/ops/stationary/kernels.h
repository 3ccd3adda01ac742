// The back-end interface for one level of a stationary transform: filtering with dilated taps (à
// trous). All pointers are device pointers.
#pragma once

#include "core/data/array/boundary.h"
#include "core/device_memory.h"
#include "core/ops/dwt/wavelets.h"

// Along an axis, out[n] = sum_t filter[t] * in[n + (origin + t) * spacing]. Splitting makes each
// band that is not nullptr from the image; joining makes the image, as the sum over the bands.
typedef struct {
    int64_t plane_count, height, width, spacing;
    bool filters_y, filters_x, is_join;
    Boundary boundary_y, boundary_x; // Never BOUNDARY_ZERO.
    int tap_count, origin;
    double filters[2][DWT_MAX_TAPS]; // low-pass and high-pass
    void *image;
    void *bands[4]; // Low and high; for two axes, indexed by 2 * (high in y) + (high in x).
} TrousPass;

typedef struct {
    bool (*run)(const TrousPass *pass, Scratch *scratch, Error *err);
    int max_fused_taps; // for a pass along both axes
} TrousKernels;

const TrousKernels *trous_get_cpu_kernels(Precision precision);
const TrousKernels *trous_get_cuda_kernels(Precision precision);
