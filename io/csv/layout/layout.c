// Locates the table in a text file. Any preamble may precede it, so the column kinds are inferred
// from the last rows. The data begin at the first row that matches them.
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/csv/syntax/column_names.h"
#include "io/csv/syntax/value_units.h"
#include "io/csv/table.h"

static bool split_row(Table *table, Span line, Error *err) {
    return row_split(&table->row, line, table->separator, err);
}

// A number with the wrong decimal mark and a spreadsheet error count as numbers, so that they are
// rejected later instead of skipped as text.
static CellKind get_cell_kind(const Table *table, const Row *row, int64_t column) {
    const Span cell = row_get_cell(row, column);
    double value = 0;
    const CellKind kind = cell_parse(cell, table->number_format, &value);
    if (kind != CELL_TEXT)
        return kind;
    if (table->columns[column].unit_symbol[0] &&
        parse_quantity(cell, table->number_format, &value).begin)
        return CELL_NUMBER;
    return is_spreadsheet_error(cell) || (!table->options->decimal && cell_may_be_number(cell))
               ? CELL_NUMBER
               : CELL_TEXT;
}

static bool grow_columns(Table *table, int64_t width, Error *err) {
    if (width <= table->column_count)
        return true;
    Column *columns = memory_alloc_zeroed(width, sizeof *columns, err);
    if (!columns)
        return false;
    if (table->columns)
        memcpy(columns, table->columns, table->column_count * sizeof *columns);
    memory_free(table->columns);
    table->columns = columns;
    table->column_count = width;
    return true;
}

static bool is_complex_literal(Span cell) {
    cell.end -= span_length(cell) > 0 && cell.end[-1] == ')';
    return span_length(cell) > 2 && (cell.end[-1] == 'j' || cell.end[-1] == 'i') &&
           isdigit((unsigned char)cell.end[-2]) &&
           (span_contains(cell, '+') || span_contains(cell, '-'));
}

static void infer_unit_symbol(const Table *table, Span cell, Column *column) {
    double value = 0;
    const Span symbol = parse_quantity(cell, table->number_format, &value);
    // A remark such as "10 min" does not make a text column numeric.
    if (symbol.begin && (column->kind == CELL_EMPTY || span_equals_ignoring_case(symbol, "%")))
        snprintf(column->unit_symbol, sizeof column->unit_symbol, "%.*s", SPAN_ARGS(symbol));
}

static bool infer_kinds_from_row(Table *table, Span line, Error *err) {
    for (int64_t i = 0; i < min64(table->row.count, table->column_count); i++) {
        if (!is_value_kind(table->columns[i].kind) &&
            get_cell_kind(table, &table->row, i) == CELL_TEXT)
            infer_unit_symbol(table, table->row.cells[i], &table->columns[i]);
        const CellKind kind = get_cell_kind(table, &table->row, i);
        if (kind == CELL_TEXT && is_complex_literal(table->row.cells[i])) {
            error_set(err, ERROR_FAILURE, "complex numbers are not read from text; use npy");
            return table_locate(table, line, err);
        }
        // Between numbers and timestamps, the kind that was seen first is kept.
        if (kind > table->columns[i].kind && !is_value_kind(table->columns[i].kind))
            table->columns[i].kind = kind;
    }
    return true;
}

// Returns the kind of the first nonempty cell of `row` that is in a value column.
static CellKind get_leading_kind(const Table *table, const Row *row) {
    for (int64_t i = 0; i < min64(row->count, table->column_count); i++) {
        const CellKind kind = get_cell_kind(table, row, i);
        if (is_value_kind(table->columns[i].kind) && kind != CELL_EMPTY)
            return kind;
    }
    return CELL_EMPTY;
}

static int64_t get_required_column_count(const Table *table) {
    int64_t count = table->column_count;
    while (count > 0 && !is_value_kind(table->columns[count - 1].kind))
        count--;
    return count;
}

static bool infer_kinds_from_last_rows(Table *table, Error *err) {
    Span line = {};
    for (int i = 0; i < table->tail_count && text_previous_row(&table->text, &line);) {
        if (!split_row(table, line, err))
            return false;
        const int64_t width = row_get_nonempty_width(&table->row);
        if (width == 0 && !table->row.has_invalid_quotes &&
            (table->row.count > 1 || table->last_row.begin))
            continue;
        if (!table->last_row.begin)
            table->last_row = line;
        if (get_leading_kind(table, &table->row) == CELL_TEXT)
            break;
        if (!grow_columns(table, width, err) || !infer_kinds_from_row(table, line, err))
            return false;
        i++;
    }
    return get_required_column_count(table) > 0 || fail(err, "holds no rows of numbers");
}

// pandas names unnamed columns 0, 1, ..., after an empty name for its index.
static bool is_numbered_header(const Table *table, const Row *row) {
    for (int64_t i = 1; i < row->count; i++) {
        double value = 0;
        if (cell_parse(row->cells[i], table->number_format, &value) != CELL_NUMBER ||
            value != (double)(i - 1))
            return false;
    }
    return row->count > 1 && span_length(row->cells[0]) == 0;
}

// A fully quoted row above unquoted rows is a header, even if its cells are numbers.
static bool is_quoted_header(const Table *table, Span line, const Row *row) {
    int64_t quote_count = 0;
    for (const char *cursor = line.begin; cursor < line.end; cursor++)
        quote_count += *cursor == '"';
    return quote_count >= 2 * row->count && text_next_row(&table->text, &line) &&
           !span_contains(line, '"');
}

// LabVIEW's settings resemble data rows. There are two end markers: the file's and the first
// segment's.
static Span find_labview_header_end(const Text *text) {
    Span line = {}, end = {};
    if (!text_next_line(text, &line) || !span_starts_with(line, "LabVIEW Measurement"))
        return end;
    for (int marker_count = 0; marker_count < 2 && text_next_line(text, &line);)
        if (span_starts_with(line, "***End_of_Header***"))
            end = line, marker_count++;
    return end;
}

static bool find_first_row(Table *table, Error *err) {
    Span first_empty_row = {}; // start of the current run of rows without values
    table->first_row = find_labview_header_end(&table->text);
    for (bool is_first_line = true; text_next_row(&table->text, &table->first_row);
         is_first_line = false) {
        if (!split_row(table, table->first_row, err))
            return false;
        const CellKind kind = get_leading_kind(table, &table->row);
        if (is_value_kind(kind) &&
            !(is_first_line && (is_numbered_header(table, &table->row) ||
                                is_quoted_header(table, table->first_row, &table->row))))
            break;
        if (kind != CELL_EMPTY)
            first_empty_row = (Span){};
        else if (!first_empty_row.begin && table->row.count >= get_required_column_count(table) &&
                 !table->row.has_invalid_quotes)
            first_empty_row = table->first_row;
    }
    if (first_empty_row.begin)
        table->first_row = first_empty_row;
    return true;
}

// Whether `row` covers the value columns, and is not a setting such as "Gain =".
static bool spans_columns(const Table *table, const Row *row) {
    const Span first = row_get_cell(row, 0);
    if (span_length(first) > 0 && (first.end[-1] == '=' || first.end[-1] == ':'))
        return false;
    if (table->separator == ' ')
        return row->count == table->column_count;
    return row->count >= get_required_column_count(table);
}

static bool has_numeric_prefix(const Table *table, const Row *row) {
    for (int64_t i = 0; i < min64(row->count, table->column_count); i++) {
        Span cell = row->cells[i];
        if (i == 0 && table->columns[i].kind == CELL_TEXT && cell_may_be_date(cell))
            return true;
        while (cell.begin < cell.end && strchr("+-.<> ", *cell.begin))
            cell.begin++;
        if (is_value_kind(table->columns[i].kind) && cell.begin < cell.end &&
            isdigit((unsigned char)*cell.begin))
            return true;
    }
    return false;
}

static bool is_plain_header(const Table *table, const Row *row) {
    return spans_columns(table, row) && !has_numeric_prefix(table, row);
}

// Letters such as "a" and "v" are names as often as units, so a time column name rules out units.
static bool is_row_of_units(const Row *row) {
    static const char *const common_units[] = {"V",  "mV", "uV", "Volt",     "Volts", "A",    "mA",
                                               "Pa", "g",  "Hz", "Sequence", "-",     nullptr};
    bool has_unit = false;
    for (int64_t i = 0; i < row->count; i++) {
        const Span cell = row->cells[i];
        if (is_named_time(cell) && !is_time_unit(cell))
            return false;
        has_unit |= is_time_unit(cell) || span_matches_any(cell, common_units) ||
                    (span_length(cell) > 1 && is_unit_symbol(cell)) ||
                    (span_length(cell) > 0 && (*cell.begin == '(' || *cell.begin == '['));
    }
    return has_unit;
}

// numpy.savetxt writes the header as a comment.
static bool find_commented_header(Table *table, Error *err) {
    Span line = table->first_row;
    if (!text_previous_line(&table->text, &line) || span_length(line_get_comment(line)) == 0)
        return true;
    if (!row_split(&table->names, line_get_comment(line), table->separator, err))
        return false;
    if (table->names.count != table->column_count || !is_plain_header(table, &table->names))
        table->names.count = 0;
    return true;
}

static void swap_rows(Row *a, Row *b) {
    const Row swapped = *a;
    *a = *b;
    *b = swapped;
}

// Rows with the same first cell, such as "ERR", are damaged data. Preamble lines each have a
// different key.
static Span find_first_similar_row(const Table *table, Span line) {
    const char *mark = memchr(line.begin, table->separator, span_length(line));
    const long length = mark ? mark - line.begin : span_length(line);
    for (Span previous_line = line;
         length > 0 && text_previous_row(&table->text, &previous_line) &&
         span_length(previous_line) >= length &&
         memcmp(previous_line.begin, line.begin, length) == 0 &&
         (span_length(previous_line) == length || previous_line.begin[length] == table->separator);)
        line = previous_line;
    return line;
}

static bool find_header(Table *table, Error *err) {
    Span nearest_line = table->first_row;
    if (!text_previous_row(&table->text, &nearest_line))
        return find_commented_header(table, err);
    if (!row_split(&table->names, nearest_line, table->separator, err))
        return false;
    const bool is_numeric = has_numeric_prefix(table, &table->names) &&
                            !is_quoted_header(table, nearest_line, &table->names);
    if (is_numeric)
        nearest_line = find_first_similar_row(table, nearest_line);
    Span second_line = nearest_line;
    const bool has_second_line = text_previous_row(&table->text, &second_line);
    if (has_second_line && !split_row(table, second_line, err))
        return false;
    if (!spans_columns(table, &table->names)) {
        table->names.count = 0;
        table->ambiguous_header = nearest_line;
        return find_commented_header(table, err);
    }
    const bool is_below_header = has_second_line && is_plain_header(table, &table->row);
    Span header_start = nearest_line;
    // A spreadsheet pads a title with empty cells, so it spans columns that it does not name.
    const bool is_below_names =
        is_below_header && row_get_nonempty_width(&table->row) >= get_required_column_count(table);
    if (is_numeric ? is_below_header : is_below_names && is_row_of_units(&table->names)) {
        swap_rows(&table->names, &table->row);
        header_start = second_line;
        if (is_numeric) // a damaged first row, to be rejected with its line number
            table->first_row = nearest_line;
        else
            swap_rows(&table->units, &table->row);
    } else if (is_numeric) {
        table->ambiguous_header = nearest_line;
        return true;
    }
    if (text_previous_row(&table->text, &header_start))
        table->ambiguous_header = header_start;
    return true;
}

// Tektronix oscilloscopes list their settings to the left of the first rows: a name, a value and a
// unit, in columns that are empty further down. Returns how many columns that is, or 0.
static int64_t count_settings_columns(const Table *table) {
    enum { SETTINGS_COLUMN_COUNT = 3 };
    if (table->column_count <= SETTINGS_COLUMN_COUNT || table->names.count > 0 ||
        table->columns[0].kind != CELL_TEXT)
        return 0;
    for (int64_t i = 0; i < SETTINGS_COLUMN_COUNT; i++)
        if (span_length(row_get_cell(&table->row, i)) > 0)
            return 0;
    return SETTINGS_COLUMN_COUNT;
}

// A column whose values stop before the last rows is still a value column.
static bool infer_kinds_from_first_rows(Table *table, int64_t row_count, Error *err) {
    Span line = table->first_row;
    for (int64_t i = 0; i < row_count; i++) {
        if (!split_row(table, line, err) ||
            !grow_columns(table, min64(row_get_nonempty_width(&table->row), table->names.count),
                          err) ||
            !infer_kinds_from_row(table, line, err))
            return false;
        if (line.begin >= table->last_row.begin || !text_next_row(&table->text, &line))
            break;
    }
    if (!split_row(table, table->last_row, err))
        return false;
    for (int64_t i = count_settings_columns(table); i-- > 0;)
        table->columns[i].kind = CELL_TEXT;
    return get_required_column_count(table) > 0 || fail(err, "holds no rows of numbers");
}

bool table_infer_kinds_from_all_rows(Table *table, Error *err) {
    return infer_kinds_from_first_rows(table, INT64_MAX, err);
}

bool table_find_layout(Table *table, Error *err) {
    if (!infer_kinds_from_last_rows(table, err) || !find_first_row(table, err) ||
        !find_header(table, err))
        return false;
    if (table->first_row.begin > table->last_row.begin)
        return fail(err, "holds no rows of numbers");
    if (!infer_kinds_from_first_rows(table, table->tail_count, err))
        return false;
    return table_refine_header(table, err);
}
