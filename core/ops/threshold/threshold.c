#include "core/ops/threshold/threshold.h"

#include "core/base/memory.h"
#include "core/data/array/reals.h"
#include "core/data/dataset/peers.h"
#include "core/data/lazy/executor.h"
#include "core/data/lazy/tiling.h"
#include "core/device_memory.h"
#include "core/ops/dwt/result.h"
#include "core/ops/threshold/details.h"
#include "core/ops/threshold/noise.h"

bool threshold_check(const ThresholdParams *params, Error *err) {
    if ((params->level.kind != LEVEL_NONE) + (params->keep >= 0) + (params->rule != RULE_NONE) != 1)
        return fail_usage(err, "threshold takes one of --value T, --rule NAME and --keep FRACTION");
    if (params->keep > 1)
        return fail_usage(err, "--keep is a fraction, from 0 to 1; for %g%% write %g", params->keep,
                          params->keep / 100);
    if (params->sigma > 0 && !threshold_is_noise_based(params))
        return fail_usage(err, "--sigma is for --rule, or for a --value such as 3sigma");
    return params->rule != RULE_WIENER || params->shrink == SHRINK_DEFAULT ||
           fail_usage(err,
                      "--rule wiener scales each detail, and has no threshold; leave out --shrink");
}

// One threshold for each of `count` equal parts of an array.
typedef struct {
    double *values;
    int64_t count;
    bool are_chosen; // The values are already set, and are not measured again.
} Thresholds;

// A sigma level gives one threshold per channel. Any other level gives one for the entire array.
static int64_t count_thresholds(const ThresholdParams *params, const Array *array) {
    if (params->level.kind != LEVEL_SIGMAS)
        return 1;
    int64_t count = 1;
    int64_t leading_count = 1;
    for (int axis = 0; axis < array->shape.ndim - 1; axis++) {
        const Role role = array->axes.items[axis].role;
        if (role_get_family(role) != FAMILY_BATCH)
            break;
        leading_count *= array->shape.size[axis];
        if (role == ROLE_CHANNEL)
            count = leading_count;
    }
    return max64(1, count);
}

static const ThresholdKernels *get_kernels(Device device, DType dtype) {
    return FOR_DEVICE(device, threshold_get_cpu_kernels, threshold_get_cuda_kernels)(dtype);
}

static bool choose_threshold(const ThresholdParams *params, const Values *values, Device device,
                             double *threshold, Error *err) {
    const ThresholdKernels *kernels = get_kernels(device, values->dtype);
    if (params->level.kind != LEVEL_SIGMAS)
        return threshold_compute_global(params, &(Population){kernels, values, 1}, threshold, err);
    double sigma = params->sigma;
    if (sigma == 0 && !noise_measure_samples(kernels, values, device, &sigma, err))
        return false;
    *threshold = params->level.value * sigma;
    return true;
}

// Complex values are shrunk on the host, and keep their phases.
static void shrink_complex(const Values *values, double threshold, bool is_hard) {
    const Precision precision = dtype_get_precision(values->dtype);
#pragma omp parallel for if (values->count > 1 << 14)
    for (int64_t i = 0; i < values->count; i++) {
        const double re = real_get(values->data, precision, 2 * i);
        const double im = real_get(values->data, precision, 2 * i + 1);
        const double magnitude = hypot(re, im);
        const double scale =
            magnitude > 0 ? shrink_value(magnitude, threshold, is_hard) / magnitude : 0;
        real_set(values->data, precision, 2 * i, re * scale);
        real_set(values->data, precision, 2 * i + 1, im * scale);
    }
}

static bool shrink_values(const Values *values, Device device, double threshold, bool is_hard,
                          Error *err) {
    if (!dtype_is_complex(values->dtype))
        return get_kernels(device, values->dtype)->shrink(values, threshold, is_hard, err);
    shrink_complex(values, threshold, is_hard);
    return true;
}

static bool measure_threshold(const ThresholdParams *params, const Values *values, Device device,
                              double *threshold, Error *err) {
    if (!dtype_is_complex(values->dtype))
        return choose_threshold(params, values, device, threshold, err);
    const Precision precision = dtype_get_precision(values->dtype);
    double *magnitudes = memory_alloc(values->count, sizeof *magnitudes, err);
    if (!magnitudes)
        return false;
#pragma omp parallel for
    for (int64_t i = 0; i < values->count; i++)
        magnitudes[i] = hypot(real_get(values->data, precision, 2 * i),
                              real_get(values->data, precision, 2 * i + 1));
    const Values magnitude_values = {magnitudes, values->count, .dtype = DTYPE_F64};
    const bool ok = choose_threshold(params, &magnitude_values, DEVICE_CPU, threshold, err);
    memory_free(magnitudes);
    return ok;
}

typedef struct {
    LocalOperator local;
    double threshold;
    bool is_hard;
} LocalThreshold;

static bool shrink_tile(LocalOperator *local, const Tile *, const Tile *tile, Error *err) {
    const LocalThreshold *self = (LocalThreshold *)local;
    const Values values = {tile->data, shape_get_element_count(&tile->box.shape),
                           .dtype = local->input_dtype};
    return shrink_values(&values, local->device, self->threshold, self->is_hard, err);
}

static bool shrink_lazily(const ThresholdParams *params, Array *array, DType dtype, Device device,
                          Error *err) {
    LocalThreshold *self = local_create(sizeof *self, array, dtype, device, err);
    if (!self)
        return false;
    self->local.compute_tile = shrink_tile;
    self->threshold = params->level.value;
    self->is_hard = threshold_is_hard(params);
    return executor_attach(&self->local, array, err);
}

static bool shrink_array(const ThresholdParams *params, Array *array, const Context *context,
                         const Thresholds *thresholds, Error *err) {
    const bool is_complex = dtype_is_complex(array->dtype);
    const DType dtype = is_complex ? array->dtype : precision_get_real_dtype(context->precision);
    const Device device = is_complex ? DEVICE_CPU : context->device;
    if (params->level.kind == LEVEL_VALUE) {
        thresholds->values[0] = params->level.value;
        if (array_exceeds_memory(array, device) ||
            (context->is_consumed && array_prefers_tiles(array, device)))
            return shrink_lazily(params, array, dtype, device, err);
    }
    char *data = array_make_writable_on(array, dtype, device, err);
    if (!data)
        return false;
    const int64_t count = array_get_element_count(array) / thresholds->count;
    for (int64_t i = 0; i < thresholds->count; i++) {
        const Values values = {data + i * count * dtype_get_size(dtype), count, .dtype = dtype};
        if (!thresholds->are_chosen && params->level.kind != LEVEL_VALUE &&
            !measure_threshold(params, &values, device, &thresholds->values[i], err))
            return false;
        if (!shrink_values(&values, device, thresholds->values[i], threshold_is_hard(params), err))
            return false;
    }
    return true;
}

// The residual of a cwt is its row at 0 Hz, so it takes the thresholds of the other rows.
static bool shrink_with_residual(const ThresholdParams *params, Dataset *dataset, Array *array,
                                 const Context *context, Error *err) {
    Thresholds thresholds = {.count = count_thresholds(params, array)};
    thresholds.values = memory_alloc(thresholds.count, sizeof(double), err);
    if (!thresholds.values)
        return false;
    bool ok = shrink_array(params, array, context, &thresholds, err);
    Array *residual =
        dataset->kind && dataset->kind->has_residual ? dataset_find(dataset, "residual") : nullptr;
    thresholds.are_chosen = true;
    if (ok && residual && residual != array)
        ok = shrink_array(params, residual, context, &thresholds, err);
    memory_free(thresholds.values);
    return ok;
}

bool threshold_run(const ThresholdParams *params, Dataset *dataset, const Context *context,
                   Error *err) {
    ThresholdParams resolved = *params;
    params = &resolved;
    if (!level_to_value(&resolved.level, dataset_get_main(dataset)->axes.values.quantity, err))
        return false;
    if (dataset->kind == &dwt_result && dataset->is_main_explicit)
        return fail(err,
                    "threshold changes all the details of a dwt, not one band; leave out --array");
    if (dataset->kind == &dwt_result)
        return threshold_details(params, dataset, context, err);
    if (params->rule != RULE_NONE)
        return fail(err,
                    "--rule %s measures the noise in the details of a dwt; put gsig dwt first, or "
                    "use --value or --keep",
                    threshold_rule_names[params->rule]);
    for (Array *array = dataset->arrays; array < dataset->arrays + dataset->count; array++)
        if (array_is_peer(dataset, array) && array_get_element_count(array) > 0 &&
            !shrink_with_residual(params, dataset, array, context, err))
            return false;
    return true;
}
