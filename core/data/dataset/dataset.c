#include "core/data/dataset/dataset.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"

Dataset dataset_from_kind(const ResultKind *kind, json_t *description) {
    json_t *transform = json_pack("{ss}", "name", kind->name);
    json_object_update_new(transform, description);
    return (Dataset){.transform = transform, .kind = kind};
}

Array *dataset_add(Dataset *dataset, const char *name, DType dtype, Shape shape, Error *err) {
    Array *arrays = reallocarray(dataset->arrays, dataset->count + 1, sizeof *arrays);
    if (!arrays) {
        error_set(err, ERROR_FAILURE, "not enough memory");
        return nullptr;
    }
    dataset->arrays = arrays;
    Array *array = &arrays[dataset->count++];
    *array = (Array){.dtype = dtype, .shape = shape, .axes.ndim = shape.ndim};
    snprintf(array->name, sizeof array->name, "%s", name);
    return array;
}

Array *dataset_alloc(Dataset *dataset, const char *name, DType dtype, Shape shape, Error *err) {
    Array *array = dataset_add(dataset, name, dtype, shape, err);
    return array && array_alloc(array, err) ? array : nullptr;
}

Array *dataset_adopt(Dataset *dataset, const char *name, Array *source, Error *err) {
    Array *array = dataset_add(dataset, name, source->dtype, source->shape, err);
    if (array)
        array_move_elements(array, source);
    return array;
}

Array *dataset_find(const Dataset *dataset, const char *name) {
    for (int i = 0; i < dataset->count; i++)
        if (strcmp(dataset->arrays[i].name, name) == 0)
            return &dataset->arrays[i];
    return nullptr;
}

Array *dataset_get_main(const Dataset *dataset) {
    return &dataset->arrays[dataset->main_index];
}

Axes *dataset_get_source_axes(const Dataset *dataset) {
    return dataset->transform ? (Axes *)&dataset->source.axes : &dataset_get_main(dataset)->axes;
}

json_t *dataset_adopt_json(Dataset *dataset, json_t *json) {
    if (json && !dataset->labels)
        dataset->labels = json_array();
    json_array_append_new(dataset->labels, json);
    return json;
}

void dataset_isolate_main(Dataset *dataset) {
    for (int i = 0; i < dataset->count; i++)
        if (i != dataset->main_index)
            array_free(&dataset->arrays[i]);
    dataset->arrays[0] = *dataset_get_main(dataset);
    json_decref(dataset->transform);
    *dataset =
        (Dataset){.arrays = dataset->arrays,
                  .count = 1,
                  .source = {.events = dataset->source.events, .header = dataset->source.header},
                  .labels = dataset->labels};
}

const char *dataset_get_transform_name(const Dataset *dataset) {
    const char *name = json_string_value(json_object_get(dataset->transform, "name"));
    return name ? name : "";
}

bool dataset_require_plain(const Dataset *dataset, Error *err) {
    const char *name = dataset_get_transform_name(dataset);
    const bool has_inverse = dataset->kind && dataset->kind->inverse;
    if (dataset->kind && dataset->kind->build_mosaic && !has_inverse)
        return fail(err,
                    "it holds %d bands, and this command takes one array; write an npz, from "
                    "which --array NAME takes one",
                    dataset->count);
    return !dataset->transform || fail(err,
                                       "the result of %s is not a signal or an image; %swrite it "
                                       "as npy to work on its numbers",
                                       name, has_inverse ? "invert it, or " : "");
}

bool dataset_resolve_dims(const Dataset *dataset, int requested_dims, int max_dims, int *dims,
                          Error *err) {
    const Shape *shape = &dataset_get_main(dataset)->shape;
    *dims = requested_dims ? requested_dims
                           : axes_count_operation_dims(&dataset_get_main(dataset)->axes);
    if (*dims > shape->ndim || *dims == 0)
        return fail(err, "its shape, %s, has too few axes for --dims %d", format_shape(shape).text,
                    *dims ? *dims : 1);
    return *dims <= max_dims ||
           fail(err,
                "its shape is %s, and this command works along %d axes at most; "
                "choose how many with --dims",
                format_shape(shape).text, max_dims);
}

// Moves the event times to `result`, if it still has one row per segment.
static void preserve_segment_times(Dataset *dataset, Dataset *result) {
    const char *name = role_names[ROLE_SEGMENT];
    Array *list = dataset_find(dataset, name);
    if (!list || list->axes.items[0].role != ROLE_SEGMENT || list == dataset_get_main(dataset) ||
        result->column_count || array_is_stream(dataset_get_main(result)) ||
        (result->kind && result->kind->build_mosaic) || dataset_find(result, name) ||
        dataset_get_main(result)->shape.size[0] != array_get_element_count(list))
        return;
    Array *adopted = dataset_adopt(result, name, list, &(Error){});
    if (adopted)
        adopted->axes = list->axes;
}

void dataset_replace(Dataset *dataset, Dataset *result) {
    preserve_segment_times(dataset, result);
    result->source = dataset->source;
    result->source.axes = *dataset_get_source_axes(dataset);
    result->labels = json_incref(dataset->labels);
    dataset_free(dataset);
    *dataset = *result;
    *result = (Dataset){};
}

void dataset_free(Dataset *dataset) {
    for (int i = 0; i < dataset->count; i++)
        array_free(&dataset->arrays[i]);

    free(dataset->arrays);
    json_decref(dataset->labels);
    json_decref(dataset->transform);
    *dataset = (Dataset){};
}
