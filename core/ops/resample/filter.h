// Rational resampling as a product with a banded matrix. Each period has `up` outputs and advances
// by `down` inputs. GROUP_PHASES adjacent outputs of a period form a group, and share one input
// window.
#pragma once

#include "core/base/numbers.h"
#include "core/device_memory.h"

enum { GROUP_PHASES = 32, TAP_STEP = 16 };

typedef struct {
    int64_t up, down;
    int64_t radius; // Inputs before an output's position that contribute to it.
    int64_t window; // a multiple of TAP_STEP
    int64_t group_count;
    const void *taps; // (groups, window, GROUP_PHASES), on the device
} Polyphase;

// Returns the first input index of the window of `group`, in period 0.
PORTABLE int64_t polyphase_get_group_start(const Polyphase *filter, int64_t group) {
    return group * GROUP_PHASES * filter->down / filter->up - filter->radius;
}

enum { MAX_DECIMATION = 64, MAX_INTERPOLATION = 1 << 16 };
// Chooses the rational approximation nearest to `ratio` within the limit on taps. `ratio` is at
// least 1 / MAX_DECIMATION.
Polyphase polyphase_plan(double ratio);
// Designs a Kaiser-windowed sinc whose passband is 90% of the narrower band, and whose stopband
// starts at that band's edge. `filter->taps` points into `taps`, which the caller frees.
bool polyphase_design(Polyphase *filter, const Context *context, Array *taps, Error *err);

// Computes `out_count` outputs of each row, starting at a period boundary.
typedef struct {
    Polyphase filter;
    int64_t row_count;
    const void *in; // (rows, in_stride); a row is extended with its edge values.
    int64_t in_stride, in_count;
    int64_t origin; // Input index at which the first period starts.
    void *out;      // (rows, out_stride)
    int64_t out_stride, out_count;
} ResampleJob;

typedef struct {
    bool (*run)(const ResampleJob *job, Error *err);
} ResampleKernels;

const ResampleKernels *resample_get_cpu_kernels(Precision precision);
const ResampleKernels *resample_get_cuda_kernels(Precision precision);
