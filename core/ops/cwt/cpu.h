// The interface between the CPU engine's scheduler (cpu.c) and its kernels (*.simd.c).
#pragma once

#include "core/fft/long.h"
#include "core/ops/cwt/engine.h"

// The loaded signal. Buffers are in the plan's precision.
typedef struct {
    const CwtPlan *plan;
    CwtSignal signal;
    int part_count; // 1 for a real signal, 2 for a complex one
    double mean[2]; // One per part (real, imaginary).
    int exponent;   // see cwt_get_scale_exponent
    void *grids[2]; // Real, one buffer per part: all grids, concatenated.
    void *nyquist;  // complex (2^nyquist_bits): the correction's spline coefficients
} CpuSignal;

// Per-thread buffers. Each has the size of the largest block unless noted.
typedef struct {
    void *staging;        // Complex: the FFT input.
    void *spectrum;       // Complex: spectrum of the current block, with re and im swapped.
    void *filtered;       // Complex (group rows, block), followed by zero padding.
    void *gains;          // real: for a band without a table
    int64_t spectrum_key; // which block `spectrum` holds; -1 for none
} CpuWorker;

// The destination of the values: `out` receives the packed window or, if `width` > 0, `pixels`
// receives the maximum squared magnitudes.
typedef struct {
    CwtWindow window;
    void *out;
    int64_t width;
    double *pixels; // (rows, width), zeroed
} CpuSink;

// A group of rows of one block, evaluated at the track points inside that block.
typedef struct {
    const CwtLevel *level;
    const CpuFft *fft;
    const Track *track;
    int64_t block;
    int first_row, end_row;
    int64_t first_point, end_point;
    bool is_corrected; // Applies the Nyquist correction.
} CpuTask;

typedef struct {
    // Sets `mean` and `exponent`. The first three kernels are multithreaded.
    void (*measure_signal)(CpuSignal *signal);
    void (*make_grids)(const CpuSignal *signal);
    // `scratch` is as large as signal->nyquist.
    void (*make_nyquist)(const CpuSignal *signal, const LongFft *fft, void *scratch,
                         int thread_count);
    // Writes points [first, first + count) of a level's grid, as complex numbers with their parts
    // swapped.
    void (*read_block)(const CpuSignal *signal, const CwtLevel *level, int64_t first, int64_t count,
                       void *out);
} CwtGridKernels;

typedef struct {
    void (*run_task)(const CpuSignal *signal, const CwtGridKernels *grids, const CpuTask *task,
                     CpuWorker *worker, const CpuSink *sink);
} CwtRowKernels;

// Zero padding after a worker's `filtered`, which the interpolation may read with zero weight.
enum { CPU_FILTERED_PADDING = 64 };
