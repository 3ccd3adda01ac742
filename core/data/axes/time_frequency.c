#include "core/data/axes/time_frequency.h"

#include <stdio.h>
#include <string.h>

#include "core/base/names.h"
#include "core/base/numbers.h"
#include "core/data/axes/time_axis.h"

Axis make_frequency_axis(const Axis *time, CoordinateKind positions) {
    Axis freq = {.role = ROLE_FREQ, .positions = positions};
    if (strcmp(time->unit, "s") == 0)
        unit_set(freq.unit, "Hz");
    else if (time->unit[0])
        snprintf(freq.unit, sizeof freq.unit, "1/%.13s", time->unit);
    return freq;
}

ValueAxis make_value_axis(const ValueAxis *signal, Quantity quantity) {
    ValueAxis values = *signal;
    values.quantity = quantity;
    if (quantity == QUANTITY_PHASE || quantity == QUANTITY_COHERENCE)
        unit_set(values.unit, quantity == QUANTITY_PHASE ? "rad" : "");
    if (quantity == QUANTITY_POWER && signal->unit[0] &&
        snprintf(values.unit, MAX_UNIT, strpbrk(signal->unit, "/ ^*") ? "(%s)^2" : "%s^2",
                 signal->unit) >= MAX_UNIT)
        values.unit[0] = '\0';
    return values;
}

Quantity transform_get_quantity(const Dataset *dataset) {
    const char *quantity_name = json_string_value(json_object_get(dataset->transform, "values"));
    return (Quantity)max64(QUANTITY_PLAIN, name_list_find(quantity_names, quantity_name));
}

static void assign_array_axes(Dataset *dataset, const char *name, const Axes *axes) {
    Array *array = dataset_find(dataset, name);
    if (array && array->shape.ndim == axes->ndim)
        array->axes = *axes;
}

void time_frequency_record_spacing(Dataset *dataset) {
    if (dataset_make_signal_axis(dataset).unit[0] && !dataset_make_time_axis(dataset).unit[0])
        json_object_set_new(dataset->transform, "uses_spacing", json_true());
}

void time_frequency_assign_axes(Dataset *dataset, const TimeFrequency *layout) {
    Axes axes = dataset->source.axes;
    const int last = axes.ndim - 1;
    if (last < 0 || axes.ndim + 1 + layout->has_two_planes > MAX_DIMS)
        return;
    Axis *time = &axes.items[last];
    const bool uses_spacing = json_is_true(json_object_get(dataset->transform, "uses_spacing"));
    *time = uses_spacing ? dataset_make_signal_axis(dataset) : dataset_make_time_axis(dataset);
    assign_array_axes(dataset, "residual", &axes);

    axis_resample(time, 0, (double)layout->step);
    const Axis freq = make_frequency_axis(time, layout->positions);
    Axes frequencies = {1, {freq}, {0}};
    unit_set(frequencies.values.unit, freq.unit);
    assign_array_axes(dataset, "freq", &frequencies);
    frequencies.items[0] = *time;
    assign_array_axes(dataset, "coi", &frequencies);

    axes.values = layout->values;
    axes_insert(&axes, last, freq);
    if (layout->has_two_planes)
        axes_insert(&axes, last, (Axis){});
    assign_array_axes(dataset, layout->name, &axes);
    axes.ndim--;
    assign_array_axes(dataset, "significance", &axes);
}

void time_frequency_update_after_cut(Dataset *dataset, int64_t step, bool has_two_planes) {
    const Array *coefficients = dataset_get_main(dataset);
    Axes *source = &dataset->source.axes;
    const ValueAxis values = source->values;
    *source = coefficients->axes;
    source->values = values, source->values.labels = coefficients->axes.values.labels;
    for (int i = 0; i <= has_two_planes; i++)
        axes_remove(source, source->ndim - 2);
    axis_resample(&source->items[source->ndim - 1], 0, 1 / (double)step);
    json_object_set_new(dataset->transform, "samples",
                        json_integer((shape_get_last_size(&coefficients->shape) - 1) * step + 1));
}

Shape time_frequency_get_source_shape(const Dataset *dataset, const char *name,
                                      bool has_two_planes) {
    const Array *coefficients = dataset_find(dataset, name);
    Shape shape = coefficients ? coefficients->shape : (Shape){};
    shape.ndim = (int)max64(1, shape.ndim - 1 - has_two_planes);
    shape.size[shape.ndim - 1] = json_integer_value(json_object_get(dataset->transform, "samples"));
    return shape;
}

int64_t transform_get_count(const Dataset *dataset, const char *key) {
    return max64(1, json_integer_value(json_object_get(dataset->transform, key)));
}
