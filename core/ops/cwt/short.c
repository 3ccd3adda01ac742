#include "core/ops/cwt/short.h"

#include <complex.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/cpu/simd.h"
#include "core/fft/cpu.h"

SIMD_TABLES(ShortKernels, cwt_short_kernels);

enum { MIN_SIGNALS = 16, MIN_SAMPLES = 16, MAX_GAINS = 1 << 22 };

const ShortKernels *cwt_short_get_cpu_kernels(Precision precision) {
    return cwt_short_kernels[simd_get_level()][precision];
}

static const ShortKernels *select_kernels(Device device, Precision precision) {
    return FOR_DEVICE(device, cwt_short_get_cpu_kernels, cwt_short_get_cuda_kernels)(precision);
}

bool cwt_short_is_supported(const CwtParams *params, const Array *signals, const Context *context) {
    enum { MAX_OCTAVES = 12 };
    const int64_t sample_count = shape_get_last_size(&signals->shape);
    const int64_t size =
        select_kernels(context->device, context->precision)->get_fft_size(sample_count);
    return !dtype_is_complex(signals->dtype) && params->boundary != BOUNDARY_ZERO && size > 0 &&
           sample_count >= MIN_SAMPLES &&
           array_get_element_count(signals) >= MIN_SIGNALS * sample_count &&
           (params->freqs ? params->freq_count : params->voices * MAX_OCTAVES) * size <= MAX_GAINS;
}

// Returns the gain of `row` at `bin` of a `period`-point DFT, including the inverse FFT's scale.
static double compute_bin_gain(const CwtPlan *plan, int row, int64_t bin, int64_t period) {
    const double frequency = (double)bin / (double)period;
    const double min_gain =
        // Smaller gains are negligible, and slow once denormal.
        plan->precision == PRECISION_SINGLE ? 1e-12 : 1e-24;
    if (bin == 0 || 2 * bin > period)
        return 0;
    const double gain = wavelet_compute_response(&plan->response.wavelet, frequency,
                                                 cwt_get_row_frequency(&plan->rows, row));
    const bool is_shared = plan->response.wavelet.is_real && 2 * bin == period;
    return gain < min_gain ? 0 : (is_shared ? 1 : 2) * gain / (double)period;
}

// The forward DFT is computed as the inverse DFT of the reversed taps. `scratch` holds 2 * (period
// + size) elements.
static bool compute_padded_gains(const ShortTransform *self, const CwtPlan *plan, int row,
                                 double complex *scratch, double complex *out, Error *err) {
    const int64_t sample_count = plan->sample_count, size = self->plan.size;
    const int64_t period = plan->boundary == BOUNDARY_PERIODIC ? sample_count : 2 * sample_count;
    const CpuFft *period_fft = cpu_fft_plan(&(Shape){1, {period}}, PRECISION_DOUBLE, err);
    const CpuFft *padded_fft =
        period_fft ? cpu_fft_plan(&(Shape){1, {size}}, PRECISION_DOUBLE, err) : nullptr;
    if (!padded_fft) {
        cpu_fft_release(period_fft);
        return false;
    }
    double complex *gains = scratch, *taps = gains + period, *reversed_taps = taps + period,
                   *spectrum = reversed_taps + size;
    for (int64_t bin = 0; bin < period; bin++)
        gains[bin] = compute_bin_gain(plan, row, bin, period) / (double)size;
    cpu_fft_inverse(period_fft, gains, taps);
    for (int mirrored = 0; mirrored < 2; mirrored++) {
        memset(reversed_taps, 0, size * sizeof *reversed_taps);
        // Output n takes sample m with tap n - m, and its mirror image with tap n + m + 1.
        for (int64_t i = 0; i < 2 * sample_count - 1 && (!mirrored || period > sample_count); i++) {
            const int64_t lag = mirrored ? i : i - sample_count + 1;
            reversed_taps[wrap_index(-lag, size)] = taps[wrap_index(lag + mirrored, period)];
        }
        cpu_fft_inverse(padded_fft, reversed_taps, spectrum);
        for (int64_t bin = 0; bin < size; bin++)
            out[2 * self->kernels->get_bin_index(size, bin) + mirrored] = spectrum[bin];
    }
    cpu_fft_release(padded_fft);
    cpu_fft_release(period_fft);
    return true;
}

static bool make_gains(ShortTransform *self, const CwtPlan *plan, Error *err) {
    const int64_t size = self->plan.size, row_count = plan->rows.count;
    const bool is_padded = self->plan.is_padded;
    self->gains = (Array){.dtype = is_padded ? DTYPE_C128 : DTYPE_F64,
                          .shape = {3, {row_count, size, 1 + is_padded}}};
    double complex *scratch =
        array_alloc(&self->gains, err)
            ? memory_alloc(4 * plan->sample_count + 2 * size, sizeof *scratch, err)
            : nullptr;
    bool ok = scratch != nullptr;
    for (int row = 0; ok && row < row_count; row++) {
        for (int64_t bin = 0; !is_padded && bin < size; bin++)
            ((double *)self->gains.data)[row * size + self->kernels->get_bin_index(size, bin)] =
                compute_bin_gain(plan, row, bin, self->plan.is_folded ? 2 * size : size);
        ok = !is_padded ||
             compute_padded_gains(self, plan, row, scratch,
                                  (double complex *)self->gains.data + 2 * size * row, err);
    }
    memory_free(scratch);
    return ok;
}

bool cwt_short_create(ShortTransform *self, const CwtPlan *plan, Device device, Error *err) {
    self->kernels = select_kernels(device, plan->precision);
    const int64_t size = self->kernels->get_fft_size(plan->sample_count);
    const bool is_padded = size != plan->sample_count;
    self->plan = (ShortPlan){.sample_count = plan->sample_count,
                             .size = size,
                             .row_count = plan->rows.count,
                             .column_count = plan->column_count,
                             .step = plan->step,
                             .values = plan->values,
                             .is_folded = !is_padded && plan->boundary == BOUNDARY_SYMMETRIC,
                             .is_padded = is_padded};
    self->twiddles = (Array){.dtype = DTYPE_C128, .shape = {1, {size}}};
    if (!make_gains(self, plan, err) || !array_alloc(&self->twiddles, err))
        return false;
    for (int64_t bin = 0; bin < size; bin++)
        ((double complex *)self->twiddles.data)[self->kernels->get_bin_index(size, bin)] =
            cexp(I * M_PI * (double)bin / (double)size);
    const DType complex_type = precision_get_complex_dtype(plan->precision);
    self->plan.gains = array_move_to_device(
        &self->gains, is_padded ? complex_type : precision_get_real_dtype(plan->precision), device,
        err);
    self->plan.twiddles = self->plan.gains
                              ? array_move_to_device(&self->twiddles, complex_type, device, err)
                              : nullptr;
    return self->plan.twiddles != nullptr;
}

void cwt_short_free(ShortTransform *self) {
    array_free(&self->gains), array_free(&self->twiddles);
    scratch_free(&self->scratch);
}
