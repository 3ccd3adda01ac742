#include "io/table_columns.h"

#include <stdio.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/numbers.h"
#include "core/data/axes/value_units.h"

json_t *columns_describe(const Dataset *table) {
    json_t *columns = json_array();
    for (int i = 0; i < table->column_count; i++) {
        const Array *array = &table->arrays[i];
        if (i == 0 && strcmp(array->name, "channel") == 0)
            continue;
        json_array_append_new(
            columns, json_pack("{so so sb}", "name", json_string_nocheck(array->name), "unit",
                               json_string_nocheck(array->axes.values.unit), "optional",
                               i >= table->column_count - table->optional_column_count));
    }
    return columns;
}

static const char *get_text(const json_t *columns, size_t index, const char *key) {
    const char *text = json_string_value(json_object_get(json_array_get(columns, index), key));
    return text ? text : "";
}

static bool is_optional(const json_t *columns, size_t index) {
    return json_is_true(json_object_get(json_array_get(columns, index), "optional"));
}

// Returns the length of the column name without its unit suffix: that of "x_" for x_um.
static size_t get_stem_length(const json_t *columns, size_t index) {
    const char *name = get_text(columns, index, "name");
    const char *unit = get_text(columns, index, "unit");
    const size_t length = strlen(name);
    if (length <= strlen(unit))
        return length;
    const size_t stem_length = length - strlen(unit);
    return name[stem_length - 1] == '_' && strcmp(name + stem_length, unit) == 0 ? stem_length
                                                                                 : length;
}

// Returns the index in `columns` of column `index` of `others`, or -1.
static int find_column(const json_t *columns, const json_t *others, size_t index) {
    const size_t length = get_stem_length(others, index);
    const size_t count = json_array_size(columns);
    // Starting at the same index finds most columns at once, and pairs repeated names in order.
    for (size_t step = 0; step < count; step++) {
        const size_t i = (index + step) % count;
        if (get_stem_length(columns, i) == length &&
            strncmp(get_text(columns, i, "name"), get_text(others, index, "name"), length) == 0)
            return (int)i;
    }
    return -1;
}

static bool fail_columns(const json_t *joined, const json_t *input, Error *err) {
    const json_t *sides[] = {input, joined};
    char names[2][400] = {};
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < json_array_size(sides[side]); i++) {
            const size_t length = strlen(names[side]);
            snprintf(names[side] + length, sizeof names[side] - length, "%s%s", i ? "," : "",
                     get_text(sides[side], i, "name"));
        }
    return fail(err, "its columns are %s, and those before it %s; -o DIR/ gives each its own table",
                names[0], names[1]);
}

// A coordinate column without a unit counts samples. In any other column, a missing unit is
// unknown.
static bool is_coordinate(const char *name) {
    static const char *const names[] = {"time", "seconds", "freq", "begin", "end", "low", "high"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

bool columns_match(const json_t *joined, const json_t *input, ColumnSource *sources, Error *err) {
    for (size_t i = 0; i < json_array_size(input); i++)
        if (!is_optional(input, i) && find_column(joined, input, i) < 0)
            return fail_columns(joined, input, err);
    for (size_t i = 0; i < json_array_size(joined); i++) {
        sources[i] = (ColumnSource){.index = find_column(input, joined, i), .scale = 1};
        if (sources[i].index < 0 && !is_optional(joined, i))
            return fail_columns(joined, input, err);
        if (sources[i].index < 0)
            continue;
        const char *name = get_text(input, sources[i].index, "name");
        const char *unit = get_text(input, sources[i].index, "unit");
        const char *joined_unit = get_text(joined, i, "unit");
        if ((!unit[0] || !joined_unit[0]) && !is_coordinate(name))
            continue;
        sources[i].scale = value_unit_get_ratio(unit, joined_unit);
        if (sources[i].scale == 0)
            return fail(err,
                        "its column %s is in %s, and that of the inputs before it in %s; -o DIR/ "
                        "gives each its own table",
                        name, unit[0] ? unit : "samples", joined_unit[0] ? joined_unit : "samples");
    }
    return true;
}

void columns_adopt_units(json_t *joined, const json_t *input, const ColumnSource *sources) {
    for (size_t i = 0; i < json_array_size(joined); i++)
        if (sources[i].index >= 0 && !get_text(joined, i, "unit")[0])
            json_object_set_new(json_array_get(joined, i), "unit",
                                json_string_nocheck(get_text(input, sources[i].index, "unit")));
}

void columns_report_changes(const json_t *joined, const json_t *input, const ColumnSource *sources,
                            const char *file) {
    for (size_t i = 0; i < json_array_size(joined); i++)
        if (sources[i].scale != 1 && !is_optional(joined, i))
            log_warning("%s: its column %s is converted to %s, the unit of the first input", file,
                        get_text(input, sources[i].index, "name"), get_text(joined, i, "unit"));
    for (size_t i = 0; i < json_array_size(input); i++)
        if (find_column(joined, input, i) < 0)
            log_warning(
                "%s: %s is left out, as the first input has no such column; -o DIR/ gives each "
                "its own table",
                file, get_text(input, i, "name"));
}
