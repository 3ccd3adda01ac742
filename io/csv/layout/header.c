// Handles headers other than one row of names with an optional row of units.
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "io/csv/syntax/column_names.h"
#include "io/csv/table.h"

enum { MAX_HEADER_LINES = 4 };

// R's write.table quotes the names, and gives none to the column of row names.
static bool read_short_header(Table *table, Error *err) {
    Span line = table->first_row;
    if (!span_starts_with(line, "\"") || !text_previous_row(&table->text, &line) ||
        !span_starts_with(line, "\""))
        return true;
    Row *names = &table->names;
    if (!row_split(names, line, table->separator, err))
        return false;
    if (names->has_invalid_quotes || names->count != table->column_count - 1) {
        names->count = 0;
        return true;
    }
    Span *cells = memory_alloc(table->column_count, sizeof *cells, err);
    if (!cells)
        return false;
    cells[0] = (Span){line.begin, line.begin};
    memcpy(cells + 1, names->cells, names->count * sizeof *cells);
    memory_free(names->cells);
    names->cells = cells;
    names->count = names->capacity = table->column_count;
    table->ambiguous_header = text_previous_row(&table->text, &line) ? line : (Span){};
    return true;
}

static bool is_integer_literal(Span cell) {
    for (const char *cursor = cell.begin; cursor < cell.end; cursor++)
        if (*cursor < '0' || *cursor > '9')
            return false;
    return span_length(cell) > 0;
}

// Statistics of the sampled rows below the first row.
typedef struct {
    bool are_all_decimal;            // every cell has a decimal mark or an exponent
    bool is_first_column_increasing; // including the first row
    double max_magnitude;
} RowSample;

static bool sample_rows(Table *table, double first_value, RowSample *sample, Error *err) {
    enum { MIN_ROWS = 8 };
    *sample = (RowSample){.are_all_decimal = true, .is_first_column_increasing = true};
    double previous = first_value;
    int row_count = 0;
    for (Span line = table->first_row;
         row_count < SAMPLE_ROW_COUNT && text_next_row(&table->text, &line); row_count++) {
        if (!row_split(&table->row, line, table->separator, err))
            return false;
        for (int64_t i = 0; i < table->column_count; i++) {
            const Span cell = row_get_cell(&table->row, i);
            double value = 0;
            cell_parse(cell, table->number_format, &value);
            sample->are_all_decimal &=
                span_contains(cell, table->number_format.decimal) || span_contains(cell, 'e');
            sample->max_magnitude = fmax(sample->max_magnitude, fabs(value));
            if (i > 0)
                continue;
            sample->is_first_column_increasing &= value > previous;
            previous = value;
        }
    }
    sample->are_all_decimal &= row_count >= MIN_ROWS;
    return true;
}

// Increasing integers above rows of decimals are names: pandas' 0,1,2, years or wavelengths.
static bool read_integer_header(Table *table, Error *err) {
    enum { MIN_MAGNITUDE_RATIO = 10 };
    Row *names = &table->names;
    if (!row_split(names, table->first_row, table->separator, err))
        return false;
    bool is_increasing = names->count == table->column_count, is_sequence = true;
    double first = 0, previous = -1;
    for (int64_t i = 0; is_increasing && i < table->column_count; i++) {
        double value = 0;
        cell_parse(names->cells[i], table->number_format, &value);
        is_increasing = is_integer_literal(names->cells[i]) && value > previous;
        is_sequence &= value == (double)i;
        first = i == 0 ? value : first;
        previous = value;
    }
    names->count = 0;
    RowSample sample = {};
    if (is_increasing && !sample_rows(table, first, &sample, err))
        return false;
    if (!sample.are_all_decimal || sample.is_first_column_increasing)
        return true;
    if (is_sequence) {
        names->count = table->column_count;
        table->ambiguous_header = table->first_row;
        text_next_row(&table->text, &table->first_row);
        return true;
    }
    if (first < MIN_MAGNITUDE_RATIO * sample.max_magnitude)
        return true;
    error_set(err, ERROR_FAILURE,
              "'%.*s' may be column names or data; put each name in quotes, or add a header above",
              SPAN_ARGS(span_trim(table->first_row)));
    return table_locate(table, table->first_row, err);
}

// The lines above the data that have a cell for each column, nearest first.
typedef struct {
    Span lines[MAX_HEADER_LINES]; // without a comment mark
    int count;
} HeaderLines;

static bool find_header_lines(Table *table, HeaderLines *header, Error *err) {
    *header = (HeaderLines){};
    for (Span line = table->first_row;
         header->count < MAX_HEADER_LINES && text_previous_line(&table->text, &line);) {
        const Span text = span_length(line_get_comment(line)) > 0 ? line_get_comment(line) : line;
        if (header->count == 0 && span_length(span_trim(text)) == 0)
            continue;
        if (!row_split(&table->row, text, table->separator, err))
            return false;
        if (table->row.count < table->column_count ||
            row_get_nonempty_width(&table->row) > table->column_count)
            break;
        header->lines[header->count++] = text;
    }
    return true;
}

static bool is_underline(Span cell) {
    for (const char *cursor = cell.begin; cursor < cell.end; cursor++)
        if (*cursor != '-' && *cursor != '=' && *cursor != '_')
            return false;
    return span_length(cell) > 2;
}

// Whether the cell is a unit of time alone, as in "ms", "[ms]" or "in ms".
static bool is_time_unit_cell(Span cell) {
    Span word = span_consume_word(&cell);
    if (span_equals_ignoring_case(word, "in"))
        word = span_consume_word(&cell);
    return is_time_unit(word) && span_length(span_consume_word(&cell)) == 0;
}

// The time column shows which of several header lines has the names, and which has the units.
static bool assign_header_lines(Table *table, const HeaderLines *header, Error *err) {
    int64_t column = 0;
    while (column < table->column_count - 1 && !is_value_kind(table->columns[column].kind))
        column++;
    Span names = {}, units = {};
    bool is_underlined = false;
    for (int i = 0; i < header->count; i++) {
        if (!row_split(&table->row, header->lines[i], table->separator, err))
            return false;
        const Span cell = row_get_cell(&table->row, column);
        if (!units.begin && is_time_unit_cell(cell))
            units = header->lines[i];
        else if (!names.begin && (is_named_time(cell) || (is_underlined && i == 1)))
            names = header->lines[i];
        is_underlined |= i == 0 && is_underline(cell);
    }
    const bool has_timestamps = table->columns[column].kind == CELL_TIMESTAMP;
    const bool has_three_lines = header->count > 2;
    if (!names.begin || !(units.begin || is_underlined || (has_timestamps && has_three_lines)))
        return true;
    if (!row_split(&table->names, names, table->separator, err))
        return false;
    return !units.begin || row_split(&table->units, units, table->separator, err);
}

// Whether `text` begins with a full-width, Arabic-Indic or Persian digit in UTF-8.
static bool begins_with_non_ascii_digit(Span text) {
    static const char *const zeros[] = {"\uff10", "\u0660", "\u06f0", nullptr};
    for (const char *const *zero = zeros; *zero; zero++) {
        const long last = (long)strlen(*zero) - 1;
        if (span_length(text) <= last || memcmp(text.begin, *zero, last) != 0)
            continue;
        const int digit = (unsigned char)text.begin[last] - (unsigned char)(*zero)[last];
        if (digit >= 0 && digit <= 9)
            return true;
    }
    return false;
}

// Whether `text` is mostly digits, with at most one letter, which is not its first character.
static bool resembles_number(Span text) {
    int digit_count = 0, letter_count = 0;
    for (Span rest = text; rest.begin < rest.end; rest.begin++) {
        const unsigned char byte = *rest.begin;
        const bool is_sign_or_mark = span_starts_with(rest, "\uff0e") ||
                                     span_starts_with(rest, "\uff0d") ||
                                     span_starts_with(rest, "\u2212");
        if (isdigit(byte) || begins_with_non_ascii_digit(rest))
            digit_count++;
        else if (isalpha(byte) || (byte >= 0xc0 && !is_sign_or_mark))
            letter_count++;
    }
    return letter_count <= 1 && digit_count > letter_count && !isalpha((unsigned char)*text.begin);
}

// A single column has no other cell to show that its first line is data.
static bool check_single_name(const Table *table, Error *err) {
    Span line = table->first_row;
    if (!text_previous_row(&table->text, &line))
        return true;
    const Span text = span_trim(line);
    if (span_starts_with(text, "\"") || span_starts_with(text, "'") || !resembles_number(text) ||
        cell_may_be_date(text))
        return true;
    error_set(err, ERROR_FAILURE,
              "'%.*s' is not a number; correct it, or put it in quotes if it is the column's name",
              SPAN_ARGS(text));
    return table_locate(table, line, err);
}

bool table_refine_header(Table *table, Error *err) {
    if (table->column_count == 1)
        return check_single_name(table, err);
    if (table->names.count == 0 && !read_short_header(table, err))
        return false;
    if (table->names.count == 0 && !table->ambiguous_header.begin)
        if (!read_integer_header(table, err))
            return false;
    if (table->units.count > 0)
        return true;
    HeaderLines header;
    if (!find_header_lines(table, &header, err))
        return false;
    return assign_header_lines(table, &header, err);
}
