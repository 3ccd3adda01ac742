// Copies a dataset without its elements. Stages edit JSON values in place, so those are not shared.
#include <jansson.h>

#include "core/data/dataset/dataset.h"

static void copy_json(Dataset *owner, json_t **value) {
    if (*value)
        *value = dataset_adopt_json(owner, json_deep_copy(*value));
}

static void copy_axis_json(Dataset *owner, Axis *axis) {
    copy_json(owner, &axis->labels);
    copy_json(owner, &axis->dimension);
}

static void copy_axes_json(Dataset *owner, Axes *axes) {
    for (int axis = 0; axis < axes->ndim; axis++)
        copy_axis_json(owner, &axes->items[axis]);
    copy_json(owner, &axes->values.labels);
}

bool dataset_shallow_copy(const Dataset *dataset, Dataset *copy, Error *err) {
    *copy = *dataset;
    copy->arrays = nullptr;
    copy->count = 0;
    copy->labels = nullptr;
    copy->transform = json_deep_copy(dataset->transform);
    copy_axes_json(copy, &copy->source.axes);
    copy_axis_json(copy, &copy->source.frame_time);
    copy_json(copy, &copy->source.events);
    copy_json(copy, &copy->source.header);
    copy_json(copy, &copy->source.markers);
    for (const Array *array = dataset->arrays; array < dataset->arrays + dataset->count; array++) {
        Array *shared = dataset_add(copy, array->name, array->dtype, array->shape, err);
        if (!shared)
            return false;
        *shared = array_get_layout(array);
        array_set_buffer(shared, buffer_ref(array->buffer));
        copy_axes_json(copy, &shared->axes);
    }
    return true;
}
