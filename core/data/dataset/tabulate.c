#include "core/data/dataset/tabulate.h"

#include <stdio.h>
#include <string.h>

#include "core/data/array/view.h"
#include "core/data/axes/coordinates.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/dataset/table.h"

// Tables identify event segments by number, not by time.
static bool init_table_coordinates(Coordinates *coordinates, Dataset *dataset, int axis_index,
                                   Error *err) {
    const Array *array = dataset_get_main(dataset);
    const Axis *axis = &array->axes.items[axis_index];
    if (role_get_family(axis->role) != FAMILY_BATCH || axis->positions == COORDINATES_UNIFORM)
        return coordinates_init(coordinates, dataset, array, axis_index, err);
    *coordinates = (Coordinates){.axis.role = axis->role,
                                 .name = axes_get_name(&array->axes, axis_index),
                                 .count = array->shape.size[axis_index]};
    return true;
}

// Adds the columns that xcorr writes: the lag in samples and, for a signal, in its time unit.
static bool add_lag_columns(Dataset *table, const Coordinates *coordinates, int64_t row_count,
                            int64_t stride, Error *err) {
    double *lags = table_add_column(table, coordinates->name.text, DTYPE_F64, row_count, err),
           *times = lags && coordinates->axis.role == ROLE_LAG
                        ? table_add_column(table, "seconds", DTYPE_F64, row_count, err)
                        : nullptr;
    if (!lags || (coordinates->axis.role == ROLE_LAG && !times))
        return false;
    for (int64_t row = 0; row < row_count; row++) {
        const double coordinate = coordinates_get(coordinates, row / stride % coordinates->count);
        lags[row] = unit_round(coordinate / axis_get_step(&coordinates->axis));
        if (times)
            times[row] = coordinate;
    }
    return true;
}

static bool add_axis_column(Dataset *table, Dataset *dataset, int axis_index, Error *err) {
    const Array *array = dataset_get_main(dataset);
    const int64_t row_count = array_get_element_count(array),
                  stride = shape_get_stride(&array->shape, axis_index);
    Coordinates coordinates;
    if (!init_table_coordinates(&coordinates, dataset, axis_index, err))
        return false;
    const Role role = coordinates.axis.role;
    if (role_get_family(role) == FAMILY_LAG)
        return add_lag_columns(table, &coordinates, row_count, stride, err);
    char name[2 * MAX_NAME];
    const bool has_length_unit =
        role_get_family(role) == FAMILY_SPACE
            ? coordinates.unit[0] != '\0'
            : role == ROLE_NONE && unit_get_dimension(coordinates.unit) == DIMENSION_LENGTH;
    snprintf(name, sizeof name, "%s%s%s%s", role || coordinates.axis.dimension ? "" : "axis_",
             coordinates.name.text, has_length_unit ? "_" : "",
             has_length_unit ? coordinates.unit : "");
    double *cells = table_add_column(table, name, DTYPE_F64, row_count, err);
    if (!cells)
        return false;
    for (int64_t row = 0; row < row_count; row++) {
        const double coordinate = coordinates_get(&coordinates, row / stride % coordinates.count);
        cells[row] = has_length_unit ? unit_round(coordinate) : coordinate;
    }
    Array *column = &table->arrays[table->column_count - 1];
    unit_set(column->axes.values.unit, coordinates.unit);
    return role_get_family(role) != FAMILY_BATCH || coordinates.unit[0] ||
           array_cast(column, DTYPE_I64, err);
}

static bool add_label_column(Dataset *table, Dataset *dataset, int axis_index, Error *err) {
    const Array *array = dataset_get_main(dataset);
    const Axis *axis = &array->axes.items[axis_index];
    const int64_t row_count = array_get_element_count(array),
                  stride = shape_get_stride(&array->shape, axis_index);
    if ((int64_t)json_array_size(axis->labels) != array->shape.size[axis_index])
        return true;
    const char *name = axis->role == ROLE_SEGMENT ? "label" : "name";
    int64_t *cells = table_add_column(table, name, DTYPE_I64, row_count, err);
    json_t *labels = dataset_adopt_json(dataset, json_array());
    for (int64_t row = 0; cells && row < row_count; row++) {
        cells[row] = row / stride % array->shape.size[axis_index];
        json_array_append(labels, json_array_get(axis->labels, cells[row]));
    }
    if (cells)
        table->arrays[table->column_count - 1].axes.items[0].labels = labels;
    return cells != nullptr;
}

bool dataset_tabulate(Dataset *dataset, bool includes_labels, Error *err) {
    Array *array = dataset_get_main(dataset);
    Dataset table = {};
    bool ok = array_load(array, err);
    for (int axis_index = 0; ok && axis_index < array->shape.ndim; axis_index++)
        ok = add_axis_column(&table, dataset, axis_index, err);
    table.main_index = table.column_count;
    Array *values = ok ? dataset_add(&table, "value", array->dtype,
                                     (Shape){1, {array_get_element_count(array)}}, err)
                       : nullptr;
    ok = values != nullptr;
    if (ok) {
        array_set_buffer(values, array_move(array).buffer);
        values->axes.values = array->axes.values;
        table.column_count++;
    }
    for (int axis_index = 0; ok && includes_labels && axis_index < array->shape.ndim; axis_index++)
        ok = add_label_column(&table, dataset, axis_index, err);
    if (ok)
        dataset_replace(dataset, &table);
    dataset_free(&table);
    return ok;
}

bool table_separate_segments(Dataset *table, Dataset *source, Shape batch, Error *err) {
    const Array *source_array = dataset_get_main(source);
    if (source_array->axes.items[0].role != ROLE_SEGMENT || batch.ndim == 0 ||
        batch.size[0] != source_array->shape.size[0])
        return true;
    Coordinates coordinates;
    const int64_t row_count = table_get_row_count(table),
                  channel_count = shape_get_element_count(&batch) / batch.size[0];
    double *segments = init_table_coordinates(&coordinates, source, 0, err)
                           ? table_add_unit_column(table, "segment", coordinates.unit, err)
                           : nullptr;
    if (!segments)
        return false;
    const Array added = table->arrays[table->column_count - 1];
    Array *column = dataset_find(table, "channel"),
          *insertion_point = table->arrays + (column != nullptr);
    memmove(insertion_point + 1, insertion_point,
            (table->arrays + table->column_count - 1 - insertion_point) * sizeof added);
    *insertion_point = added, table->main_index += table->main_index > 0;

    int64_t *planes = column ? column->data : nullptr;
    for (int64_t row = 0; row < row_count; row++) {
        const int64_t plane = planes ? planes[row] - 1 : 0;
        segments[row] = coordinates_get(&coordinates, plane / channel_count);
        if (planes)
            planes[row] = plane % channel_count + 1;
    }
    if (column && channel_count == 1)
        dataset_remove(table, (int)(column - table->arrays)), table->column_count--;
    return true;
}
