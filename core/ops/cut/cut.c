#include "core/ops/cut/cut.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/array/gather.h"
#include "core/data/axes/coordinates.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/lazy/crop.h"
#include "core/data/lazy/region.h"
#include "core/data/lazy/tiling.h"
#include "core/ops/reduce/bands.h"

// The selected elements along each axis of an array.
typedef struct {
    IndexRange of[MAX_DIMS];
    bool is_dropped[MAX_DIMS];
} ArraySelection;

static ArraySelection select_all(const Array *array) {
    ArraySelection selection = {};
    for (int axis = 0; axis < array->shape.ndim; axis++)
        selection.of[axis].count = array->shape.size[axis];
    return selection;
}

static int64_t get_selected_index(const IndexRange *range, int64_t i) {
    return range->indices ? range->indices[i] : range->first + i;
}

// Unnamed channels are named by their original numbers, since the selection renumbers them.
static json_t *select_labels(const Axis *axis, const IndexRange *range) {
    if (!axis->labels && axis->role != ROLE_CHANNEL)
        return nullptr;
    json_t *labels = json_array();
    for (int64_t i = 0; i < range->count; i++) {
        json_t *label = json_incref(json_array_get(axis->labels, get_selected_index(range, i)));
        json_array_append_new(
            labels,
            label ? label : json_sprintf("Channel %lld", get_selected_index(range, i) + 1LL));
    }
    return labels;
}

static bool have_uniform_step(const double *values, int64_t count, double step) {
    for (int64_t i = 1; i < count; i++)
        if (fabs(values[i] - values[i - 1] - step) > 1e-3 * fabs(step))
            return false;
    return true;
}

// The axis keeps the name and the attributes that a NetCDF file gave it.
static void set_explicit_coordinates(Dataset *dataset, const Coordinates *coordinates,
                                     const double *values, int64_t count, Axis *axis) {
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(list, json_real(values[i]));
    const json_t *original = axis->dimension;
    *axis = make_nonuniform_axis(axis->role, coordinates->unit, list, dataset);
    json_object_set(axis->dimension, "name", json_object_get(original, "name"));
    if (coordinates->nonuniform_values || role_get_family(axis->role) == FAMILY_SPACE)
        json_object_set(axis->dimension, "attributes", json_object_get(original, "attributes"));
}

// Gives an axis of `array` the coordinates of the selected elements. Longitudes that wrap around on
// a uniform grid stay uniform.
static bool select_coordinates(Dataset *dataset, Array *array, int index, int64_t original_count,
                               const IndexRange *range, Error *err) {
    Axis *axis = &array->axes.items[index];
    Array original = *array;
    original.shape.size[index] = original_count;
    Coordinates coordinates;
    if (!coordinates_init(&coordinates, dataset, &original, index, err))
        return false;
    if (!axis->unit[0] && !coordinates.nonuniform_values) {
        *axis = (Axis){.role = axis->role};
        return true;
    }
    double *values = memory_alloc(range->count, sizeof *values, err);
    if (!values)
        return false;
    for (int64_t i = 0; i < range->count; i++)
        values[i] = coordinates_get(&coordinates, range->indices[i]);
    const bool are_longitudes = coordinates_are_longitudes(&coordinates);
    if (are_longitudes)
        longitude_unwrap(values, range->count);
    if (are_longitudes && !coordinates.nonuniform_values &&
        have_uniform_step(values, range->count, axis_get_step(axis)))
        axis->start = unit_round(values[0]);
    else
        set_explicit_coordinates(dataset, &coordinates, values, range->count, axis);
    memory_free(values);
    return true;
}

static bool update_axis(Dataset *dataset, Array *array, int index, int64_t original_count,
                        const IndexRange *range, Error *err) {
    Axis *axis = &array->axes.items[index];
    json_t *labels = dataset_adopt_json(dataset, select_labels(axis, range));
    bool ok = true;
    if (axis->positions == COORDINATES_UNIFORM && range->indices)
        ok = select_coordinates(dataset, array, index, original_count, range, err);
    else if (axis->positions == COORDINATES_UNIFORM &&
             (axis->unit[0] || role_get_family(axis->role) != FAMILY_BATCH))
        axis_resample(axis, (double)range->first, 1);
    axis->labels = labels;
    return ok;
}

// A small part is read at once, which releases its source. A large one stays lazy.
static bool read_if_small(Array *array, Error *err) {
    enum { MEMORY_FRACTION = 4 };
    const Device device = array_get_device(array);
    return array_get_byte_count(array) > device_get_available_bytes(device) / MEMORY_FRACTION ||
           array_move_to_device(array, array->dtype, device, err);
}

static bool apply_selection(Dataset *dataset, Array *array, const ArraySelection *selection,
                            Error *err) {
    const Shape original_shape = array->shape;
    Box box = {.shape.ndim = original_shape.ndim};
    for (int axis = 0; axis < original_shape.ndim; axis++) {
        const IndexRange *range = &selection->of[axis];
        int64_t first = get_selected_index(range, 0),
                last = get_selected_index(range, range->count - 1);
        for (int64_t i = 0; range->indices && i < range->count; i++)
            first = min64(first, range->indices[i]), last = max64(last, range->indices[i]);
        box.first[axis] = first, box.shape.size[axis] = last - first + 1;
    }
    if (!array_select_box(array, &box, err))
        return false;
    if (!shape_equal(&box.shape, &original_shape) && !read_if_small(array, err))
        return false;
    for (int axis = original_shape.ndim - 1; axis >= 0; axis--) {
        const IndexRange *range = &selection->of[axis];
        if (range->indices &&
            !array_select_indices(array, axis, range->indices, range->count, box.first[axis], err))
            return false;
        const bool is_cut = range->indices || range->count < original_shape.size[axis];
        if (is_cut && !update_axis(dataset, array, axis, original_shape.size[axis], range, err))
            return false;
        if (selection->is_dropped[axis] && array == dataset_get_main(dataset))
            dataset_record_dropped_axis(dataset, &array->axes.items[axis]);
        if (selection->is_dropped[axis])
            array_drop_axis(array, axis);
    }
    array->may_have_missing_values |= array->has_missing_values;
    return true;
}

static bool fail_label(const Coordinates *coordinates, const char *label, size_t length,
                       Error *err) {
    char *known_labels = json_dumps(coordinates->axis.labels, 0);
    if (known_labels)
        error_set(err, ERROR_FAILURE, "its %s axis has no '%.*s'; it has %.300s%s",
                  coordinates->name.text, (int)length, label, known_labels,
                  strlen(known_labels) > 300 ? "..." : "");
    else
        error_set(
            err, ERROR_FAILURE,
            "its %s axis has no labels; give a position or A:B, such as %s=10 or %s=0.5%s:2%s",
            coordinates->name.text, coordinates->name.text, coordinates->name.text,
            coordinates->unit, coordinates->unit);
    free(known_labels);
    return false;
}

static int64_t match_label(const Coordinates *coordinates, const char *label, size_t length,
                           int64_t *indices) {
    int64_t count = 0;
    for (int64_t i = 0; i < coordinates->count; i++) {
        const json_t *candidate = json_array_get(coordinates->axis.labels, i);
        if (candidate && json_string_length(candidate) == length &&
            !memcmp(json_string_value(candidate), label, length))
            indices[count++] = i;
    }
    return count;
}

// Matches a channel or a segment by its one-based number. Returns the number of matches.
static int64_t match_number(const Coordinates *coordinates, const char *item, size_t length,
                            int64_t *index) {
    char *end = nullptr;
    const int64_t number = strtoll(item, &end, 10);
    if (role_get_family(coordinates->axis.role) != FAMILY_BATCH || end != item + length ||
        number < 1 || number > coordinates->count)
        return 0;
    *index = number - 1;
    return 1;
}

// `text` is one label or a comma-separated list. Each label selects every element that has it.
static bool find_labels(const Coordinates *coordinates, const char *text, IndexRange *range,
                        Error *err) {
    int64_t item_count = 1;
    for (const char *character = text; *character; character++)
        item_count += *character == ',';
    *range = (IndexRange){.indices =
                              memory_alloc(coordinates->count * item_count, sizeof(int64_t), err)};
    if (!range->indices)
        return false;
    range->count = match_label(coordinates, text, strlen(text), range->indices);
    for (const char *item = range->count ? nullptr : text; item;) {
        const size_t length = strcspn(item, ",");
        int64_t *next = range->indices + range->count,
                match_count = match_label(coordinates, item, length, next);
        match_count = match_count ? match_count : match_number(coordinates, item, length, next);
        if (!match_count)
            return fail_label(coordinates, item, length, err);
        range->count += match_count;
        item = item[length] ? item + length + 1 : nullptr;
    }
    index_range_simplify(range);
    return true;
}

// A number that is not a valid position may still be a label, such as an event code.
static bool resolve_selector(const AxisSelector *selector, const Coordinates *coordinates,
                             IndexRange *range, Error *err) {
    const Interval *interval = &selector->interval;
    *range = selector->index_range;
    if (range->count)
        return true;
    if (!selector->is_numeric)
        return find_labels(coordinates, interval->text, range, err);
    return coordinates_find(coordinates, interval, false, range, err) ||
           (coordinates->axis.labels && !interval->is_range &&
            find_labels(coordinates, interval->text, range, &(Error){}));
}

// Subband elements are selected by their coordinates in the transform's input.
static AxisSelector convert_to_source_coordinates(AxisSelector selector, const Axis *source) {
    Measure *bounds[] = {&selector.interval.low, &selector.interval.high};
    selector.interval.is_coordinate = role_get_family(source->role) != FAMILY_BATCH;
    for (int side = 0; side < 2 && selector.interval.is_coordinate; side++)
        if (!bounds[side]->unit[0])
            bounds[side]->value = axis_get_coordinate(source, bounds[side]->value);
    return selector;
}

static bool resolve_selection(const AxisSelectorList *list, Dataset *dataset, const Array *array,
                              ArraySelection *selection, Error *err) {
    bool is_named[MAX_DIMS] = {};
    *selection = select_all(array);
    for (const AxisSelector *selector = list->selectors; selector < list->selectors + list->count;
         selector++) {
        int axis = 0;
        Coordinates coordinates;
        if (!axes_require(&array->axes, selector->axis.text, &axis, err) ||
            !coordinates_init(&coordinates, dataset, array, axis, err))
            return false;
        if (is_named[axis])
            return fail(err, "--where names its %s axis twice", coordinates.name.text);
        is_named[axis] = true;
        const AxisSelector adjusted =
            dataset_has_subbands(dataset)
                ? convert_to_source_coordinates(*selector, &dataset->source.axes.items[axis])
                : *selector;
        if (!resolve_selector(&adjusted, &coordinates, &selection->of[axis], err))
            return false;
        selection->is_dropped[axis] = selection->of[axis].count == 1 &&
                                      !(selector->is_numeric && selector->interval.is_range);
    }
    return true;
}

static void free_selection(ArraySelection *selection) {
    for (int axis = 0; axis < MAX_DIMS; axis++)
        memory_free(selection->of[axis].indices);
}

static bool cut_bands(const AxisSelectorList *list, Dataset *dataset, Error *err) {
    bool ok = true;
    for (Array *band = dataset->arrays; ok && band < dataset->arrays + dataset->count; band++) {
        ArraySelection selection = {};
        ok = array_get_element_count(band) == 0 ||
             (resolve_selection(list, dataset, band, &selection, err) &&
              apply_selection(dataset, band, &selection, err));
        free_selection(&selection);
    }
    bands_clear_inverse(dataset);
    return ok;
}

// The arrays are cut in file order. All selections are resolved first, while the main array still
// has its original shape.
static bool cut_arrays(const ArraySelection *selection, Dataset *dataset, Error *err) {
    ArraySelection *selections = memory_alloc(dataset->count, sizeof *selections, err);
    for (int i = 0; selections && i < dataset->count; i++) {
        selections[i] = select_all(&dataset->arrays[i]);
        for (int axis_index = 0; axis_index < dataset_get_main(dataset)->shape.ndim; axis_index++) {
            const int matching_axis =
                dataset_find_matching_axis(dataset, &dataset->arrays[i], axis_index);
            if (matching_axis >= 0)
                selections[i].of[matching_axis] = selection->of[axis_index],
                selections[i].is_dropped[matching_axis] = selection->is_dropped[axis_index];
        }
    }
    bool ok = selections != nullptr;
    for (int i = 0; ok && i < dataset->count; i++)
        ok = apply_selection(dataset, &dataset->arrays[i], &selections[i], err);
    memory_free(selections);
    return ok;
}

AxisSelector make_index_selector(const Axes *axes, int axis, int64_t first, int64_t count) {
    return (AxisSelector){axes_get_name(axes, axis), .interval.is_range = true, .is_numeric = true,
                          .index_range = {.first = first, .count = count}};
}

bool cut_dataset(const AxisSelectorList *list, Dataset *dataset, Error *err) {
    if (list->count == 0)
        return true;
    if (dataset_has_subbands(dataset))
        return cut_bands(list, dataset, err);
    ArraySelection selection = {};
    const Array main = *dataset_get_main(dataset);
    bool ok = resolve_selection(list, dataset, &main, &selection, err);
    // A cut along the transform's own axes makes the data for its inverse useless.
    bool is_invertible =
        dataset->kind && dataset->kind->update_after_cut && !dataset->is_main_explicit;
    for (int axis = 0; ok && axis < main.shape.ndim; axis++) {
        const Role role = main.axes.items[axis].role;
        if (selection.of[axis].count < main.shape.size[axis] || selection.is_dropped[axis])
            is_invertible &= role_get_family(role) == FAMILY_BATCH ||
                             (role == ROLE_TIME && !selection.is_dropped[axis]);
    }
    if (ok && !is_invertible)
        dataset_clear_transform(dataset);
    ok = ok && cut_arrays(&selection, dataset, err);
    free_selection(&selection);
    if (ok && is_invertible)
        dataset->kind->update_after_cut(dataset);
    if (ok)
        dataset_drop_unrelated_arrays(dataset);
    return ok;
}
