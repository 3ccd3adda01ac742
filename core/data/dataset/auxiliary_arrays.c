#include "core/data/dataset/auxiliary_arrays.h"

#include <string.h>

bool dataset_has_subbands(const Dataset *dataset) {
    return dataset->kind && dataset->kind->build_mosaic;
}

static bool is_coordinate_array(const Array *array) {
    return array->shape.ndim == 1 && array->axes.items[0].positions != COORDINATES_UNIFORM &&
           strcmp(array->name, role_names[array->axes.items[0].role]) == 0;
}

static bool is_cone_of_influence(const Array *array) {
    return strcmp(array->name, "coi") == 0;
}

bool dataset_is_value_array(const Dataset *dataset, const Array *array) {
    const Array *main = dataset_get_main(dataset);
    return array == main || dataset_has_subbands(dataset) ||
           (shape_equal(&array->shape, &main->shape) && !is_coordinate_array(array) &&
            !is_cone_of_influence(array));
}

int dataset_find_matching_axis(const Dataset *dataset, const Array *array, int axis_index) {
    const Array *main = dataset_get_main(dataset);
    if (dataset_is_value_array(dataset, array))
        return axis_index;
    const Role role = main->axes.items[axis_index].role;
    const int matching_axis = role ? axes_find(&array->axes, role) : -1;
    return matching_axis >= 0 && array->shape.size[matching_axis] == main->shape.size[axis_index]
               ? matching_axis
               : -1;
}

static int get_pixel_bits(const Dataset *dataset) {
    return axes_are_spatial_grid(dataset_get_source_axes(dataset)) &&
                   !dataset->source.is_floating_point
               ? dataset->source.bits
               : 0;
}

bool dataset_bit_depths_differ(const Dataset *a, const Dataset *b) {
    return get_pixel_bits(a) && get_pixel_bits(b) && get_pixel_bits(a) != get_pixel_bits(b);
}

void dataset_remove(Dataset *dataset, int index) {
    Array *array = &dataset->arrays[index];
    array_free(array);
    memmove(array, array + 1, (--dataset->count - index) * sizeof *array);
    dataset->main_index -= dataset->main_index > index;
}

static bool shares_main_axes(const Dataset *dataset, const Array *array) {
    const Array *main = dataset_get_main(dataset);
    if ((dataset->is_main_explicit && !is_coordinate_array(array)) || array->shape.ndim == 0 ||
        (is_cone_of_influence(array) && axes_find(&main->axes, ROLE_FREQ) < 0))
        return false;
    int shared_count = 0;
    for (int axis_index = 0; axis_index < main->shape.ndim; axis_index++) {
        const int matching_axis = dataset_find_matching_axis(dataset, array, axis_index);
        shared_count += matching_axis >= 0 && main->axes.items[axis_index].role &&
                        array->axes.items[matching_axis].role == main->axes.items[axis_index].role;
    }
    return shared_count == array->shape.ndim;
}

void dataset_drop_unrelated_arrays(Dataset *dataset) {
    for (int i = dataset->count - 1; i >= 0 && !dataset_has_subbands(dataset); i--)
        if (i != dataset->main_index && !shares_main_axes(dataset, &dataset->arrays[i]))
            dataset_remove(dataset, i);
}

void dataset_clear_bit_depth(Dataset *dataset) {
    Source *source = &dataset->source;
    source->bits = 0,
    source->is_floating_point = source->has_signed_pixels = source->has_palette = false;
}

void dataset_clear_file_metadata(Dataset *dataset) {
    dataset->source.header = nullptr, dataset->source.frame_time = (Axis){};
    dataset_clear_bit_depth(dataset);
}

void dataset_clear_significance(Dataset *dataset) {
    const Array *levels = dataset->transform ? dataset_find(dataset, "significance") : nullptr;
    if (levels && levels != dataset_get_main(dataset))
        dataset_remove(dataset, (int)(levels - dataset->arrays));
}

void dataset_mark_fractional(Dataset *dataset) {
    dataset->source.is_fractional = true;
}

void dataset_clear_transform(Dataset *dataset) {
    if (!dataset->transform)
        return;
    for (int i = dataset->count - 1; i > dataset->main_index; i--)
        if (!dataset_is_value_array(dataset, &dataset->arrays[i]) &&
            !is_coordinate_array(&dataset->arrays[i]))
            dataset_remove(dataset, i);
    json_decref(dataset->transform);
    dataset->transform = nullptr, dataset->kind = nullptr;
    dataset_clear_file_metadata(dataset);
}

// The header may be shared with another dataset, so it is copied.
void dataset_record_dropped_axis(Dataset *dataset, const Axis *axis) {
    if (!dataset->source.header)
        return;
    json_t *header = json_copy(dataset->source.header);
    const char *name = json_string_value(json_object_get(axis->dimension, "name"));
    if (axis->role != ROLE_NONE || !name)
        name = role_names[axis->role];
    json_t *dropped = json_pack("{s{sf sf ss}}", name, "start", axis->start, "step",
                                axis_get_step(axis), "unit", axis->unit);
    json_object_update_missing(dropped, json_object_get(header, "dropped"));
    json_object_set_new(header, "dropped", dropped);
    dataset->source.header = dataset_adopt_json(dataset, header);
}

bool dataset_get_dropped_axis(const Dataset *dataset, Role role, Axis *axis) {
    const char *unit = nullptr;
    *axis = (Axis){.role = role};
    if (json_unpack(json_object_get(dataset->source.header, "dropped"), "{s{sF sF ss}}",
                    role_names[role], "start", &axis->start, "step", &axis->step, "unit", &unit))
        return false;
    unit_set(axis->unit, unit);
    return true;
}
