// The names and the unit of a table's data columns.
#include <string.h>

#include "core/data/axes/channels.h"
#include "io/csv/syntax/column_names.h"
#include "io/csv/syntax/value_units.h"
#include "io/csv/table.h"
#include "io/file/encoding.h"

Span table_get_declared_unit(const Table *table, int64_t column) {
    const char *symbol = table->columns[column].unit_symbol;
    if (symbol[0])
        return (Span){symbol, symbol + strlen(symbol)};
    Span unit = row_get_cell(&table->units, column);
    if (span_length(unit) > 2 && strchr("([", unit.begin[0]) && strchr(")]", unit.end[-1]))
        unit = (Span){unit.begin + 1, unit.end - 1};
    if (span_starts_with(unit, "in "))
        unit.begin += strlen("in ");
    if (span_length(unit) > 0 && !span_equals_ignoring_case(unit, "-"))
        return unit;
    Span name = row_get_cell(&table->names, column);
    return strip_name_unit(&name);
}

// Returns an empty span unless all data columns have the same unit.
static Span find_common_unit(const Table *table) {
    Span common = {};
    for (int64_t i = 0; i < table->column_count; i++) {
        if (!column_is_data(&table->columns[i]))
            continue;
        const Span unit = table_get_declared_unit(table, i);
        if (span_length(unit) == 0 || (common.begin && !spans_are_equal(unit, common)))
            return (Span){};
        common = unit;
    }
    return common;
}

// --channel may spell the names as the file does, with their unit.
static bool is_unit_in_selection(const Table *table) {
    const char *selection = table->options->channels;
    return selection && strpbrk(selection, "([");
}

// Stores differing units by column name in the source header, so that two inputs can be compared.
static void store_column_units(const Table *table, Dataset *dataset) {
    json_t *units = json_object();
    for (int64_t i = 0; i < table->column_count; i++) {
        const Span name = strip_formula_guard(row_get_cell(&table->names, i));
        const Span unit = table_get_declared_unit(table, i);
        if (column_is_data(&table->columns[i]) && span_length(name) > 0 && span_length(unit) > 0)
            json_object_setn_new(units, name.begin, span_length(name),
                                 json_stringn(unit.begin, span_length(unit)));
    }
    json_t *csv = json_pack("{s:o}", "units", units);
    json_object_update(csv, json_object_get(dataset->source.header, "csv"));
    dataset->source.header = dataset_adopt_json(dataset, json_pack("{s:o}", "csv", csv));
}

bool table_describe_channels(const Table *table, Dataset *dataset, Axes *axes, Error *err) {
    const Span unit = find_common_unit(table);
    if (unit.begin)
        unit_set_if_valid(axes->values.unit, unit.begin, span_length(unit));
    const Span coordinate = table->coordinate_name;
    if (coordinate.begin)
        dataset->source.header =
            dataset_adopt_json(dataset, json_pack("{s:{s:s%}}", "csv", "axis", coordinate.begin,
                                                  (size_t)span_length(coordinate)));
    if (table->names.count == 0)
        return true;
    if (!unit.begin && table->units.count > 0)
        store_column_units(table, dataset);
    json_t *names = dataset_adopt_json(dataset, json_array());
    for (int64_t i = 0; i < table->column_count; i++) {
        if (!column_is_data(&table->columns[i]))
            continue;
        Span name = strip_formula_guard(row_get_cell(&table->names, i));
        Span bare_name = name;
        if (axes->values.unit[0] && !is_unit_in_selection(table) &&
            spans_are_equal(strip_name_unit(&bare_name), unit))
            name = bare_name;
        if (json_array_append_new(names, json_stringn(name.begin, span_length(name))) != 0)
            return table_fail_encoding(i, err);
    }
    axes_set_channel_names(axes, names);
    return true;
}
