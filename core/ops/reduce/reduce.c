#include "core/ops/reduce/reduce.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/missing/find.h"
#include "core/data/source/source_unit.h"
#include "core/ops/calc/evaluate.h"

// The mean and deviation of phases are computed from their points on the unit circle.
static bool is_circular(Statistic statistic, const Array *array) {
    return array->axes.values.quantity == QUANTITY_PHASE &&
           (statistic == STATISTIC_MEAN || statistic == STATISTIC_MEDIAN ||
            statistic == STATISTIC_STD || statistic == STATISTIC_ITC);
}

// Turns a statistic of those points into radians. Their deviation s has s^2 = 1 - R^2, where R is
// the length of their mean, and the circular deviation is sqrt(-2 ln R).
static bool convert_to_radians(Statistic statistic, Array *array, const Context *context,
                               Error *err) {
    if (statistic != STATISTIC_STD)
        return array_apply_expression(array, "angle(a)", context, err);
    array->axes.values.quantity = QUANTITY_PLAIN;
    const Formula deviation = {.text = "sqrt(abs(log(max(1-a^2, 1e-30))))", .uses_double = true};
    return array_evaluate(array, &deviation, context, err);
}

bool reduce_prepare(Statistic statistic, Array *array, const Context *context, Error *err) {
    const bool is_complex = dtype_is_complex(array->dtype);
    if (is_circular(statistic, array))
        return array_apply_expression(array, "exp(1j*a)", context, err);
    if (statistic == STATISTIC_ITC)
        return is_complex ? array_apply_expression(array, "sign(a)", context, err)
                          : fail(err, "--itc needs phases, and its values are real; take it of a "
                                      "cwt with complex values");
    const bool is_componentwise =
        statistic == STATISTIC_SUM || statistic == STATISTIC_MEAN || statistic == STATISTIC_STD;
    return is_componentwise || array_convert_to_magnitudes(array, context, err);
}

// Turns the index within each bin into a coordinate.
static bool convert_argmax_to_coordinates(const Grouping *grouping, const Context *context,
                                          Dataset *dataset, const Array *input, Array *argmax,
                                          Error *err) {
    int axis_index = 0;
    while (axis_index < input->shape.ndim && !grouping->bin[axis_index])
        axis_index++;
    argmax->axes.values = (ValueAxis){.labels = input->axes.values.labels};
    if (axis_index == input->shape.ndim)
        return array_apply_expression(argmax, "a+1", context, err);
    Coordinates coordinates;
    if (!coordinates_init(&coordinates, dataset, input, axis_index, err))
        return false;
    unit_set(argmax->axes.values.unit, coordinates.unit);
    const int64_t bin = grouping->bin[axis_index],
                  inner = shape_get_stride(&argmax->shape, axis_index);
    if (!coordinates.list && !coordinates.nonuniform_values) {
        char text[128];
        snprintf(text, sizeof text, "%.17g+(a+i)*%.17g/%.17g", coordinates_get(&coordinates, 0),
                 coordinates.axis.step ? coordinates.axis.step : 1,
                 coordinates.axis.rate ? coordinates.axis.rate : 1);
        Variable first = {
            .name = "i", .view = view_from_axis(&argmax->shape, axis_index), .step = (double)bin};
        return array_evaluate(argmax, &(Formula){text, &first, 1, true}, context, err);
    }
    if (!array_load(argmax, err))
        return false;
    double *values = argmax->data;
    for (int64_t i = 0, count = array_get_element_count(argmax); i < count; i++)
        if (!isnan(values[i]))
            values[i] =
                coordinates_get(&coordinates, i / inner % argmax->shape.size[axis_index] * bin +
                                                  (int64_t)values[i]);
    return true;
}

// The coordinate of a bin is its centre.
static void reduce_axes(const Grouping *grouping, bool is_binned, Array *array) {
    for (int axis_index = array->shape.ndim - 1; axis_index >= 0; axis_index--) {
        Axis *axis = &array->axes.items[axis_index];
        const int64_t bin = grouping->bin[axis_index];
        if (bin && is_binned && axis->positions == COORDINATES_UNIFORM)
            axis_resample(axis, (double)(bin - 1) / 2, (double)bin);
        if (bin && is_binned)
            axis->labels = nullptr;
        if (bin && !is_binned)
            array_drop_axis(array, axis_index);
    }
}

bool reduce_store_result(Statistic statistic, const Grouping *grouping, bool is_binned,
                         Reducer *reducer, Dataset *dataset, Array *array, Error *err) {
    const Array original = *array;
    Array result =
        reducer_move_result(&reducer->result, grouping_get_result_shape(&original.shape, grouping));
    array_move_elements(array, &result);
    array->may_have_missing_values |= array->has_missing_values;
    if (statistic == STATISTIC_ITC)
        array->axes.values = (ValueAxis){QUANTITY_COHERENCE, .labels = original.axes.values.labels};
    const bool needs_magnitude = statistic == STATISTIC_ITC || statistic == STATISTIC_STD;
    if ((needs_magnitude && dtype_is_complex(array->dtype) &&
         !array_apply_expression(array, "abs(a)", &reducer->context, err)) ||
        (is_circular(statistic, array) &&
         !convert_to_radians(statistic, array, &reducer->context, err)) ||
        (statistic == STATISTIC_ARGMAX &&
         !convert_argmax_to_coordinates(grouping, &reducer->context, dataset, &original, array,
                                        err)))
        return false;
    reduce_axes(grouping, is_binned, array);
    return true;
}

// Replaces a list of coordinates with the mean of each bin, which is geometric on a logarithmic
// axis.
static bool bin_coordinates(Array *list, int64_t bin, Error *err) {
    const bool is_logarithmic = list->axes.items[0].positions == COORDINATES_LOGARITHMIC;
    double *values = array_make_writable_on(list, DTYPE_F64, DEVICE_CPU, err);
    if (!values)
        return false;
    list->shape.size[0] /= bin;
    for (int64_t i = 0; i < list->shape.size[0]; i++) {
        double sum = 0;
        for (int64_t k = i * bin; k < (i + 1) * bin; k++)
            sum += is_logarithmic ? log(values[k]) : values[k];
        values[i] = is_logarithmic ? exp(sum / (double)bin) : sum / (double)bin;
    }
    return true;
}

bool reduce_update_metadata(Statistic statistic, const Grouping *grouping, bool is_binned,
                            const Array *main, Dataset *dataset, Error *err) {
    for (int axis_index = 0; axis_index < main->shape.ndim; axis_index++) {
        Axis axis = main->axes.items[axis_index];
        const int64_t bin = grouping->bin[axis_index];
        Array *list = dataset_find(dataset, role_names[axis.role]);
        if (bin && is_binned && axis.positions != COORDINATES_UNIFORM && list &&
            list != dataset_get_main(dataset) && !bin_coordinates(list, bin, err))
            return false;
        axis_resample(&axis, (double)(bin - 1) / 2, 1);
        if (bin && !is_binned)
            dataset_record_dropped_axis(dataset, &axis);
    }
    if (statistic == STATISTIC_ARGMAX)
        dataset_invalidate_source_unit(dataset);
    if (statistic != STATISTIC_MIN && statistic != STATISTIC_MAX)
        dataset_mark_fractional(dataset);
    if (!dataset_has_subbands(dataset) && !dataset->column_count)
        dataset_drop_unrelated_arrays(dataset);
    return true;
}

static bool choose_bins(Measure every, const Dataset *dataset, const Array *array,
                        Grouping *grouping, const Context *context, Error *err) {
    Axes axes;
    if (!axes_make_uniform(dataset, array, &axes, err))
        return false;
    for (int axis_index = 0; axis_index < array->shape.ndim; axis_index++) {
        const int64_t size = array->shape.size[axis_index];
        const AxisName name = axes_get_name(&array->axes, axis_index);
        double count = 0;
        if (!grouping->bin[axis_index])
            continue;
        if (!axis_convert_length(&axes.items[axis_index], every, &count, err))
            return false;
        if (!(round(count) >= 1 && round(count) <= (double)size))
            return fail(err, "--every %g%s is %.6g elements, and its %s axis has %" PRId64,
                        every.value, every.unit, count, name.text, size);
        const int64_t bin = grouping->bin[axis_index] = llround(count);
        if (array != dataset_get_main(dataset) && !dataset_has_subbands(dataset))
            continue; // the main array's warnings also apply to it
        if (fabs(count - (double)bin) > 1e-6)
            context_log_warning(context,
                                "--every %g%s is %.6g elements along %s, so each bin has %" PRId64,
                                every.value, every.unit, count, name.text, bin);
        if (size % bin)
            context_log_warning(context,
                                "the last %" PRId64 " of %" PRId64
                                " along %s fill no bin, and are left out",
                                size % bin, size, name.text);
    }
    return true;
}

// If the producer can sum elements as it computes them, replaces `array` with those partial sums,
// scaled so that they have the same statistic.
static bool try_partial_sums(Statistic statistic, const Grouping *grouping, const Context *context,
                             Array *array, Lines *lines, bool *uses_sums, Error *err) {
    Producer *producer = array->producer;
    const Fusions *fusions = producer ? producer->fusions : nullptr;
    const bool is_sum =
        statistic == STATISTIC_SUM || statistic == STATISTIC_MEAN || statistic == STATISTIC_ITC;
    if (!context->uses_partial_sums || !is_sum || is_circular(statistic, array) || !fusions ||
        !fusions->compute_partial_sums || !grouping_get_lines(&array->shape, grouping, lines))
        return true;
    PartialSums sums = {lines->outer, lines->length, lines->inner,
                        .normalizes_magnitude = statistic == STATISTIC_ITC};
    if (!fusions->compute_partial_sums(producer, &sums, nullptr, err) || !sums.group_size)
        return !sums.group_size;
    *uses_sums = true;
    lines->length = ceil_div(sums.length, sums.group_size);
    Array partial_sums = {.dtype = array->dtype,
                          .shape = {3, {lines->outer, lines->length, lines->inner}},
                          .axes = array->axes};
    memcpy(partial_sums.name, array->name, sizeof partial_sums.name);
    void *out = array_alloc_on(&partial_sums, array_get_device(array), err);
    const bool ok = out && fusions->compute_partial_sums(producer, &sums, out, err);
    array_free(array);
    *array = partial_sums;
    char text[64];
    snprintf(text, sizeof text, "a*(%" PRId64 "/%" PRId64 ")", lines->length, sums.length);
    return ok && (statistic == STATISTIC_SUM || array_apply_expression(array, text, context, err));
}

static bool reduce_array(const ReduceStep *step, Measure every, Dataset *dataset, Array *array,
                         Grouping *grouping, const Context *context, Error *err) {
    const bool is_binned = every.value > 0;
    if (!grouping_parse(step->axes, array, grouping, err) ||
        (is_binned && !choose_bins(every, dataset, array, grouping, context, err)))
        return false;
    int reduced_axis_count = 0;
    for (int axis_index = 0; axis_index < array->shape.ndim; axis_index++)
        reduced_axis_count += grouping->bin[axis_index] > 0;
    if (step->statistic == STATISTIC_ARGMAX && reduced_axis_count != 1)
        return fail(err, "--argmax takes one axis, not %d; 'peaks --top 1' searches several",
                    reduced_axis_count);

    Reducer reducer = {.context = *context};
    if (step->statistic == STATISTIC_ARGMAX)
        reducer.context.precision = PRECISION_DOUBLE;
    const Shape shape = array->shape;
    Lines lines;
    bool uses_sums = false;
    reducer.statistic = step->statistic == STATISTIC_ITC ? STATISTIC_MEAN : step->statistic;
    bool ok =
        try_partial_sums(step->statistic, grouping, context, array, &lines, &uses_sums, err) &&
        (uses_sums || (reduce_prepare(step->statistic, array, context, err) &&
                       arrange_lines(array, grouping, context->device, &lines, err))) &&
        reducer_add(&reducer, array, lines, err);
    array->shape = shape;
    ok = ok &&
         reduce_store_result(step->statistic, grouping, is_binned, &reducer, dataset, array, err);
    reducer_free(&reducer);
    return ok;
}

static bool run_step(const ReduceStep *step, Measure every, Dataset *dataset,
                     const Context *context, Error *err) {
    const Array main = *dataset_get_main(dataset);
    Grouping grouping = {}, other_grouping;
    if (main.shape.ndim == 0)
        return fail(err,
                    "no axis is left for '%s': the data are one number by now, since statistics "
                    "apply one after another; run reduce once for each statistic",
                    step->axes);
    // The main array is reduced last, since the other value arrays are identified by its shape.
    for (Array *array = dataset->arrays; array < dataset->arrays + dataset->count; array++)
        if (array != dataset_get_main(dataset) && dataset_is_value_array(dataset, array) &&
            array_get_element_count(array) &&
            !reduce_array(step, every, dataset, array, &other_grouping, context, err))
            return false;
    return reduce_array(step, every, dataset, dataset_get_main(dataset), &grouping, context, err) &&
           reduce_update_metadata(step->statistic, &grouping, every.value > 0, &main, dataset, err);
}

// A second statistic over the same axis would bin the result of the first again.
static bool validate_binned_axes(const ReduceParams *params, const Array *array, Error *err) {
    bool is_binned[MAX_DIMS] = {};
    for (int i = 0; i < params->count; i++) {
        Grouping grouping;
        if (!grouping_parse(params->steps[i].axes, array, &grouping, err))
            return false;
        for (int axis = 0; axis < array->shape.ndim; axis++) {
            if (grouping.bin[axis] && is_binned[axis])
                return fail(err,
                            "two statistics would each bin the %s axis, since they apply one after "
                            "another; run reduce once for each statistic",
                            axes_get_name(&array->axes, axis).text);
            is_binned[axis] |= grouping.bin[axis] > 0;
        }
    }
    return true;
}

bool reduce_run(const ReduceParams *params, Dataset *dataset, const Context *context, Error *err) {
    if (params->count == 0)
        return true;
    if (dataset->column_count)
        return fail(err, "its bands are a table by now, which has no axis '%s'",
                    params->steps->axes);
    if (params->every.value > 0 && !validate_binned_axes(params, dataset_get_main(dataset), err))
        return false;
    dataset_drop_unrelated_arrays(dataset);
    const bool has_subbands = dataset_has_subbands(dataset);
    if (!has_subbands)
        dataset_clear_transform(dataset);
    else if (!dataset->kind->trim_subbands(dataset, err))
        return false;
    for (int i = 0; i < params->count; i++)
        if (!run_step(&params->steps[i], params->every, dataset, context, err))
            return false;
    return !has_subbands || bands_tabulate(dataset, err);
}
