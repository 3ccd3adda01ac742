#include "core/ops/conv/rounding.h"

#include <math.h>

#include "core/data/array/reals.h"
#include "core/ops/threshold/ranks.h"

static const ThresholdKernels *get_threshold_kernels(Device device, DType dtype) {
    return FOR_DEVICE(device, threshold_get_cpu_kernels, threshold_get_cuda_kernels)(dtype);
}

// The CPU samples `input` at random, since a full pass would add measurable time.
static bool estimate_zero_fraction(const Values *input, Device device, double *zero_fraction,
                                   Error *err) {
    enum { SAMPLE_COUNT = 1024 };
    int64_t zero_count = 0;
    uint64_t random_state = 1;
    for (int i = 0; device == DEVICE_CPU && i < SAMPLE_COUNT; i++) {
        random_state = random_state * 6364136223846793005U + 1442695040888963407U;
        zero_count += real_get(input->data, dtype_get_precision(input->dtype),
                               (int64_t)(random_state >> 16) % input->count) == 0;
    }
    const bool ok =
        device == DEVICE_CPU ||
        count_magnitudes_below(&(Population){get_threshold_kernels(device, input->dtype), input, 1},
                               0, &zero_count, err);
    *zero_fraction =
        (double)zero_count / (double)(device == DEVICE_CPU ? SAMPLE_COUNT : input->count);
    return ok;
}

bool conv_clear_rounding(const ConvSolver *solver, const void *in, void *out, Error *err) {
    const Device device = solver->context.device;
    const double min_zero_fraction = 1.0 / 16;
    const ConvBox *box = &solver->problem.box;
    const DType dtype = precision_get_real_dtype(solver->context.precision);
    const Values input = {.data = solver->pixel_bytes ? solver->converted_pixels.data : (void *)in,
                          .count = conv_count_elements(box->in),
                          .dtype = dtype};
    double zero_fraction = 0;
    if (conv_solver_uses_fft(solver) &&
        !estimate_zero_fraction(&input, device, &zero_fraction, err))
        return false;

    if (zero_fraction < min_zero_fraction)
        return true;

    // The threshold must stay below the smallest nonzero sample times the largest weight.
    double range[2], max_weight = 0;
    if (!estimate_magnitude_range(&(Population){get_threshold_kernels(device, dtype), &input, 1},
                                  range, err))
        return false;
    for (int64_t i = 0, tap_count = conv_count_elements(box->taps); i < tap_count; i++)
        max_weight = fmax(max_weight, fabs(solver->problem.weights[i]));
    const double max_threshold = range[0] * max_weight / 2,
                 relative_error = dtype == DTYPE_F32 ? 2e-6 : 1e-14;
    const ThresholdKernels *kernels = get_threshold_kernels(device, dtype);
    Values plane = {
        .data = out, .count = conv_multiply_sizes(box->out, 1, CONV_AXES), .dtype = dtype};
    for (int64_t i = 0; i < solver->problem.filter_count * box->out[0]; i++) {
        if (!estimate_magnitude_range(&(Population){kernels, &plane, 1}, range, err) ||
            !kernels->shrink(&plane, fmin(range[1] * relative_error, max_threshold), true, err))
            return false;
        plane.data = (char *)plane.data + plane.count * dtype_get_size(dtype);
    }
    return true;
}
