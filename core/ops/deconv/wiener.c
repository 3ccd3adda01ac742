#include "core/ops/deconv/wiener.h"

#include <complex.h>
#include <math.h>

#include "core/base/memory.h"
#include "core/data/array/broadcast.h"
#include "core/data/array/view.h"
#include "core/fft/fft.h"
#include "core/fft/sizes.h"

// The weights are flipped, so their spectrum is conj(K) already.
static void scatter_weights(const ConvProblem *problem, Array *kernel) {
    const int64_t *taps = problem->box.taps,
                  count =
                      shape_get_element_count(&problem->kernel_batch) * conv_count_elements(taps);
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = 0, stride = 1, remainder = i;
        for (int reverse_index = 0; reverse_index < problem->dims; reverse_index++) {
            const int64_t side = shape_get_size_from_end(&kernel->shape, reverse_index),
                          tap_count = taps[LAST_AXIS - reverse_index];
            offset += wrap_index(remainder % tap_count -
                                     problem->history[LAST_AXIS - reverse_index] + (side - 1) / 2,
                                 side) *
                      stride;
            remainder /= tap_count, stride *= side;
        }
        ((double *)kernel->data)[remainder * stride + offset] += problem->weights[i];
    }
}

// The caller sets `kernel->shape`.
static bool compute_filter(const ConvProblem *problem, double balance, Array *kernel, Error *err) {
    FftShape shape = {.batch = shape_get_element_count(&problem->kernel_batch),
                      .precision = PRECISION_DOUBLE,
                      .rank = problem->dims,
                      .is_real = true};
    for (int reverse_index = 0; reverse_index < shape.rank; reverse_index++)
        shape.size[shape.rank - 1 - reverse_index] =
            shape_get_size_from_end(&kernel->shape, reverse_index);
    const int64_t bin_count = shape.batch * fft_count_points(&shape, true);
    const double point_count = (double)fft_count_points(&shape, false);
    array_free(kernel);
    kernel->dtype = DTYPE_F64;
    if (!array_alloc_zeroed(kernel, array_get_element_count(kernel), err))
        return false;
    double complex *spectrum = memory_alloc(bin_count, sizeof *spectrum, err);
    if (!spectrum)
        return false;
    scatter_weights(problem, kernel);
    bool ok = fft_run_once(&shape, FFT_FORWARD, DEVICE_CPU, kernel->data, spectrum, err);
#pragma omp parallel for
    for (int64_t i = 0; i < bin_count; i++)
        spectrum[i] /= (creal(spectrum[i] * conj(spectrum[i])) + balance) * point_count;
    ok = ok && fft_run_once(&shape, FFT_INVERSE, DEVICE_CPU, spectrum, kernel->data, err);
    memory_free(spectrum);
    return ok;
}

// Returns whether the outer tenth of the axis `reverse_index` is negligible.
static bool has_decayed(const Array *kernel, int reverse_index) {
    const int64_t side = shape_get_size_from_end(&kernel->shape, reverse_index),
                  edge = side / 20 + 1;
    const int64_t stride = shape_get_stride(&kernel->shape, kernel->shape.ndim - 1 - reverse_index);
    double outer_sum = 0, total_sum = 0;
    const int64_t run_count = array_get_element_count(kernel) / stride;
    for (int64_t run = 0; run < run_count; run++) {
        double sum = 0;
        for (int64_t i = run * stride; i < (run + 1) * stride; i++)
            sum += fabs(((const double *)kernel->data)[i]);
        total_sum += sum, outer_sum += run % side < edge || run % side >= side - edge ? sum : 0;
    }
    return outer_sum <= 1e-6 * total_sum;
}

bool wiener_build_kernel(const ConvProblem *problem, double balance, Array *kernel, Error *err) {
    // the kernel grows to at most MAX_POINT_COUNT
    enum { INITIAL_SIZE_FACTOR = 4, MAX_POINT_COUNT = 1 << 23 };
    *kernel = (Array){.dtype = DTYPE_F64, .shape = problem->kernel_batch};
    int64_t *last_size = &kernel->shape.size[(kernel->shape.ndim += problem->dims) - 1];
    const int64_t *taps = &problem->box.taps[LAST_AXIS], *data = &problem->box.in[LAST_AXIS];
    for (int reverse_index = 0; reverse_index < problem->dims; reverse_index++)
        last_size[-reverse_index] =
            taps[-reverse_index] == 1
                ? 1
                : min64(2 * data[-reverse_index],
                        fft_get_smooth_size(INITIAL_SIZE_FACTOR * taps[-reverse_index]));
    for (bool is_growing = true; is_growing;) {
        if (!compute_filter(problem, balance, kernel, err))
            return false;
        Shape next_shape = kernel->shape;
        for (int reverse_index = 0; reverse_index < problem->dims; reverse_index++)
            if (taps[-reverse_index] > 1 && !has_decayed(kernel, reverse_index))
                next_shape.size[next_shape.ndim - 1 - reverse_index] =
                    min64(2 * data[-reverse_index], 2 * last_size[-reverse_index]);
        is_growing = !shape_equal(&next_shape, &kernel->shape) &&
                     shape_get_element_count(&next_shape) <= MAX_POINT_COUNT;
        kernel->shape = is_growing ? next_shape : kernel->shape;
    }
    return true;
}
