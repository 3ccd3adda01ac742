// CPU kernels for short signals. One thread transforms each signal within L1. Bound by the FFTs.
#include <omp.h>

#include "core/cpu/phase.h"
#include "core/fft/cpu.h"
#include "core/ops/cwt/short.h"

// Returns 0 for a length with a large prime factor, whose FFT is slower than the block algorithm
// for long signals.
static int64_t get_fft_size(int64_t sample_count) {
    enum { LARGEST_FACTOR = 61 };
    int64_t remainder = sample_count;
    for (int factor = 2; factor <= LARGEST_FACTOR && sample_count <= CWT_BLOCK; factor++)
        while (remainder % factor == 0)
            remainder /= factor;
    return remainder == 1 ? sample_count : 0;
}

static int64_t get_bin_index(int64_t size, int64_t bin) {
    (void)size;
    return bin;
}

// Writes to `spectrum` the spectrum Z (see short.h) of signal `index`, centered and divided by the
// returned scale.
static double compute_spectrum(const ShortJob *job, const CpuFft *fft, int64_t index,
                               Complex *scratch, Complex *spectrum) {
    const ShortPlan *plan = &job->plan;
    const int64_t size = plan->size;
    const DType dtype = precision_get_real_dtype(job->precision);
    double samples[CWT_BLOCK], mean = 0, max_deviation = 0;
    dtype_convert(samples, DTYPE_F64,
                  (const char *)job->signals + index * size * dtype_get_size(dtype), dtype, size);
#pragma omp simd reduction(+ : mean)
    for (int64_t i = 0; i < size; i++)
        mean += samples[i] * (1. / CWT_BLOCK);
    mean = mean / (double)size * CWT_BLOCK;
#pragma omp simd reduction(max : max_deviation)
    for (int64_t i = 0; i < size; i++)
        max_deviation =
            fabs(samples[i] - mean) > max_deviation ? fabs(samples[i] - mean) : max_deviation;
    const double scale = ldexp(1, cwt_get_scale_exponent(max_deviation)), gain = 1 / scale;
    for (int64_t i = 0; i < size; i++)
        scratch[i] = (Complex){(Real)((samples[short_get_sample_index(plan, i)] - mean) * gain), 0};
    // For real samples, the inverse DFT is the conjugate of the forward DFT.
    cpu_fft_inverse(fft, scratch, spectrum);
    const Complex *twiddles = plan->twiddles;
    const Real mirror_weight = plan->is_folded;
    INDEPENDENT_ITERATIONS
    for (int64_t k = 0; k < size; k++) {
        const Complex image = times(twiddles[k], spectrum[k]);
        spectrum[k] = (Complex){spectrum[k].re + mirror_weight * image.re,
                                mirror_weight * image.im - spectrum[k].im};
    }
    return scale;
}

static void apply_gains(const Real *restrict spectrum, const Real *restrict gains, int64_t size,
                        Real *restrict product) {
    int64_t k = 0;
    for (; k + LANES <= size; k += LANES) {
        const Vector gain = vector_load(gains + k);
        vector_store(product + 2 * k,
                     vector_load(spectrum + 2 * k) * VECTOR_SHUFFLE(gain, gain, ZIP(0)));
        vector_store(product + 2 * k + LANES, vector_load(spectrum + 2 * k + LANES) *
                                                  VECTOR_SHUFFLE(gain, gain, ZIP(LANES / 2)));
    }
    for (k *= 2; k < 2 * size; k++)
        product[k] = spectrum[k] * gains[k / 2];
}

// Adds the values of a row, in the FFT's order.
static void add_values(const ShortJob *job, const Real *restrict row, Real scale,
                       Real *restrict sums) {
    const int64_t size = job->plan.size;
    const CwtValues values = job->plan.values;
    for (int64_t m = 0; job->sums.normalizes_magnitude && m < size; m++) {
        const Real square = row[2 * m] * row[2 * m] + row[2 * m + 1] * row[2 * m + 1];
        const Real gain = square > 0 ? 1 / sqrt(square) : 0;
        sums[2 * m] += row[2 * m] * gain, sums[2 * m + 1] += row[2 * m + 1] * gain;
    }
    for (int64_t i = 0; values == VALUES_COMPLEX && !job->sums.normalizes_magnitude && i < 2 * size;
         i++)
        sums[i] += row[i] * scale;
    for (int64_t m = 0; values == VALUES_POWER && m < size; m++)
        sums[m] += (row[2 * m] * row[2 * m] + row[2 * m + 1] * row[2 * m + 1]) * scale * scale;
    for (int64_t m = 0; values == VALUES_MAGNITUDE && m < size; m++)
        sums[m] += sqrt(row[2 * m] * row[2 * m] + row[2 * m + 1] * row[2 * m + 1]) * scale;
    for (int64_t m = 0; values == VALUES_PHASE && m < size; m++)
        sums[m] = compute_phase(row[2 * m], row[2 * m + 1]);
}

// Restores sample order. `part_count` is 2 for complex values. The last part of each reversed
// sample is multiplied by `conjugate_sign`.
INLINE void unfold_row(const ShortPlan *plan, int part_count, Real conjugate_sign,
                       const Real *restrict sums, Real *restrict out) {
    const int64_t last = plan->size - 1,
                  pair_count = plan->is_folded && plan->step == 1 ? plan->size / 2 : 0;
    for (int64_t m = 0; m < pair_count; m++)
        for (int part = 0; part < part_count; part++) {
            out[2 * m * part_count + part] = sums[m * part_count + part];
            out[(2 * m + 1) * part_count + part] = sums[(last - m) * part_count + part] *
                                                   (part == part_count - 1 ? conjugate_sign : 1);
        }
    for (int64_t column = 2 * pair_count; column < plan->column_count; column++) {
        const int64_t sample = column * plan->step;
        const bool is_reversed = plan->is_folded && sample % 2;
        const int64_t position = !plan->is_folded ? sample
                                 : is_reversed    ? last - sample / 2
                                                  : sample / 2;
        for (int part = 0; part < part_count; part++)
            out[column * part_count + part] =
                sums[position * part_count + part] *
                (is_reversed && part == part_count - 1 ? conjugate_sign : 1);
    }
}

// `scratch` holds three lines of `line_capacity` elements, followed by one line per summed row.
static void compute_plane(const ShortJob *job, const CpuFft *fft, int64_t plane, Complex *scratch,
                          int64_t line_capacity) {
    const ShortPlan *plan = &job->plan;
    const int part_count = plan->values == VALUES_COMPLEX ? 2 : 1;
    Complex *spectrum = scratch, *product = scratch + line_capacity,
            *row = scratch + 2 * line_capacity;
    int count = 1;
    const int64_t first =
        job->sums.group_size ? subtotal_get_first_signal(&job->sums, plane, &count) : plane;
    for (int i = 0; i < count; i++) {
        const Real scale =
            (Real)compute_spectrum(job, fft, first + i * job->sums.inner, product, spectrum);
        for (int64_t j = 0; j < plan->row_count; j++) {
            Real *sums = (Real *)(scratch + 3 * line_capacity) +
                         (count > 1 ? j * part_count * line_capacity : 0);
            Real *out =
                (Real *)job->out + (plane * plan->row_count + j) * plan->column_count * part_count;
            apply_gains((Real *)spectrum, (const Real *)plan->gains + j * plan->size, plan->size,
                        (Real *)product);
            cpu_fft_inverse(fft, product, row);
            if (i == 0)
                memset(sums, 0, part_count * plan->size * sizeof *sums);
            add_values(job, (Real *)row, scale, sums);
            if (i == count - 1 && part_count == 2)
                unfold_row(plan, 2, -1, sums, out);
            else if (i == count - 1)
                unfold_row(plan, 1, plan->values == VALUES_PHASE ? -1 : 1, sums, out);
        }
    }
}

static bool run_job(const ShortJob *job, Scratch *scratch, Error *err) {
    const int64_t line_capacity = round_up(job->plan.size, 16) + 16,
                  thread_capacity =
                      (3 + (job->sums.group_size ? job->plan.row_count : 1)) * line_capacity;
    const int thread_count = (int)min64(omp_get_max_threads(), job->count);
    Complex *memory = scratch_reserve(
        scratch, DEVICE_CPU, thread_capacity * thread_count * (int64_t)sizeof *memory, err);
    const CpuFft *fft =
        memory ? cpu_fft_plan(&(Shape){1, {job->plan.size}}, REAL_PRECISION, err) : nullptr;
    if (!fft)
        return false;
#pragma omp parallel for num_threads(thread_count) schedule(guided)
    for (int64_t plane = 0; plane < job->count; plane++)
        compute_plane(job, fft, plane, memory + thread_capacity * omp_get_thread_num(),
                      line_capacity);
    cpu_fft_release(fft);
    return true;
}

const ShortKernels SIMD_VARIANT(cwt_short_kernels) = {get_fft_size, get_bin_index, run_job};
