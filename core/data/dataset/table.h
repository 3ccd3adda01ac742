// A table is a dataset whose first `column_count` arrays are its columns. Any later arrays are for
// non-text outputs, such as the label image of regions.
#pragma once

#include "core/data/dataset/dataset.h"

// Appends a column, which must precede all other arrays. Returns its uninitialised cells, or
// nullptr on failure.
void *table_add_column(Dataset *table, const char *name, DType dtype, int64_t row_count,
                       Error *err);
int64_t table_get_row_count(const Dataset *table);
// Like dataset_isolate_main. Also clears the axes, unless they are a spatial grid with a unit.
void table_isolate_main(Dataset *table);
// Appends the one-based column `channel`, unless `channel_count` is 1.
bool table_add_channel_column(Dataset *table, int64_t channel_count, int64_t rows_per_channel,
                              Error *err);

// `column` must be int64 or float64.
static inline double table_get_cell(const Array *column, int64_t row) {
    return column->dtype == DTYPE_I64 ? (double)((const int64_t *)column->data)[row]
                                      : ((const double *)column->data)[row];
}

// Appends a float64 column whose values are in `unit`.
double *table_add_unit_column(Dataset *table, const char *name, const char *unit, Error *err);
// Appends a column such as `y_um`: the coordinates on `axis` of the column named `positions`.
bool table_add_coordinate_column(Dataset *table, const char *positions, const Axis *axis,
                                 Error *err);
