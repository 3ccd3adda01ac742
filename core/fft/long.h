// FFTs of large blocks whose spectra are only multiplied, so that the order of bins is irrelevant.
//
// FFTW's estimated plans are several times slower on a line that exceeds L1, or a plane that
// exceeds L2. Radix-4 steps along the outermost axis therefore split a block until its parts fit in
// cache, which also divides the work among threads.
#pragma once

#include "core/fft/cpu.h"

// A range of points at the same offset in each quarter of a block or part. The twiddle factor of a
// point is the product of its `fine` and `coarse` factors, either of which may be nullptr.
typedef struct {
    void *first; // in the first quarter
    int64_t count, quarter;
    const void *fine; // (3, fine_stride), complex
    int64_t fine_stride;
    const double *coarse; // (3), complex
} Radix4Run;

// A radix-4 step, in place.
typedef void Radix4Step(const Radix4Run *run);

typedef struct {
    Radix4Step *split, *join; // before the quarters' own DFTs, and after
} LongFftKernels;

typedef struct {
    const LongFftKernels *kernels;
    const CpuFft *fft;           // the plan for one part
    int64_t length, part_length; // points in the block and in one part, including padding
    int64_t stride;              // along the axis of the steps
    Array fine_twiddles;         // for each radix-4 step of a line in turn
} LongFft;

// The caller must call long_fft_free even after a failure.
bool long_fft_plan(LongFft *self, const Shape *block, Precision precision, Error *err);
void long_fft_free(LongFft *self);

// Both compute cpu_fft_inverse, but overwrite `in`. The first produces its output in digit-reversed
// order of parts, and the second expects its input in that order.
void long_fft_run_to_permuted(const LongFft *self, void *in, void *out, int thread_count);
void long_fft_run_from_permuted(const LongFft *self, void *in, void *out, int thread_count);

// Only the radix-4 steps of those two, in place. The caller transforms each part itself, after
// long_fft_split and before long_fft_join.
void long_fft_split(const LongFft *self, void *block, int thread_count);
void long_fft_join(const LongFft *self, void *block, int thread_count);

// Returns the frequency bin that a permuted 1-D spectrum stores at `point` of `part`.
static inline int64_t long_fft_get_bin(const LongFft *self, int64_t part, int64_t point) {
    int64_t bin = point;
    for (int64_t part_count = self->length / self->part_length; part_count > 1;
         part_count /= 4, part /= 4)
        bin = 4 * bin + part % 4;
    return bin;
}
