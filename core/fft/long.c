#include "core/fft/long.h"

#include <complex.h>
#include <math.h>
#include <stddef.h>

#include "core/base/numbers.h"
#include "core/cpu/simd.h"
#include "core/data/array/reals.h"

SIMD_TABLES(LongFftKernels, long_fft_kernels);

enum { MAX_LINE_BYTES = 32 << 10, MAX_PLANE_BYTES = 320 << 10 };

// Returns how many points share a coarse twiddle. Only a short line's full table fits in cache.
static int64_t get_run_length(const LongFft *self, int64_t quarter) {
    enum { MAX_TABULATED_COUNT = 1 << 14, DEFAULT_RUN_LENGTH = 1 << 10 };
    return self->stride > 1                 ? self->stride
           : quarter <= MAX_TABULATED_COUNT ? quarter
                                            : DEFAULT_RUN_LENGTH;
}

// Returns the offset in `fine_twiddles` of the table for parts of `length` points.
static int64_t get_fine_twiddle_offset(const LongFft *self, int64_t length) {
    int64_t count = 0;
    for (int64_t quarter = self->length / 4; self->stride == 1 && quarter >= length; quarter /= 4)
        count += 3 * get_run_length(self, quarter);
    return count;
}

static void fill_twiddles(void *out, Precision precision, int64_t count, double angle) {
    enum { RECOMPUTE_INTERVAL = 64 }; // the recurrence accumulates error, and cexp is slow
    const double complex step = cexp(angle * I);
    double complex twiddle = 1;
    for (int64_t i = 0; i < count; i++) {
        const bool should_recompute = precision == PRECISION_DOUBLE || i % RECOMPUTE_INTERVAL == 0;
        twiddle = should_recompute ? cexp(angle * (double)i * I) : twiddle * step;
        real_set(out, precision, 2 * i, creal(twiddle));
        real_set(out, precision, 2 * i + 1, cimag(twiddle));
    }
}

bool long_fft_plan(LongFft *self, const Shape *block, Precision precision, Error *err) {
    int axis = 0;
    while (axis < block->ndim - 1 && block->size[axis] == 1)
        axis++;
    const int64_t size = dtype_get_size(precision_get_complex_dtype(precision)),
                  stride = cpu_fft_get_stride(block, axis);
    const int64_t max_bytes = stride == 1 ? MAX_LINE_BYTES : MAX_PLANE_BYTES;
    Shape part = *block;
    int64_t *part_size = &part.size[axis];
    while (*part_size * stride * size > max_bytes && *part_size % 4 == 0 &&
           *part_size / 4 * stride * size % CPU_FFT_ALIGNMENT == 0)
        *part_size /= 4;
    *self = (LongFft){.kernels = long_fft_kernels[simd_get_level()][precision],
                      .fft = cpu_fft_plan(&part, precision, err),
                      .length = block->size[axis] * stride,
                      .part_length = *part_size * stride,
                      .stride = stride};
    self->fine_twiddles = (Array){.dtype = precision_get_complex_dtype(precision),
                                  .shape = {1, {get_fine_twiddle_offset(self, self->part_length)}}};
    if (!self->fft || !array_alloc(&self->fine_twiddles, err))
        return false;
    char *twiddles = self->fine_twiddles.data;
    for (int64_t quarter = self->length / 4; stride == 1 && quarter >= self->part_length;
         quarter /= 4)
        for (int power = 1; power <= 3; power++, twiddles += get_run_length(self, quarter) * size)
            fill_twiddles(twiddles, precision, get_run_length(self, quarter),
                          M_PI_2 * power / (double)quarter);
    return true;
}

void long_fft_free(LongFft *self) {
    array_free(&self->fine_twiddles);
    cpu_fft_release(self->fft);
    self->fft = nullptr;
}

static void apply_step_to_run(const LongFft *self, Radix4Step *step, char *part, int64_t length,
                              int64_t first) {
    const int64_t size = dtype_get_size(self->fine_twiddles.dtype), quarter = length / 4;
    const int64_t run_length = get_run_length(self, quarter);
    const double complex twiddle = first ? cexp(M_PI_2 * (double)first / (double)quarter * I) : 1;
    const double complex coarse[] = {twiddle, twiddle * twiddle, twiddle * twiddle * twiddle};
    const char *fine =
        (char *)self->fine_twiddles.data + get_fine_twiddle_offset(self, length) * size;
    step(&(Radix4Run){.first = part + first * size,
                      .count = min64(run_length, quarter - first),
                      .quarter = quarter,
                      .fine = self->stride == 1 ? fine : nullptr,
                      .fine_stride = run_length,
                      .coarse = first || self->stride > 1 ? (const double *)coarse : nullptr});
}

// Applies `step` to each part of `length` points, of `total` points in all.
static void apply_step_to_parts(const LongFft *self, Radix4Step *step, char *parts, int64_t total,
                                int64_t length, int thread_count) {
    const int64_t size = dtype_get_size(self->fine_twiddles.dtype),
                  run_length = get_run_length(self, length / 4);
    if (thread_count == 1) {
        for (int64_t first = 0; first < length / 4; first += run_length)
            apply_step_to_run(self, step, parts, length, first);
        return;
    }
#pragma omp parallel for num_threads(thread_count) collapse(2)
    for (int64_t start = 0; start < total; start += length)
        for (int64_t first = 0; first < length / 4; first += run_length)
            apply_step_to_run(self, step, parts + start * size, length, first);
}

// Several threads process each level together until there are enough parts for all. A single thread
// recurses depth first, so that each quarter is still in cache. If `in` equals `out`, the DFTs of
// the smallest parts are skipped.
static void transform_parts(const LongFft *self, bool permutes_output, char *in, char *out,
                            int64_t total, int64_t length, int thread_count) {
    const int64_t bytes = length * dtype_get_size(self->fine_twiddles.dtype),
                  part_count = total / length;
    if (length == self->part_length && in == out)
        return;
    if (part_count > 1 && thread_count > 1 &&
        (length == self->part_length || part_count >= (int64_t)4 * thread_count)) {
#pragma omp parallel for num_threads(thread_count) schedule(dynamic)
        for (int64_t i = 0; i < part_count; i++)
            transform_parts(self, permutes_output, in + i * bytes, out + i * bytes, length, length,
                            1);
    } else if (part_count > 1 && thread_count == 1) {
        for (int64_t i = 0; i < part_count; i++)
            transform_parts(self, permutes_output, in + i * bytes, out + i * bytes, length, length,
                            1);
    } else if (length == self->part_length) {
        cpu_fft_inverse(self->fft, in, out);
    } else {
        if (permutes_output)
            apply_step_to_parts(self, self->kernels->split, in, total, length, thread_count);
        transform_parts(self, permutes_output, in, out, total, length / 4, thread_count);
        if (!permutes_output)
            apply_step_to_parts(self, self->kernels->join, out, total, length, thread_count);
    }
}

void long_fft_run_to_permuted(const LongFft *self, void *in, void *out, int thread_count) {
    transform_parts(self, true, in, out, self->length, self->length, thread_count);
}

void long_fft_run_from_permuted(const LongFft *self, void *in, void *out, int thread_count) {
    transform_parts(self, false, in, out, self->length, self->length, thread_count);
}

void long_fft_split(const LongFft *self, void *block, int thread_count) {
    long_fft_run_to_permuted(self, block, block, thread_count);
}

void long_fft_join(const LongFft *self, void *block, int thread_count) {
    long_fft_run_from_permuted(self, block, block, thread_count);
}
