#include "io/csv/events/annotations.h"

#include <string.h>
#include <sys/stat.h>

#include "core/data/array/read_doubles.h"
#include "core/data/dataset/table.h"
#include "io/csv/events/event_table.h"
#include "io/formats.h"
#include "io/recording/edf.h"

static bool read_columns(Input *input, const Format *format, json_t *rows, Error *err) {
    Dataset table = {};
    bool ok =
        (format->table == TABLE_COLUMNS || fail(err, "it is %s, not a table", format->name)) &&
        format->read(input, &(ReadOptions){}, &table, err) &&
        (table.column_count || fail(err, "it holds arrays, not a table"));
    for (int64_t row = 0; ok && row < table_get_row_count(&table); row++) {
        json_t *cells = json_object();
        json_array_append_new(rows, cells);
        for (Array *column = table.arrays; ok && column < table.arrays + table.column_count;
             column++) {
            double value = 0;
            ok = array_load(column, err);
            if (ok)
                array_read_doubles(column, row, 1, &value);
            json_object_set_new(cells, column->name,
                                strcmp(column->name, "label") == 0 ? json_sprintf("%.15g", value)
                                                                   : json_real(value));
        }
        ok = ok && event_derive_times(cells, err);
    }
    dataset_free(&table);
    return ok;
}

// Also splits at backslashes, because Raven may write Windows paths.
static const char *get_base_name(const char *path) {
    const char *name = basename(path);
    const char *backslash = strrchr(name, '\\');
    return backslash ? backslash + 1 : name;
}

// gsig prefixes ./ to a name that a spreadsheet would parse as a formula.
static const char *strip_current_directory(const char *path) {
    return path + (strncmp(path, "./", 2) == 0 ? 2 : 0);
}

// Takes ownership of `rows`. If they have a "file" key, returns {base name: {path: [row, ...]}},
// and otherwise `rows`.
static json_t *index_by_file(json_t *rows) {
    if (!json_is_string(json_object_get(json_array_get(rows, 0), "file")))
        return rows;
    json_t *index = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const char *path = strip_current_directory(json_string_value(json_object_get(row, "file")));
        const char *name = get_base_name(path);
        if (!json_object_get(index, name))
            json_object_set_new(index, name, json_object());
        json_t *paths = json_object_get(index, name);
        if (!json_object_get(paths, path))
            json_object_set_new(paths, path, json_array());
        json_array_append(json_object_get(paths, path), row);
    }
    json_decref(rows);
    return index;
}

json_t *annotations_load(const char *path, const ReadOptions *options, Error *err) {
    Input input;
    json_t *rows = json_array();
    // A label track with no labels is an empty file.
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0)
        return rows;
    const Format *format = input_open(&input, path, err) && input_spool(&input, INT64_MAX, err)
                               ? format_detect(&input, err)
                               : nullptr;
    bool ok = false;
    if (format == &csv_format)
        ok = event_table_read(&input, options, rows, err);
    else if (format == &edf_format)
        ok = edf_read_event_table(&input, options->encoding, rows, err);
    else if (format)
        ok = read_columns(&input, format, rows, err);
    input_close(&input);
    if (ok)
        return index_by_file(rows);
    error_add_location(err, "%s", get_input_display_name(path));
    json_decref(rows);
    return nullptr;
}

json_t *annotations_get_for_file(json_t *table, const char *path) {
    if (json_is_array(table))
        return json_incref(table);
    const json_t *paths = json_object_get(table, get_base_name(path));
    json_t *rows = json_object_get(paths, strip_current_directory(path));
    // The full path must match only if several files share the base name.
    if (!rows && json_object_size(paths) == 1)
        rows = json_object_iter_value(json_object_iter((json_t *)paths));
    return rows ? json_incref(rows) : json_array();
}
