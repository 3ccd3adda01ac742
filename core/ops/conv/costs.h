// Estimated seconds of each method, fitted to the sweep of kernel sizes in `tests/bench/run.py
// conv_auto`.
#pragma once

#include "core/context.h"
#include "core/ops/conv/box.h"

double conv_estimate_direct_seconds(const ConvBox *box, const Context *context);

// Sets `tiling` to the fastest block shape that fits in memory, and returns its estimated time.
double conv_estimate_fft_seconds(const ConvBox *box, int filter_count, const Context *context,
                                 ConvTiling *tiling);

typedef enum { GPU_DIRECT_WIDE, GPU_DIRECT_NARROW, GPU_DIRECT_TENSOR } GpuDirect;

// Returns the fastest GPU kernel for a direct sum over `box`.
GpuDirect conv_choose_gpu_direct_kind(const ConvBox *box, Precision precision);
