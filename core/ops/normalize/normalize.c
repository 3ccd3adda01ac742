#include "core/ops/normalize/normalize.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/data/array/gather.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/lazy/region.h"
#include "core/data/lazy/tiling.h"
#include "core/data/source/source_unit.h"
#include "core/ops/calc/evaluate.h"
#include "core/ops/normalize/whiten.h"
#include "core/ops/reduce/lines.h"
#include "core/ops/reduce/reducer.h"

typedef struct {
    const NormalizeParams *params;
    Dataset *dataset;
    Array *array;
    Grouping grouping;
    int axis_index; // the normalized axis; -1 if there are several
    Context context, double_context;
} Normalizer;

static bool choose_axes(Normalizer *self, Error *err) {
    const Array *array = self->array;
    const int ndim = array->shape.ndim, time_index = axes_find(&array->axes, ROLE_TIME);
    const int dims =
        self->context.dims ? self->context.dims : axes_count_operation_dims(&array->axes);
    if (ndim == 0)
        return fail(err, "it is a lone number, with no axis to normalize over");
    if (self->params->over && axis_list_has_file(self->params->over))
        return fail(err, "normalize takes each input alone, so --over cannot name file");
    if (self->params->over && !grouping_parse(self->params->over, array, &self->grouping, err))
        return false;
    int count = 0;
    for (int axis_index = 0; axis_index < ndim; axis_index++) {
        const bool is_default =
            time_index >= 0 ? axis_index == time_index : axis_index >= ndim - dims;
        if (!self->params->over && is_default)
            self->grouping.bin[axis_index] = array->shape.size[axis_index];
        if (self->grouping.bin[axis_index])
            self->axis_index = count++ ? -1 : axis_index;
    }
    return true;
}

static bool require_one_axis(const Normalizer *self, const char *flag, Error *err) {
    return self->axis_index >= 0 ||
           fail(err, "%s works along one axis; name it with --over, such as --over %s", flag,
                axes_get_name(&self->array->axes, self->array->shape.ndim - 1).text);
}

// Sets `input` to a copy of the baseline, or of the array if its groups are not lines. Otherwise
// leaves it empty.
static bool copy_statistic_input(Normalizer *self, const Interval *baseline, Array *input,
                                 Grouping *grouping, Error *err) {
    Array *array = self->array;
    Box box = {.shape = array->shape};
    *grouping = self->grouping;
    if (baseline) {
        Coordinates coordinates;
        IndexRange range = {};
        const bool ok =
            require_one_axis(self, "--baseline A:B", err) &&
            coordinates_init(&coordinates, self->dataset, array, self->axis_index, err) &&
            coordinates_find(&coordinates, baseline, true, &range, err);
        const bool is_noncontiguous = range.indices;
        memory_free(range.indices);
        if (!ok || is_noncontiguous)
            return ok &&
                   fail(err, "the baseline %s is not one stretch of its axis", baseline->text);
        box.first[self->axis_index] = range.first;
        box.shape.size[self->axis_index] = grouping->bin[self->axis_index] = range.count;
    } else if (grouping_get_lines(&array->shape, grouping, &(Lines){})) {
        return true;
    }
    *input = (Array){.dtype = array->dtype, .shape = box.shape};
    RegionReader reader = {array, array->dtype, .device = self->context.device};
    void *out = array_alloc_on(input, reader.device, err);
    const bool ok = out && region_read(&reader, &box, out, err);
    region_reader_free(&reader);
    return ok;
}

// Stores the statistic in the variable `p`, and any secondary statistic in `q`.
static bool compute_statistic(Normalizer *self, Reducer reducer, const Interval *baseline,
                              Variable variables[2], Error *err) {
    Array *array = self->array, copy = {};
    const Device device = self->context.device;
    Grouping grouping;
    Lines lines;
    reducer.context = self->double_context;
    bool ok = (array_prefers_tiles(array, device) ||
               array_move_to_device(array, dtype_to_float(array->dtype), device, err)) &&
              copy_statistic_input(self, baseline, &copy, &grouping, err);
    Array *input = copy.shape.ndim ? &copy : array;
    ok = ok && arrange_lines(input, &grouping, device, &lines, err) &&
         reducer_add(&reducer, input, lines, err);
    const Shape shape = grouping_get_result_shape(&array->shape, &self->grouping);
    const View view = view_broadcast(&array->shape, &shape);
    variables[0] = (Variable){.name = "p", .view = view},
    variables[1] = (Variable){.name = "q", .view = view};
    if (ok)
        variables[0].array = reducer_move_result(&reducer.result, shape),
        variables[1].array = reducer_move_result(&reducer.secondary, shape);
    reducer_free(&reducer);
    array_free(&copy);
    return ok;
}

// Uses double precision, since the offset may be far larger than the remainder.
static bool evaluate_in_double(Normalizer *self, const char *text, Variable *variables, int count,
                               Error *err) {
    return array_evaluate(self->array, &(Formula){text, variables, count, true}, &self->context,
                          err);
}

static bool remove_trend(Normalizer *self, Error *err) {
    if (!require_one_axis(self, "--detrend", err))
        return false;
    const double first = -(double)(self->array->shape.size[self->axis_index] - 1) / 2;
    Variable variables[3] = {[2] = {.name = "t",
                                    .view = view_from_axis(&self->array->shape, self->axis_index),
                                    .start = first,
                                    .step = 1}};
    return compute_statistic(
               self,
               (Reducer){.statistic = STATISTIC_TREND, .position = first, .has_secondary = true},
               nullptr, variables, err) &&
           evaluate_in_double(self, "a-(q*t+p)", variables, 3, err);
}

// A constant group becomes 0.
static bool standardize_array(Normalizer *self, const Interval *baseline, Error *err) {
    Variable variables[2];
    if (!compute_statistic(self, (Reducer){.statistic = STATISTIC_STD, .has_secondary = true},
                           baseline, variables, err))
        return false;
    if (array_apply_expression(&variables[0].array, "where(abs(a)==0, 0, 1/abs(a))",
                               &self->double_context, err))
        return evaluate_in_double(self, "(a-q)*p", variables, 2, err);
    array_free(&variables[0].array), array_free(&variables[1].array);
    return false;
}

// The level of a zero value, unless other values are lower. It is librosa's `amin`.
#define DECIBEL_FLOOR "-100"
// Marks a zero until the floor is known. No finite number has so many decibels.
#define ZERO_MARKER "65536"

static bool measure_minimum(Normalizer *self, Variable *minimum, Error *err) {
    Array *array = self->array;
    const Device device = self->context.device;
    if (!array_prefers_tiles(array, device) &&
        !array_move_to_device(array, array->dtype, device, err))
        return false;
    // Reduces each row first, which is efficient for an array that is computed in strips.
    const int64_t width = shape_get_last_size(&array->shape);
    const int64_t row_count = array_get_element_count(array) / width;
    Reducer row_reducer = {.statistic = STATISTIC_MIN, .context = self->double_context};
    Reducer total_reducer = row_reducer;
    bool ok = reducer_add(&row_reducer, array, (Lines){row_count, width, 1}, err);
    if (ok)
        ok = reducer_add(&total_reducer, &row_reducer.result, (Lines){1, row_count, 1}, err);
    Shape scalar = array->shape;
    for (int axis = 0; axis < scalar.ndim; axis++)
        scalar.size[axis] = 1;
    *minimum = (Variable){.name = "p", .view = view_broadcast(&array->shape, &scalar)};
    if (ok)
        minimum->array = reducer_move_result(&total_reducer.result, scalar);
    reducer_free(&row_reducer);
    reducer_free(&total_reducer);
    return ok;
}

// Zeros get a finite level that no other value is below, whatever the scale of the data.
static bool convert_to_decibels(Normalizer *self, Error *err) {
    Array *array = self->array;
    ValueAxis *values = &array->axes.values;
    const char *text = values->quantity == QUANTITY_POWER
                           ? "where(abs(a)==0, " ZERO_MARKER ", 10*log10(abs(a)))"
                           : "where(abs(a)==0, " ZERO_MARKER ", 20*log10(abs(a)))";
    *values = (ValueAxis){QUANTITY_DECIBELS, .labels = values->labels};
    array->may_have_missing_values = true;
    if (!array_apply_expression(array, text, &self->context, err))
        return false;
    Variable minimum;
    if (!measure_minimum(self, &minimum, err))
        return false;
    const Formula floored = {"where(a==" ZERO_MARKER ", min(p, " DECIBEL_FLOOR "), a)", &minimum, 1,
                             false};
    return array_evaluate(array, &floored, &self->context, err);
}

// A ratio to the baseline has a known scale, so its floor needs no pass over the data.
static const char *get_relative_decibels_formula(Quantity quantity) {
    return quantity == QUANTITY_POWER ? "where(abs(a*p)==0, " DECIBEL_FLOOR ", 10*log10(abs(a*p)))"
                                      : "where(abs(a*p)==0, " DECIBEL_FLOOR ", 20*log10(abs(a*p)))";
}

// A ratio of levels in decibels is their difference.
static bool apply_baseline(Normalizer *self, const Interval *baseline, Error *err) {
    const NormalizeParams *params = self->params;
    Array *array = self->array;
    ValueAxis *values = &array->axes.values;
    const bool is_subtractive = params->demean || values->quantity == QUANTITY_DECIBELS;
    Variable variables[2];
    if (((!is_subtractive || params->uses_median) &&
         !array_convert_to_magnitudes(array, &self->context, err)) ||
        !compute_statistic(
            self, (Reducer){.statistic = params->uses_median ? STATISTIC_MEDIAN : STATISTIC_MEAN},
            baseline, variables, err))
        return false;
    if (is_subtractive)
        return evaluate_in_double(self, "a-p", variables, 1, err);
    array->may_have_missing_values = true, values->unit[0] = '\0';
    // A ratio to a baseline of 0 is undefined.
    if (!array_apply_expression(&variables->array, "where(a==0, nan, 1/a)", &self->double_context,
                                err)) {
        array_free(&variables->array);
        return false;
    }
    const char *text = params->decibels ? get_relative_decibels_formula(values->quantity) : "a*p";
    values->quantity = params->decibels ? QUANTITY_DECIBELS : values->quantity;
    return array_evaluate(array, &(Formula){text, variables, 1, false}, &self->context, err);
}

static bool try_fused_kernel(Normalizer *self, bool *is_done, Error *err) {
    const NormalizeParams *params = self->params;
    Array *array = self->array;
    const Precision precision = self->context.precision;
    const ReduceKernels *kernels = FOR_DEVICE(self->context.device, reduce_get_cpu_kernels,
                                              reduce_get_cuda_kernels)(precision);
    Lines lines;
    if (!kernels->standardize || params->baseline.text || !(params->demean || params->zscore) ||
        array->dtype != precision_get_real_dtype(precision) ||
        array_prefers_tiles(array, self->context.device) ||
        !grouping_get_lines(&array->shape, &self->grouping, &lines))
        return true;
    void *data = array_make_writable_on(array, array->dtype, self->context.device, err);
    return data && kernels->standardize(data, lines, params->zscore, is_done, err);
}

static bool normalize_array(Normalizer *self, Error *err) {
    const NormalizeParams *params = self->params;
    ValueAxis *values = &self->array->axes.values;
    const Interval *baseline =
        params->baseline.text && !params->uses_median ? &params->baseline : nullptr;
    const bool uses_baseline = params->demean || params->baseline.text;
    if (params->decibels &&
        (values->quantity == QUANTITY_DECIBELS || values->quantity == QUANTITY_PHASE))
        return fail(err, "its values are %s; leave out --decibels",
                    values->quantity == QUANTITY_PHASE ? "phases" : "decibels already");
    const bool needs_statistics =
        params->detrend || params->whiten.value > 0 || params->zscore || uses_baseline;
    if (needs_statistics && values->quantity == QUANTITY_PHASE)
        return fail(err, "its values are phases, which wrap at pi; calc -e 'exp(1j*a)' makes them "
                         "continuous, and calc -e '1*a' plain numbers");
    bool is_done = false;
    if ((needs_statistics && !choose_axes(self, err)) ||
        (params->detrend && !remove_trend(self, err)) ||
        (params->whiten.value > 0 &&
         !(require_one_axis(self, "--whiten", err) &&
           whiten_axis(self->array, self->axis_index, params->whiten, &self->context, err))) ||
        !try_fused_kernel(self, &is_done, err) ||
        (!is_done && (params->zscore ? !standardize_array(self, baseline, err)
                                     : uses_baseline && !apply_baseline(self, baseline, err))))
        return false;
    if (params->zscore)
        *values = (ValueAxis){.labels = values->labels};
    self->array->may_have_missing_values |= self->array->has_missing_values;
    if (!params->decibels || values->quantity == QUANTITY_DECIBELS)
        return true;
    return convert_to_decibels(self, err);
}

bool normalize_run(const NormalizeParams *params, Dataset *dataset, const Context *context,
                   Error *err) {
    dataset_drop_unrelated_arrays(dataset);
    if (!dataset_has_subbands(dataset))
        dataset_clear_transform(dataset);
    for (Array *array = dataset->arrays; array < dataset->arrays + dataset->count; array++) {
        Normalizer self = {params, dataset, array, .context = *context, .double_context = *context};
        self.double_context.precision = PRECISION_DOUBLE;
        const bool is_secondary_phase = array != dataset_get_main(dataset) &&
                                        array->axes.values.quantity == QUANTITY_PHASE &&
                                        !dataset_has_subbands(dataset);
        if (dataset_is_value_array(dataset, array) && array_get_element_count(array) &&
            !is_secondary_phase && !normalize_array(&self, err))
            return false;
    }
    // Removing an offset or a trend leaves a signal in the range of its sample format.
    if (params->zscore || params->decibels || params->whiten.value > 0 ||
        (params->baseline.text && !params->demean)) {
        dataset_clear_bit_depth(dataset);
        dataset_invalidate_source_unit(dataset);
    }
    dataset_mark_fractional(dataset);
    return true;
}
