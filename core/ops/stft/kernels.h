// The back-end interface of the STFT. All pointers are device pointers.
#pragma once

#include "core/data/lazy/strips.h"
#include "core/device_memory.h"
#include "core/fft/fft.h"
#include "core/ops/stft/params.h"

// Frame f starts at sample `origin` + f * `hop`. Samples outside the signal are zero.
typedef struct {
    int64_t sample_count, window, hop, origin, frame_count;
    bool is_complex;   // The signal is complex.
    const void *taper; // (window), including the result's scale.
    int64_t first_bin; // Bin of row 0; negative for a negative frequency.
} Framing;

typedef struct {
    Framing framing;
    const void
        // Sample `first_sample` of the strip's first plane; planes have a stride of
        // `framing.sample_count`.
        *signal;
    int64_t first_sample;
    bool removes_mean;
    // Frames whose power is summed into one column; 1 for other values.
    int64_t frames_per_column;
    CwtValues values;
    Strip strip;
} AnalysisJob;

// Weighted overlap-add: the sum of the tapered inverse FFTs of the frames, divided by the sum of
// the squared tapers.
typedef struct {
    Framing framing;
    const void *cfs; // (rows, pitch), complex, from `first_frame` on
    int64_t row_count, pitch, first_frame, frame_count;
    int64_t first_sample, count;
    void *out;
} SynthesisJob;

typedef struct {
    int64_t first_row, row_count, first_weight;
} MelBand;

// Each row of the strip is a weighted sum of rows of `power`: (planes, rows, strip.columns).
typedef struct {
    const void *power, *weights;
    int64_t row_count;
    const MelBand *bands;
    Strip strip;
} MelSumJob;

// Back-end buffers and the FFT plan, reused between calls. Initially zeroed.
typedef struct {
    Scratch frames, spectra, tables;
    Fft *fft;
    int64_t batch; // Batch size of `fft`.
} StftMemory;

typedef struct {
    bool (*analyze_strip)(const AnalysisJob *job, StftMemory *memory, Error *err);
    bool (*synthesize_samples)(const SynthesisJob *job, StftMemory *memory, Error *err);
    bool (*sum_bands)(const MelSumJob *job, Error *err);
} StftKernels;

const StftKernels *stft_get_cpu_kernels(Precision precision);
const StftKernels *stft_get_cuda_kernels(Precision precision);

PORTABLE int64_t framing_count_bins(const Framing *framing) {
    return framing->is_complex ? framing->window : framing->window / 2 + 1;
}

// Finds the frames [`*first_frame`, `*end_frame`) that overlap samples [`first`, `end`).
PORTABLE void framing_find_covering_frames(const Framing *framing, int64_t first, int64_t end,
                                           int64_t *first_frame, int64_t *end_frame) {
    *first_frame = ceil_div(max64(0, first - framing->origin - framing->window + 1), framing->hop);
    *end_frame = min64(framing->frame_count, (end - 1 - framing->origin) / framing->hop + 1);
}

static inline void stft_memory_free(StftMemory *memory) {
    scratch_free(&memory->frames), scratch_free(&memory->spectra), scratch_free(&memory->tables);
    if (memory->fft)
        memory->fft->destroy(memory->fft);
}
