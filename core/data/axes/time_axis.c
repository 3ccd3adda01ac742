#include "core/data/axes/time_axis.h"

#include <math.h>

#include "core/data/axes/sample_axis.h"

Axis *dataset_get_time_axis(const Dataset *dataset) {
    Axes *axes = dataset_get_source_axes(dataset);
    const int time_index = axes_find(axes, ROLE_TIME);
    if (time_index >= 0)
        return &axes->items[time_index];
    const Axis *last = axes_get_from_end(axes, 0);
    if (axes->ndim > 0 && (last->role == ROLE_NONE || axis_is_sample_axis(last)))
        return &axes->items[axes->ndim - 1];
    return (Axis *)&dataset->source.frame_time;
}

const Axis *dataset_get_sample_axis(const Dataset *dataset) {
    static const Axis samples = {};
    const Axis *last = axes_get_from_end(dataset_get_source_axes(dataset), 0);
    if (axis_is_sample_axis(last) || last->role == ROLE_NONE)
        return last;
    // Coefficient files of 1.0.0 and 1.1.0 give the rate of an image's rows as the image's own.
    return dataset->transform ? &dataset->source.frame_time : &samples;
}

Axis dataset_make_time_axis(const Dataset *dataset) {
    Axis time = *dataset_get_sample_axis(dataset);
    time.role = ROLE_TIME;
    return time;
}

Axis dataset_make_signal_axis(const Dataset *dataset) {
    const Axis *last = axes_get_from_end(dataset_get_source_axes(dataset), 0);
    Axis axis = dataset_make_time_axis(dataset);
    if (axis.unit[0] || role_get_family(last->role) != FAMILY_SPACE || !last->unit[0] ||
        last->positions != COORDINATES_UNIFORM)
        return axis;
    // Time only increases, so a descending axis becomes the distance from its first element.
    const double step = axis_get_step(last);
    axis = (Axis){.role = ROLE_TIME, .start = step > 0 ? last->start : 0, .step = fabs(step)};
    unit_set(axis.unit, last->unit);
    return axis;
}

double dataset_get_signal_rate(const Dataset *dataset) {
    const Axis axis = dataset_make_signal_axis(dataset);
    return axis_get_rate(&axis);
}

void dataset_set_rate(Dataset *dataset, double rate) {
    Axes *axes = dataset_get_source_axes(dataset);
    Axis *time = dataset_get_time_axis(dataset);
    if (!time->unit[0]) {
        time->start = time->start / (time->step ? time->step : 1) / rate;
        time->is_unit_assumed = true;
        unit_set(time->unit, "s");
    }
    const bool names_axes = time->role == ROLE_NONE && time != &dataset->source.frame_time;
    time->role = ROLE_TIME;
    time->rate = rate;
    time->step = 0;
    if (names_axes && axes->items[0].role == ROLE_NONE)
        axes->items[0].role = ROLE_CHANNEL;
}

void dataset_apply_rate_to_rows(Dataset *dataset) {
    Axes *axes = dataset_get_source_axes(dataset);
    Axis *rate = &dataset->source.frame_time;
    if (!rate->unit[0] || axes->ndim == 0 || axes_find(axes, ROLE_TIME) >= 0)
        return;
    axes->items[axes->ndim - 1] = *rate;
    *rate = (Axis){};
}
