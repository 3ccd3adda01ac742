#include "core/data/axes/axes.h"

#include <math.h>
#include <string.h>

const char *const role_names[] = {"none",    "time",    "freq",   "lag",  "lag_z",
                                  "lag_y",   "lag_x",   "z",      "y",    "x",
                                  "channel", "segment", "kernel", "file", nullptr};
const char *const quantity_names[] = {"plain", "magnitude", "power", "decibels",
                                      "phase", "coherence", nullptr};

AxisFamily role_get_family(Role role) {
    return role == ROLE_NONE    ? FAMILY_UNNAMED
           : role <= ROLE_FREQ  ? FAMILY_TIME
           : role <= ROLE_LAG_X ? FAMILY_LAG
           : role <= ROLE_X     ? FAMILY_SPACE
                                : FAMILY_BATCH;
}

void unit_set(char unit[MAX_UNIT], const char *name) {
    const size_t length = strnlen(name, MAX_UNIT - 1);
    memmove(unit, name, length);
    unit[length] = '\0';
}

Axis make_time_axis(double rate, const char *unit) {
    Axis time = {.role = ROLE_TIME, .rate = rate};
    unit_set(time.unit, rate > 0 ? unit : "");
    return time;
}

double axis_get_step(const Axis *axis) {
    return (axis->step ? axis->step : 1) / (axis->rate ? axis->rate : 1);
}

double axis_get_spacing(const Axis *axis) {
    return axis->unit[0] ? axis_get_step(axis) : 1;
}

double axis_get_rate(const Axis *axis) {
    return axis->unit[0] ? (axis->rate ? axis->rate : 1) / (axis->step ? axis->step : 1) : 1;
}

const char *axis_get_unit_name(const Axis *axis) {
    return axis->unit[0] ? axis->unit : "samples";
}

void axis_resample(Axis *axis, double first, double stride) {
    axis->start = axis_get_coordinate(axis, first);
    if (stride != 1)
        axis->step = (axis->step ? axis->step : 1) * stride;
    if (first != 0 || stride != 1)
        axis->labels = nullptr;
}

Sampling axis_get_sampling(const Axis *axis, const Axis *origin) {
    const double ratio = unit_get_ratio(axis->unit, origin->unit), step = axis_get_step(axis),
                 origin_step = axis_get_step(origin);
    if (ratio == 0)
        return (Sampling){unit_round(axis->start / step), 1};
    return (Sampling){unit_round((axis->start * ratio - origin->start) / origin_step),
                      unit_round(step * ratio / origin_step)};
}

const Axis *axes_get_from_end(const Axes *axes, int reverse_index) {
    static const Axis unnamed = {};
    return reverse_index < axes->ndim ? &axes->items[axes->ndim - 1 - reverse_index] : &unnamed;
}

int axes_find(const Axes *axes, Role role) {
    int axis_index = axes->ndim - 1;
    while (axis_index >= 0 && axes->items[axis_index].role != role)
        axis_index--;
    return axis_index;
}

static AxisFamily get_family_from_end(const Axes *axes, int reverse_index) {
    return role_get_family(axes_get_from_end(axes, reverse_index)->role);
}

AxisFamily axes_get_family(const Axes *axes) {
    return get_family_from_end(axes, 0);
}

int axes_count_operation_dims(const Axes *axes) {
    const AxisFamily family = axes_get_family(axes);
    const int max_dims = family == FAMILY_BATCH   ? 1
                         : family == FAMILY_TIME  ? 2
                         : family == FAMILY_SPACE ? 3
                                                  : MAX_DIMS;
    int dims = 0;
    while (dims < axes->ndim && dims < max_dims && get_family_from_end(axes, dims) == family)
        dims++;
    return dims;
}

bool axes_are_spatial_grid(const Axes *axes) {
    return axes_get_family(axes) == FAMILY_SPACE && axes_count_operation_dims(axes) > 1;
}

bool axes_are_volume(const Axes *axes) {
    return axes_get_family(axes) == FAMILY_SPACE && axes_count_operation_dims(axes) > 2;
}

Axes make_signal_axes(int ndim, Axis time) {
    Axes axes = {.ndim = ndim, .items = {{.role = ROLE_CHANNEL}}};
    if (ndim)
        axes.items[ndim - 1] = time;
    return axes;
}

Axes make_spatial_axes(int ndim, int dims) {
    Axes axes = {.ndim = ndim, .items = {{.role = ROLE_CHANNEL}}};
    for (int reverse_index = 0; reverse_index < dims && reverse_index < ndim; reverse_index++)
        axes.items[ndim - 1 - reverse_index].role = ROLE_X - reverse_index;
    return axes;
}

void axes_insert(Axes *axes, int axis_index, Axis axis) {
    for (int i = axes->ndim++; i > axis_index; i--)
        axes->items[i] = axes->items[i - 1];
    axes->items[axis_index] = axis;
}

void axes_remove(Axes *axes, int axis_index) {
    for (axes->ndim--; axis_index < axes->ndim; axis_index++)
        axes->items[axis_index] = axes->items[axis_index + 1];
    axes->items[axes->ndim] = (Axis){};
}

void axes_unify_spatial_units(Axes *axes) {
    const Axis last = *axes_get_from_end(axes, 0);
    for (Axis *axis = axes->items; axis < axes->items + axes->ndim; axis++) {
        const double ratio = unit_get_ratio(axis->unit, last.unit);
        if (role_get_family(axis->role) != FAMILY_SPACE || ratio == 0 || ratio == 1)
            continue;
        axis->step = unit_round(axis_get_spacing(axis) * ratio);
        axis->start = unit_round(axis->start * ratio);
        axis->rate = 0;
        unit_set(axis->unit, last.unit);
    }
}
