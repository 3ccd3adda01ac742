#include "core/data/dataset/table.h"

#include <stdio.h>

void *table_add_column(Dataset *table, const char *name, DType dtype, int64_t row_count,
                       Error *err) {
    Array *column = dataset_alloc(table, name, dtype, (Shape){1, {row_count}}, err);
    if (!column)
        return nullptr;
    table->column_count++;
    return column->data;
}

int64_t table_get_row_count(const Dataset *table) {
    return array_get_element_count(&table->arrays[0]);
}

void table_isolate_main(Dataset *table) {
    dataset_isolate_main(table);
    // A label image with no spacing is written as an array with unnamed axes.
    Axes *axes = &dataset_get_main(table)->axes;
    if (!axes_are_spatial_grid(axes) || !axes_get_from_end(axes, 0)->unit[0])
        *axes = (Axes){.ndim = axes->ndim, .values = axes->values};
}

bool table_add_channel_column(Dataset *table, int64_t channel_count, int64_t rows_per_channel,
                              Error *err) {
    if (channel_count == 1)
        return true;
    int64_t *cells =
        table_add_column(table, "channel", DTYPE_I64, channel_count * rows_per_channel, err);
    for (int64_t row = 0; cells && row < channel_count * rows_per_channel; row++)
        cells[row] = row / rows_per_channel + 1;
    return cells != nullptr;
}

double *table_add_unit_column(Dataset *table, const char *name, const char *unit, Error *err) {
    double *cells = table_add_column(table, name, DTYPE_F64, table_get_row_count(table), err);
    if (cells)
        unit_set(table->arrays[table->column_count - 1].axes.values.unit, unit);
    return cells;
}

bool table_add_coordinate_column(Dataset *table, const char *positions, const Axis *axis,
                                 Error *err) {
    char name[MAX_NAME];
    snprintf(name, sizeof name, "%s_%s", positions, axis->unit);
    double *cells = table_add_unit_column(table, name, axis->unit, err);
    const Array *column = dataset_find(table, positions);
    for (int64_t row = 0, row_count = table_get_row_count(table); cells && row < row_count; row++)
        cells[row] = unit_round(axis_get_coordinate(axis, table_get_cell(column, row)));
    return cells != nullptr;
}
