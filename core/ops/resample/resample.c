#include "core/ops/resample/resample.h"

#include <math.h>

#include "core/data/axes/coordinates.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/machine.h"
#include "core/ops/calc/evaluate.h"
#include "core/ops/resample/resampler.h"

static bool find_ratio(Measure rate, const Array *array, int *axis_index, double *ratio,
                       Error *err) {
    if (!axes_require(&array->axes, "time", axis_index, err))
        return false;
    const Axis *time = &array->axes.items[*axis_index];
    if (!time->unit[0])
        return fail(err, "it has no sample rate to change; give it with --fs");
    if (!axis_convert_frequency(time, rate, ratio, err))
        return false;
    *ratio /= axis_get_rate(time);
    const double length = (double)array->shape.size[*axis_index];
    return (*ratio <= MAX_INTERPOLATION && *ratio >= 1e-9 && length * *ratio < 0x1p50) ||
           fail(err, "--rate %g is %.3g times its rate; the limits are 1e-9 and %d", rate.value,
                *ratio, MAX_INTERPOLATION);
}

Cost resample_estimate_cost(Measure rate, const Dataset *dataset, const Context *context) {
    const Array *array = dataset_get_main(dataset);
    double ratio = 1;
    if (!find_ratio(rate, array, &(int){0}, &ratio, &(Error){}))
        return (Cost){};
    const double count =
        (double)max64(0, array_get_element_count(array)) * context_get_precision_factor(context);
    return (Cost){.cpu = count * fmax(ratio, 1) * 4e-9 / context_get_thread_count(context),
                  .cuda = count * fmax(ratio, 1) * 12e-12,
                  .cuda_transfer = estimate_transfer_seconds(count * (1 + ratio) * 4),
                  .cuda_setup = 0.005};
}

// A large decimation runs in stages, each with a short filter.
static bool change_rate(double *ratio, int axis, Array *array, const Context *context, Error *err) {
    const double requested_ratio = *ratio;
    *ratio = 1;
    for (bool is_last = false; !is_last;) {
        is_last = requested_ratio / *ratio >= 1. / MAX_DECIMATION;
        const Polyphase filter =
            polyphase_plan(is_last ? requested_ratio / *ratio : 2. / MAX_DECIMATION);
        *ratio *= (double)filter.up / (double)filter.down;
        if (filter.up != filter.down && !resample_array(filter, axis, array, context, err))
            return false;
    }
    return true;
}

bool resample_run(Measure rate, Dataset *dataset, const Context *context, Error *err) {
    if (dataset_has_subbands(dataset))
        return fail(err, "the bands of a dwt have different rates; take one with --array");
    dataset_drop_unrelated_arrays(dataset);
    dataset_clear_transform(dataset);
    Array *array = dataset_get_main(dataset);
    // A phase wraps at pi, so its point on the unit circle is resampled instead.
    const bool is_phase = array->axes.values.quantity == QUANTITY_PHASE;
    int axis_index = 0;
    double requested_ratio = 0;
    if (!find_ratio(rate, array, &axis_index, &requested_ratio, err))
        return false;
    if ((is_phase || axis_index < array->shape.ndim - 1) && !array_resolve_length(array, err))
        return false;
    if (is_phase && !array_apply_expression(array, "exp(1j*a)", context, err))
        return false;
    double ratio = requested_ratio;
    if (!change_rate(&ratio, axis_index, array, context, err))
        return false;
    if (is_phase && !array_apply_expression(array, "angle(a)", context, err))
        return false;

    Axis *time = &array->axes.items[axis_index];
    const bool is_exact = fabs(ratio / requested_ratio - 1) < 1e-9;
    time->rate =
        is_exact ? unit_round(axis_get_rate(time) * requested_ratio) : axis_get_rate(time) * ratio;
    time->step = 0, time->labels = nullptr;
    if (!is_exact)
        context_log_warning(
            context, "its new rate is %.12g, the nearest that a ratio of whole numbers gives",
            time->rate);
    dataset_drop_unrelated_arrays(dataset);
    return true;
}
