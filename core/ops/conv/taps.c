#include "core/ops/conv/problem.h"

#include <complex.h>
#include <math.h>

#include "core/base/memory.h"
#include "core/data/array/broadcast.h"
#include "core/ops/kernels/lines.h"

int64_t conv_get_kernel_origin(const ConvParams *params, const Array *kernel, int reverse_index) {
    const int64_t tap_count = shape_get_size_from_end(&kernel->shape, reverse_index);
    if (reverse_index > 0 || !kernel_is_impulse_response(kernel))
        return params->is_psf ? tap_count / 2 : (tap_count - 1) / 2;
    const Axis *time = axes_get_from_end(&kernel->axes, 0);
    const double zero_index = round(-time->start * axis_get_rate(time));
    return zero_index > 0 && zero_index < (double)tap_count ? (int64_t)zero_index : 0;
}

// A kernel that is longer than the data is shortened, with the same result. Taps that multiply only
// zeros are dropped. Symmetric data have the period 2 * length, so distant taps are folded.
void conv_choose_taps(ConvProblem *problem, const ConvParams *params, const Shape *data) {
    for (int reverse_index = 0; reverse_index < problem->dims; reverse_index++) {
        int64_t history = 0;
        int64_t lookahead = 0;
        for (int i = 0; i < params->kernel_count; i++) {
            const Array *kernel = &params->kernels[i].array;
            const int64_t origin = conv_get_kernel_origin(params, kernel, reverse_index);
            history =
                max64(history, shape_get_size_from_end(&kernel->shape, reverse_index) - 1 - origin);
            lookahead = max64(lookahead, origin);
        }
        const int64_t length = shape_get_size_from_end(data, reverse_index);
        const bool can_shorten = params->mode == CONV_SAME && length > 0;
        if (can_shorten && params->boundary == BOUNDARY_ZERO) {
            history = min64(history, length - 1);
            lookahead = min64(lookahead, length - 1);
        }
        if (can_shorten && params->boundary == BOUNDARY_SYMMETRIC &&
            max64(history, lookahead) > length) {
            history = length;
            lookahead = length - 1;
        }
        problem->history[LAST_AXIS - reverse_index] = history;
        problem->box.taps[LAST_AXIS - reverse_index] = history + 1 + lookahead;
    }
}

// Returns the common tap that multiplies the input `offset` samples ahead, or -1 if it was dropped.
static int64_t find_common_tap(const ConvProblem *problem, int reverse_index, int64_t offset) {
    const int64_t tap_count = problem->box.taps[LAST_AXIS - reverse_index];
    const int64_t index = problem->history[LAST_AXIS - reverse_index] + offset;
    if (index >= 0 && index < tap_count)
        return index;
    return problem->box.boundary == BOUNDARY_SYMMETRIC ? wrap_index(index, tap_count) : -1;
}

static bool fill_from_lines(const ConvProblem *problem, const ConvParams *params,
                            const Array *lines, double *weights, Error *err) {
    Array common = {.dtype = DTYPE_F64, .shape.ndim = problem->dims};
    for (int reverse_index = 0; reverse_index < problem->dims; reverse_index++)
        common.shape.size[problem->dims - 1 - reverse_index] =
            problem->box.taps[LAST_AXIS - reverse_index];
    if (!array_alloc_zeroed(&common, KERNEL_TERM_COUNT * kernel_lines_count_taps(&common.shape),
                            err))
        return false;
    const double *source = lines->data;
    double *target = common.data;
    for (int term = 0; term < KERNEL_TERM_COUNT; term++)
        for (int reverse_index = problem->dims - 1; reverse_index >= 0; reverse_index--) {
            const int64_t origin = conv_get_kernel_origin(params, lines, reverse_index);
            const int64_t tap_count = shape_get_size_from_end(&lines->shape, reverse_index);
            for (int64_t tap = 0; tap < tap_count; tap++) {
                const int64_t index = find_common_tap(problem, reverse_index, origin - tap);
                if (index >= 0)
                    target[index] += source[tap];
            }
            source += tap_count;
            target += shape_get_size_from_end(&common.shape, reverse_index);
        }
    kernel_lines_expand(&common, weights);
    array_free(&common);
    return true;
}

// Returns the index of the first element of the kernel plane that broadcasts to `plane` of the
// bank.
static int64_t find_plane_start(const ConvProblem *problem, const Shape *shape, int64_t plane,
                                int64_t plane_size) {
    int64_t start = 0;
    int64_t stride = plane_size;
    for (int reverse_index = 0; reverse_index < problem->kernel_batch.ndim; reverse_index++) {
        const int64_t size = shape_get_size_from_end(shape, problem->dims + reverse_index);
        start += plane % size * stride;
        stride *= size;
        plane /= shape_get_size_from_end(&problem->kernel_batch, reverse_index);
    }
    return start;
}

static void fill_from_array(const ConvProblem *problem, const ConvParams *params,
                            const Array *kernel, int64_t plane, double *weights) {
    int64_t origins[CONV_MAX_DIMS];
    int64_t plane_size = 1;
    for (int reverse_index = 0; reverse_index < problem->dims; reverse_index++) {
        origins[reverse_index] = conv_get_kernel_origin(params, kernel, reverse_index);
        plane_size *= shape_get_size_from_end(&kernel->shape, reverse_index);
    }
    const int64_t start = find_plane_start(problem, &kernel->shape, plane, plane_size);
    const int64_t imaginary_offset = params->kernel_count * conv_count_elements(problem->box.taps);
    for (int64_t element = 0; element < plane_size; element++) {
        int64_t index = 0;
        int64_t stride = 1;
        int64_t remainder = element;
        for (int reverse_index = 0; index >= 0 && reverse_index < problem->dims; reverse_index++) {
            const int64_t size = shape_get_size_from_end(&kernel->shape, reverse_index);
            const int64_t tap =
                find_common_tap(problem, reverse_index, origins[reverse_index] - remainder % size);
            index = tap < 0 ? -1 : index + tap * stride;
            stride *= problem->box.taps[LAST_AXIS - reverse_index];
            remainder /= size;
        }
        if (index < 0)
            continue;
        double complex weight = 0;
        dtype_convert(&weight, DTYPE_C128,
                      (char *)kernel->data + (start + element) * dtype_get_size(kernel->dtype),
                      kernel->dtype, 1);
        weights[index] += creal(weight);
        if (problem->has_complex_kernels)
            weights[imaginary_offset + index] += cimag(weight);
    }
}

bool conv_fill_weights(ConvProblem *problem, const ConvParams *params, Error *err) {
    const int64_t tap_count = conv_count_elements(problem->box.taps);
    for (int64_t plane = 0; plane < shape_get_element_count(&problem->kernel_batch); plane++)
        for (int i = 0; i < params->kernel_count; i++) {
            const Operand *kernel = &params->kernels[i];
            double *weights = problem->weights + (plane * problem->filter_count + i) * tap_count;
            if (!kernel->is_separable)
                fill_from_array(problem, params, &kernel->array, plane, weights);
            else if (!fill_from_lines(problem, params, &kernel->array, weights, err))
                return false;
        }
    return true;
}
