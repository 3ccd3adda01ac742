#include "core/ops/detect/coordinates.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/data/array/broadcast.h"
#include "core/data/axes/coordinates.h"
#include "core/data/axes/sample_axis.h"
#include "core/data/axes/time_axis.h"
#include "core/data/dataset/table.h"

const char *get_axis_column_name(const Field *field, int axis) {
    return field->dims == 1 ? "index" : (const char *[]){"z", "y", "x"}[axis];
}

const char *get_edge_column_name(const Field *field, int axis, bool is_last) {
    static const char *const names[][2] = {
        {"front", "back"}, {"top", "bottom"}, {"left", "right"}, {"first", "last"}};
    return names[field->dims == 1 ? AXES : axis][is_last];
}

// An axis of the searched array, and the mapping from table rows to positions on it.
typedef struct {
    Coordinates coordinates;
    const char *column;   // the position column; `channel` for an axis that was not searched
    int64_t plane_stride; // planes between consecutive elements; 0 for a searched axis
    bool is_usable;       // false if the file has no coordinate list of matching length
} AxisScale;

static bool init_axis_scale(AxisScale *scale, Dataset *source, const Field *field,
                            int reverse_index, Error *err) {
    const Array *searched = dataset_get_main(source);
    const Axis *axis = axes_get_from_end(&searched->axes, reverse_index);
    *scale = (AxisScale){
        .coordinates = {*axis, .count = shape_get_size_from_end(&searched->shape, reverse_index)},
        .column = reverse_index < field->dims ? get_axis_column_name(field, AXIS_X - reverse_index)
                                              : "channel",
        .plane_stride = reverse_index >= field->dims,
        .is_usable = axis->positions == COORDINATES_UNIFORM};
    for (int inner_axis = field->dims; inner_axis < reverse_index; inner_axis++)
        scale->plane_stride *= shape_get_size_from_end(&searched->shape, inner_axis);
    // The only uneven NetCDF coordinates that get a column are frequencies.
    if (scale->is_usable && axis->role != ROLE_FREQ)
        return true;
    const Array *list = dataset_find(source, role_names[axis->role]);
    scale->is_usable |= list && list != searched &&
                        shape_equal(&list->shape, &(Shape){1, {scale->coordinates.count}});
    if (!scale->is_usable)
        return true;
    const bool ok = coordinates_init(&scale->coordinates, source, searched,
                                     searched->shape.ndim - 1 - reverse_index, err);
    unit_set(scale->coordinates.axis.unit, scale->coordinates.unit);
    return ok;
}

// Adds the column `name`, with the coordinate at each row's position plus `offset` elements.
static bool add_coordinate_column(Dataset *table, const char *name, const AxisScale *scale,
                                  double offset, Error *err) {
    double *cells = table_add_unit_column(table, name, scale->coordinates.axis.unit, err);
    if (!cells)
        return false;
    const Array *column = dataset_find(table, scale->column);
    const int64_t row_count = table_get_row_count(table);
    const bool has_length_unit =
        unit_get_dimension(scale->coordinates.axis.unit) == DIMENSION_LENGTH;
#pragma omp parallel for if (row_count > MIN_PARALLEL_ROWS)
    for (int64_t row = 0; row < row_count; row++) {
        const double cell = column ? table_get_cell(column, row) : 1;
        // Rounding error must not move a centroid beyond the last element.
        const double position =
            scale->plane_stride
                ? (double)(((int64_t)cell - 1) / scale->plane_stride % scale->coordinates.count)
                : fmin(cell, (double)(scale->coordinates.count - 1)) + offset;
        const double coordinate = coordinates_interpolate(&scale->coordinates, position);
        cells[row] = has_length_unit ? unit_round(coordinate) : coordinate;
    }
    return true;
}

static bool init_time_scale(AxisScale *scale, Dataset *source, const Field *field, Error *err) {
    if (!init_axis_scale(scale, source, field, 0, err))
        return false;
    const Role role = scale->coordinates.axis.role;
    if (!scale->is_usable ||
        (role != ROLE_TIME && role != ROLE_LAG && role != ROLE_LAG_X && role != ROLE_SEGMENT))
        scale->coordinates =
            (Coordinates){dataset_make_time_axis(source), .count = scale->coordinates.count};
    return true;
}

bool add_time(Dataset *table, Dataset *source, const Field *field, Error *err) {
    AxisScale scale;
    if (axes_get_from_end(&dataset_get_main(source)->axes, 0)->role == ROLE_FREQ)
        return init_axis_scale(&scale, source, field, 0, err) &&
               (!scale.is_usable || add_coordinate_column(table, "freq", &scale, 0, err));
    return init_time_scale(&scale, source, field, err) &&
           add_coordinate_column(table, "time", &scale, 0, err);
}

// Adds the lag in samples, with the dtype of the position column.
static bool add_lag(Dataset *table, AxisScale scale, Error *err) {
    scale.coordinates.axis = (Axis){.role = scale.coordinates.axis.role};
    return add_coordinate_column(table, role_names[scale.coordinates.axis.role], &scale, 0, err) &&
           array_cast(&table->arrays[table->column_count - 1],
                      dataset_find(table, scale.column)->dtype, err);
}

static bool add_length(Dataset *table, const AxisScale *scale, Error *err) {
    char name[MAX_NAME];
    snprintf(name, sizeof name, "%s_%s", role_names[scale->coordinates.axis.role],
             scale->coordinates.axis.unit);
    return add_coordinate_column(table, name, scale, 0, err);
}

static bool is_length(const Axis *axis) {
    return role_get_family(axis->role) == FAMILY_SPACE
               ? axis->unit[0]
               : unit_get_dimension(axis->unit) == DIMENSION_LENGTH;
}

// Columns are added in this order, and each kind from the first axis to the last.
typedef enum {
    COLUMN_LAST_AXIS_TIME,
    COLUMN_FREQ,
    COLUMN_LAG,
    COLUMN_TIME,
    COLUMN_LENGTH
} ColumnKind;

static bool add_column(Dataset *table, ColumnKind kind, const AxisScale *scale, bool is_last_axis,
                       Error *err) {
    const Axis *axis = &scale->coordinates.axis;
    const bool needs_time = axis->role == ROLE_TIME && !dataset_find(table, "time");
    if (!scale->is_usable)
        return true;
    if (needs_time &&
        (kind == COLUMN_LAST_AXIS_TIME ? is_last_axis : kind == COLUMN_TIME && axis->unit[0]))
        return add_coordinate_column(table, "time", scale, 0, err);
    if (kind == COLUMN_FREQ && axis->role == ROLE_FREQ && !dataset_find(table, "freq"))
        return add_coordinate_column(table, "freq", scale, 0, err);
    if (kind == COLUMN_LAG && role_get_family(axis->role) == FAMILY_LAG && !scale->plane_stride)
        return add_lag(table, *scale, err);
    return kind != COLUMN_LENGTH || !is_length(axis) || add_length(table, scale, err);
}

bool add_coordinates(Dataset *table, Dataset *source, const Field *field, Error *err) {
    const int ndim = dataset_get_main(source)->shape.ndim;
    AxisScale scales[MAX_DIMS] = {};
    for (int reverse_index = 0; reverse_index < ndim; reverse_index++)
        if (!init_axis_scale(&scales[reverse_index], source, field, reverse_index, err))
            return false;

    for (ColumnKind kind = 0; kind <= COLUMN_LENGTH; kind++) {
        const int initial_column_count = table->column_count;
        for (int reverse_index = ndim - 1; reverse_index >= 0; reverse_index--)
            if (!add_column(table, kind, &scales[reverse_index], reverse_index == 0, err))
                return false;
        if (kind > COLUMN_LAG || !source->transform)
            table->optional_column_count += table->column_count - initial_column_count;
    }
    return true;
}

static bool add_area(Dataset *table, const Axes *axes, int dims, Error *err) {
    const char *length_unit = axes_get_from_end(axes, 0)->unit;
    double element_area = 1;
    for (int reverse_index = 0; reverse_index < dims; reverse_index++) {
        const Axis *axis = axes_get_from_end(axes, reverse_index);
        if (!is_length(axis) || strcmp(axis->unit, length_unit) != 0)
            return true;
        element_area *= fabs(axis_get_spacing(axis));
    }
    char name[MAX_NAME];
    snprintf(name, sizeof name, "area_%s%.0d", length_unit, dims > 1 ? dims : 0);
    double *cells = table_add_unit_column(table, name, name + strlen("area_"), err);
    const Array *areas = dataset_find(table, "area");
    for (int64_t row = 0, row_count = table_get_row_count(table); cells && row < row_count; row++)
        cells[row] = unit_round(table_get_cell(areas, row) * element_area);
    return cells != nullptr;
}

// Adds the coordinates of both ends of a bounding box along `role`, the lower first. A time range
// ends after its last sample.
static bool add_bounds(Dataset *table, Dataset *source, const Field *field, Role role, Error *err) {
    const Axes *axes = &dataset_get_main(source)->axes;
    const bool is_time = role == ROLE_TIME;
    const Axis *last_axis = axes_get_from_end(axes, 0);
    const bool uses_time_axis = is_time && field->dims == 1 && last_axis->role != ROLE_FREQ &&
                                (!is_length(last_axis) || axis_is_sample_axis(last_axis));
    const int reverse_index = uses_time_axis ? 0 : axes->ndim - 1 - axes_find(axes, role);
    if (reverse_index >= field->dims)
        return true;
    AxisScale scale;
    if (uses_time_axis ? !init_time_scale(&scale, source, field, err)
                       : !init_axis_scale(&scale, source, field, reverse_index, err))
        return false;
    if ((!uses_time_axis && !scale.is_usable) || (is_time && scale.coordinates.list))
        return true;

    const bool is_descending =
        (scale.coordinates.list || scale.coordinates.nonuniform_values) &&
        coordinates_interpolate(&scale.coordinates, 0) >
            coordinates_interpolate(&scale.coordinates, (double)(scale.coordinates.count - 1));
    scale.column = get_edge_column_name(field, AXIS_X - reverse_index, is_descending);
    if (!add_coordinate_column(table, is_time ? "begin" : "low", &scale, 0, err))
        return false;
    scale.column = get_edge_column_name(field, AXIS_X - reverse_index, !is_descending);
    return add_coordinate_column(table, is_time ? "end" : "high", &scale, is_time, err);
}

bool add_extents(Dataset *table, Dataset *source, const Field *field, Error *err) {
    const int initial_column_count = table->column_count;
    const bool ok = add_area(table, &dataset_get_main(source)->axes, field->dims, err) &&
                    add_bounds(table, source, field, ROLE_TIME, err) &&
                    add_bounds(table, source, field, ROLE_FREQ, err);
    table->optional_column_count += table->column_count - initial_column_count;
    return ok;
}
