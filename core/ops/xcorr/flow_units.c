#include "core/ops/xcorr/flow_units.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/data/dataset/table.h"

// The components are ordered y, x.
static const char *const motion_names[] = {"dy", "dx"}, *const velocity_names[] = {"vy", "vx"};

static const Axis *get_component_axis(const Axes *frames, int component) {
    return axes_get_from_end(frames, 1 - component);
}

static double get_pixel_size(const Axis *axis) {
    return role_get_family(axis->role) == FAMILY_SPACE && axis->unit[0]
               ? axis_get_coordinate(axis, 1) - axis_get_coordinate(axis, 0)
               : 1;
}

static void format_rate_unit(char unit[MAX_UNIT], const char *numerator, const FlowParams *params) {
    char text[2 * MAX_UNIT + 1];
    snprintf(text, sizeof text, "%.15s/%.15s", numerator,
             params->rate > 0 ? params->time_unit : "frame");
    unit_set(unit, strlen(text) < MAX_UNIT ? text : "");
}

static void fill_velocity(const FlowParams *params, const Axis *axis, const Array *motion,
                          Array *velocity) {
    for (int64_t i = 0; i < array_get_element_count(motion); i++)
        ((double *)velocity->data)[i] =
            ((const double *)motion->data)[i] * get_pixel_size(axis) * params->rate;
    format_rate_unit(
        velocity->axes.values.unit,
        role_get_family(axis->role) == FAMILY_SPACE && axis->unit[0] ? axis->unit : "px", params);
}

bool flow_add_velocities(Dataset *table, const FlowParams *params, const Axes *frames, Error *err) {
    for (int component = 0; params->rate > 0 && component < 2;
         component++, table->optional_column_count++) {
        if (!table_add_column(table, velocity_names[component], DTYPE_F64,
                              table_get_row_count(table), err))
            return false;
        fill_velocity(params, get_component_axis(frames, component),
                      dataset_find(table, motion_names[component]),
                      &table->arrays[table->column_count - 1]);
    }
    return true;
}

// Returns the derivative per grid step along one axis, as numpy.gradient computes it.
static double compute_gradient(const double *value, int64_t index, int64_t length, int64_t stride) {
    const int64_t before = index > 0, after = index + 1 < length;
    return (value[after * stride] - value[-before * stride]) / (double)(before + after);
}

static void fill_vorticity(const FlowParams *params, const FlowGrid *grid, const Axes *frames,
                           const Dataset *result) {
    const double *dy = dataset_find(result, "dy")->data, *dx = dataset_find(result, "dx")->data;
    const double aspect = fabs(get_pixel_size(get_component_axis(frames, 1)) /
                               get_pixel_size(get_component_axis(frames, 0)));
    const double gain = (params->rate > 0 ? params->rate : 1) / (double)grid->step;
    Array *vorticity = dataset_get_main(result);
    for (int64_t i = 0; i < array_get_element_count(vorticity); i++)
        ((double *)vorticity->data)[i] =
            isnan(dx[i])
                ? NAN
                : gain * (compute_gradient(dx + i, i / grid->column_count % grid->row_count,
                                           grid->row_count, grid->column_count) *
                              aspect -
                          compute_gradient(dy + i, i % grid->column_count, grid->column_count, 1) /
                              aspect);
    format_rate_unit(vorticity->axes.values.unit, "1", params);
}

static Array *add_grid(Dataset *result, const char *name, const Array *prototype, Error *err) {
    Array *array = dataset_alloc(result, name, DTYPE_F64, prototype->shape, err);
    if (!array)
        return nullptr;
    array->axes = prototype->axes,
    array->has_missing_values = array->may_have_missing_values = true;
    return array;
}

bool flow_add_grids(Dataset *result, const FlowParams *params, const FlowGrid *grid, Shape batch,
                    const Axes *frames, const FlowVector *vectors, Error *err) {
    Array prototype = {.shape = batch, .axes = *frames};
    prototype.shape.size[prototype.shape.ndim++] = grid->row_count,
    prototype.shape.size[prototype.shape.ndim++] = grid->column_count;
    prototype.axes.values = (ValueAxis){};
    for (int axis_index = 0, reverse_index = prototype.axes.ndim - 1; reverse_index >= 0;
         axis_index++, reverse_index--) {
        Axis *axis = &prototype.axes.items[axis_index];
        if (reverse_index < 2 && role_get_family(axis->role) != FAMILY_SPACE)
            *axis = (Axis){.role = reverse_index ? ROLE_Y : ROLE_X};
        if (reverse_index < 2)
            axis_resample(axis, (double)grid->margin + (double)(grid->window - 1) / 2,
                          (double)grid->step);
    }
    if (!add_grid(result, "vorticity", &prototype, err))
        return false;
    for (int component = 0; component < 2; component++) {
        Array *motion = add_grid(result, motion_names[component], &prototype, err);
        if (!motion)
            return false;
        for (int64_t i = 0; i < array_get_element_count(motion); i++)
            ((double *)motion->data)[i] = vectors[i].is_valid ? vectors[i].motion[component] : NAN;
        unit_set(motion->axes.values.unit, "px");
    }
    for (int component = 0; params->rate > 0 && component < 2; component++) {
        Array *velocity = add_grid(result, velocity_names[component], &prototype, err);
        if (!velocity)
            return false;
        fill_velocity(params, get_component_axis(frames, component),
                      dataset_find(result, motion_names[component]), velocity);
    }
    fill_vorticity(params, grid, frames, result);
    return true;
}
