// The transform of many short real signals: one forward FFT per signal, and one inverse FFT per
// row.
//
// A periodic signal needs FFTs of its length N. So does a mirrored signal if it is folded: even
// samples first, then odd samples in reverse. With V the DFT of the folded signal, the spectrum of
// the 2N samples is Z = V + exp(i pi k / N) conj(V), and the coefficients are folded in the same
// way, with the odd ones conjugated.
//
// If a back end has no FFT of length N, the signal is zero-padded instead. The transform is a
// Toeplitz matrix plus a Hankel matrix for the mirror image, so a row is the inverse DFT of A V + B
// conj(V).
#pragma once

#include "core/device_memory.h"
#include "core/ops/cwt/engine.h"

typedef struct {
    int64_t sample_count, size; // Signal length and FFT length.
    int64_t row_count, column_count, step;
    CwtValues values;
    bool is_folded, is_padded;
    const void *gains; // on the device: (rows, size), real; or if padded (rows, size, 2), complex
    const void *twiddles; // (size), complex: exp(i pi k / N)
} ShortPlan;

// Returns the sample index at FFT input `position`; an index beyond the signal for padding.
PORTABLE int64_t short_get_sample_index(const ShortPlan *plan, int64_t position) {
    return !plan->is_folded            ? position
           : 2 * position < plan->size ? 2 * position
                                       : 2 * (plan->size - position) - 1;
}

typedef struct {
    ShortPlan plan;
    const void *signals; // (signals, samples), on the device
    Precision precision; // Precision of `signals`.
    int64_t count;       // Number of output planes.
    void *out;           // (count, rows, columns)
    // If its group size is nonzero, each plane of `out` is a subtotal of signals, and its inner
    // stride is in signals.
    PartialSums sums;
} ShortJob;

// Returns the first signal of subtotal `plane`, and its signal count in `count`. The signals have
// the inner stride of `sums`.
PORTABLE int64_t subtotal_get_first_signal(const PartialSums *sums, int64_t plane, int *count) {
    const int64_t part_count = ceil_div(sums->length, sums->group_size),
                  part = plane / sums->inner % part_count;
    *count = (int)min64(sums->group_size, sums->length - part * sums->group_size);
    return (plane / sums->inner / part_count * sums->length + part * sums->group_size) *
               sums->inner +
           plane % sums->inner;
}

typedef struct {
    // Returns the FFT length for that signal length; 0 if it is unsupported.
    int64_t (*get_fft_size)(int64_t sample_count);
    // Returns the storage index of `bin` in a row's gains.
    int64_t (*get_bin_index)(int64_t size, int64_t bin);
    bool (*run)(const ShortJob *job, Scratch *scratch, Error *err);
} ShortKernels;

const ShortKernels *cwt_short_get_cpu_kernels(Precision precision);
const ShortKernels *cwt_short_get_cuda_kernels(Precision precision);

// A zero-initialized ShortTransform is empty.
typedef struct {
    ShortPlan plan;
    const ShortKernels *kernels;
    Array gains, twiddles;
    Scratch scratch;
} ShortTransform;

bool cwt_short_is_supported(const CwtParams *params, const Array *signals, const Context *context);
bool cwt_short_create(ShortTransform *self, const CwtPlan *plan, Device device, Error *err);
void cwt_short_free(ShortTransform *self);
