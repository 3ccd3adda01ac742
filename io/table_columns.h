// Matches the columns of one input's table with those of a joined table, by name and unit.
#pragma once

#include "core/data/dataset/dataset.h"

// Returns a new list of {"name", "unit", "optional"} for each column of `table` except `channel`.
json_t *columns_describe(const Dataset *table);

// The input column that supplies a column of the joined table.
typedef struct {
    int index;    // among the described columns of the input; -1 if it lacks this optional column
    double scale; // factor that converts its values to the joined table's unit
} ColumnSource;

// Sets a source for each column of `joined`. Fails if a required column is on one side only, or if
// a unit cannot be converted.
[[nodiscard]] bool columns_match(const json_t *joined, const json_t *input, ColumnSource *sources,
                                 Error *err);
// Gives each column of `joined` that has no unit the unit of its source.
void columns_adopt_units(json_t *joined, const json_t *input, const ColumnSource *sources);
// Warns of the columns of `input` that change their unit, and of the optional ones that `joined`
// lacks.
void columns_report_changes(const json_t *joined, const json_t *input, const ColumnSource *sources,
                            const char *file);
