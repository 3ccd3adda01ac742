#include "core/ops/reduce/files.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/ops/reduce/bands.h"

int reduce_find_file_step(const ReduceParams *params) {
    for (int i = 0; i < params->count; i++)
        if (axis_list_has_file(params->steps[i].axes))
            return i;
    return -1;
}

ReduceParams reduce_get_steps_before_files(const ReduceParams *params) {
    ReduceParams before = *params;
    before.count = reduce_find_file_step(params);
    return before;
}

ReduceParams reduce_get_steps_after_files(const ReduceParams *params) {
    ReduceParams after = {.every = params->every};
    for (int i = reduce_find_file_step(params) + 1; i < params->count; i++)
        after.steps[after.count++] = params->steps[i];
    return after;
}

bool file_reduction_applies_to(const Dataset *dataset, const Array *array) {
    return array_get_element_count(array) > 0 &&
           (dataset->column_count ? array == dataset_get_main(dataset)
                                  : dataset_is_value_array(dataset, array));
}

bool file_reduction_prepare(const ReduceStep *step, Dataset *dataset, const Context *context,
                            Error *err) {
    if (!dataset->column_count)
        dataset_drop_unrelated_arrays(dataset);
    if (!dataset->column_count && !dataset_has_subbands(dataset))
        dataset_clear_transform(dataset);
    if (dataset_has_subbands(dataset) && !dataset->kind->trim_subbands(dataset, err))
        return false;
    for (Array *array = dataset->arrays; array < dataset->arrays + dataset->count; array++)
        if ((file_reduction_applies_to(dataset, array) &&
             !reduce_prepare(step->statistic, array, context, err)) ||
            !array_load(array, err))
            return false;
    return grouping_parse(step->axes, dataset_get_main(dataset), &(Grouping){}, err);
}

bool file_reduction_validate(const FileReduction *self, const Dataset *dataset, Error *err) {
    if (self->count == 0)
        return true;
    const Array *current = dataset_get_main(dataset), *first = dataset_get_main(&self->first);
    Grouping grouping;
    bool is_compatible = current->shape.ndim == first->shape.ndim &&
                         grouping_parse(self->step.axes, first, &grouping, err);
    for (int axis_index = 0; is_compatible && axis_index < current->shape.ndim; axis_index++)
        is_compatible = grouping.bin[axis_index] ||
                        current->shape.size[axis_index] == first->shape.size[axis_index];
    if (!is_compatible)
        return fail(err, "its result is %s, and the first input's %s; cut them to one size",
                    format_shape(&current->shape).text, format_shape(&first->shape).text);
    is_compatible =
        dataset->count == self->first.count && dataset->main_index == self->first.main_index;
    for (int i = 0; is_compatible && i < dataset->count; i++) {
        const Array *a = &dataset->arrays[i], *b = &self->first.arrays[i];
        is_compatible = dtype_is_complex(a->dtype) == dtype_is_complex(b->dtype) &&
                        (!dataset_has_subbands(dataset) || shape_equal(&a->shape, &b->shape));
    }
    if (!is_compatible)
        return fail(err, "its arrays are of another kind than the first input's");
    return true;
}

static Reducer make_reducer(const ReduceStep *step, const Array *array) {
    const Statistic statistic = step->statistic;
    return (Reducer){.statistic = statistic == STATISTIC_ITC ? STATISTIC_MEAN : statistic,
                     .context.precision = statistic == STATISTIC_ARGMAX
                                              ? PRECISION_DOUBLE
                                              : dtype_get_precision(array->dtype),
                     .is_incremental = statistic != STATISTIC_MEDIAN};
}

// Arranges the elements as (outer, length, inner), but leaves `array->shape` unchanged.
static bool arrange_file_lines(const ReduceStep *step, Array *array, Lines *lines, Error *err) {
    const Shape shape = array->shape;
    Grouping grouping;
    if (!grouping_parse(step->axes, array, &grouping, err) ||
        !arrange_lines(array, &grouping, DEVICE_CPU, lines, err))
        return false;
    array->shape = shape;
    if (lines->length == 1)
        *lines = (Lines){1, 1, lines->outer * lines->inner};
    return true;
}

static bool retain_dataset(FileReduction *self, Dataset *dataset, Error *err) {
    Dataset *others = reallocarray(self->others, self->count, sizeof *others);
    if (!others)
        return fail(err, "not enough memory");
    self->others = others;
    others[self->count++ - 1] = *dataset;
    *dataset = (Dataset){};
    return true;
}

bool file_reduction_add(FileReduction *self, Dataset *dataset, int64_t input_index, Error *err) {
    const bool is_median = self->step.statistic == STATISTIC_MEDIAN;
    if (self->count == 0) {
        self->first = *dataset, *dataset = (Dataset){};
        dataset = &self->first;
        self->reducers = memory_alloc_zeroed(dataset->count, sizeof *self->reducers, err);
        if (!self->reducers)
            return false;
        for (int i = 0; i < dataset->count; i++)
            self->reducers[i] = make_reducer(&self->step, &dataset->arrays[i]);
    }
    for (int i = 0; i < dataset->count; i++) {
        Array *array = &dataset->arrays[i];
        Lines lines;
        self->first.arrays[i].has_missing_values |= array->has_missing_values;
        self->first.arrays[i].may_have_missing_values |= array->may_have_missing_values;
        if (is_median || !file_reduction_applies_to(dataset, array))
            continue;
        self->reducers[i].position = (double)input_index;
        if (!arrange_file_lines(&self->step, array, &lines, err) ||
            !reducer_add(&self->reducers[i], array, lines, err))
            return false;
        array_free(array);
    }
    if (is_median && dataset != &self->first)
        return retain_dataset(self, dataset, err);
    self->count++;
    return true;
}

static Array *get_input_array(FileReduction *self, int64_t input, int index) {
    return &(input ? &self->others[input - 1] : &self->first)->arrays[index];
}

// Concatenates the lines of all inputs, and frees each input once it is copied.
static bool compute_median(FileReduction *self, int index, Error *err) {
    Reducer *reducer = &self->reducers[index];
    Grouping grouping;
    const Array *first = get_input_array(self, 0, index);
    if (!grouping_parse(self->step.axes, first, &grouping, err))
        return false;
    const Shape result = grouping_get_result_shape(&first->shape, &grouping);
    Lines joined_lines = {shape_get_element_count(&result), 0, 1};
    for (int64_t input = 0; input < self->count; input++)
        joined_lines.length +=
            array_get_element_count(get_input_array(self, input, index)) / joined_lines.outer;
    const bool is_complex = dtype_is_complex(self->first.arrays[index].dtype);
    Array joined = {.dtype = get_float_dtype(is_complex, reducer->context.precision),
                    .shape = {2, {joined_lines.outer, joined_lines.length}}};
    const int64_t size = dtype_get_size(joined.dtype);
    bool ok = array_alloc(&joined, err);
    for (int64_t input = 0, offset = 0; ok && input < self->count; input++) {
        Array *array = get_input_array(self, input, index);
        Lines input_lines = {};
        ok = array_cast(array, joined.dtype, err) &&
             arrange_file_lines(&self->step, array, &input_lines, err);
        for (int64_t line = 0; ok && line < joined_lines.outer; line++)
            for (int64_t i = 0; i < input_lines.length; i++)
                memcpy((char *)joined.data + (line * joined_lines.length + offset + i) * size,
                       (char *)array->data + ((line / input_lines.inner * input_lines.length + i) *
                                                  input_lines.inner +
                                              line % input_lines.inner) *
                                                 size,
                       size);
        offset += input_lines.length;
        array_free(array);
    }
    ok = ok && reducer_add(reducer, &joined, joined_lines, err);
    array_free(&joined);
    return ok;
}

static bool finish_array(FileReduction *self, int index, Grouping *grouping, Error *err) {
    Array *array = &self->first.arrays[index];
    Reducer *reducer = &self->reducers[index];
    return (reducer->is_incremental ? reducer_end(reducer, err)
                                    : compute_median(self, index, err)) &&
           grouping_parse(self->step.axes, array, grouping, err) &&
           reduce_store_result(self->step.statistic, grouping, false, reducer, &self->first, array,
                               err);
}

bool file_reduction_finish(FileReduction *self, Dataset *result, Error *err) {
    Dataset *dataset = &self->first;
    const Array main = *dataset_get_main(dataset);
    const int count = dataset->count;
    Grouping grouping;
    bool ok = true;
    for (int i = 0; ok && i < count; i++)
        if (i != dataset->main_index && file_reduction_applies_to(dataset, &dataset->arrays[i]))
            ok = finish_array(self, i, &grouping, err);
    if (!ok || !finish_array(self, dataset->main_index, &grouping, err))
        return false;
    *result = *dataset, *dataset = (Dataset){};
    for (int i = 0; i < count; i++)
        reducer_free(&self->reducers[i]);
    result->source.events = nullptr;
    return reduce_update_metadata(self->step.statistic, &grouping, false, &main, result, err) &&
           (!dataset_has_subbands(result) ||
            dataset_get_main(result)->shape.ndim == main.shape.ndim || bands_tabulate(result, err));
}

void file_reduction_free(FileReduction *self) {
    for (int i = 0; self->reducers && i < self->first.count; i++)
        reducer_free(&self->reducers[i]);
    for (int64_t i = 0; self->others && i < self->count - 1; i++)
        dataset_free(&self->others[i]);
    dataset_free(&self->first);
    memory_free(self->reducers);
    free(self->others);
    *self = (FileReduction){};
}
