// Detects the separator and the decimal mark of a text table.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/numbers.h"
#include "io/csv/numbers/parse.h"
#include "io/csv/syntax/value_units.h"
#include "io/csv/table.h"

enum { SAMPLE_BYTES = 1024, MIN_INDEX_LINES = 4 };

typedef struct {
    char separator, decimal;
} Dialect;

// In order of priority: the first wins a tie.
static const Dialect dialects[] = {
    {',', '.'},  {';', '.'}, {'\t', '.'}, {' ', '.'}, {'|', '.'},          {';', ','},
    {'\t', ','}, {' ', ','}, {'|', ','},  {',', ','}, {NO_SEPARATOR, '.'}, {NO_SEPARATOR, ','}};

static void set_dialect(Table *table, Dialect dialect) {
    table->separator = dialect.separator;
    table->number_format = (NumberFormat){dialect.decimal, table->options->decimal != 0};
}

static bool split_line_prefix(Table *table, Span line, Error *err) {
    line.end = line.begin + min64(span_length(line), SAMPLE_BYTES);
    return row_split(&table->row, line, table->separator, err);
}

// Sets `*score` to the number of bytes of the last rows that parse as values in the current
// dialect.
static bool score_dialect(Table *table, int64_t *score, Error *err) {
    *score = 0;
    for (int i = 0; i < table->tail_count; i++) {
        const Span line = table->tail[i];
        if (!split_line_prefix(table, line, err))
            return false;
        int64_t value_bytes = 0;
        bool has_text = false;
        for (int64_t column = 0; column < table->row.count; column++) {
            const Span cell = table->row.cells[column];
            double value = 0;
            CellKind kind = cell_parse(cell, table->number_format, &value);
            if (kind == CELL_TEXT && parse_quantity(cell, table->number_format, &value).begin)
                kind = CELL_NUMBER;
            // "1 234" alone on a line is two columns, unless --separator is given.
            const bool merges_columns = kind == CELL_NUMBER && table->row.count == 1 &&
                                        !table->options->separator && span_contains(cell, ' ');
            value_bytes += is_value_kind(kind) && !merges_columns ? span_length(cell) + 1 : 0;
            has_text |= kind == CELL_TEXT;
        }
        // A number next to a tab is one of two cells, even if the other is empty.
        if (table->row.count == 1 && table->separator != ' ' && span_contains(line, '\t'))
            continue;
        // "May 5,12" is a label and a number, not a word and 5.12.
        const bool has_other_separator =
            span_contains(line, ',') || span_contains(line, ';') || span_contains(line, '\t');
        if (!(has_text && table->separator == ' ' && has_other_separator))
            *score += value_bytes;
    }
    return true;
}

static bool is_number_or_quantity(Span cell, NumberFormat number_format) {
    double value = 0;
    return cell_is_number(cell, number_format) || parse_quantity(cell, number_format, &value).begin;
}

// Properties of the last lines when each is parsed as one number.
typedef struct {
    bool are_all_numbers;
    bool is_zero_padded; // a line is like "-0,5" or "3,05", which only a fraction can be
    bool is_increasing;  // the part before the mark increases, like an index or a time
    bool is_indexed;     // that part has a constant step, and the part after the mark varies
    // every line has the same number of digits after the mark, at least 2
    bool has_fixed_decimals;
    Span example; // the topmost line with the mark; empty if there is none
} SingleNumberSummary;

static SingleNumberSummary summarize_single_numbers(const Table *table, char mark,
                                                    NumberFormat number_format) {
    SingleNumberSummary summary = {
        .are_all_numbers = true, .is_increasing = true, .has_fixed_decimals = true};
    long decimal_count = 0;
    double next_integer_part = INFINITY, step = 0;
    int line_count = 0;
    bool is_even = true, has_varying_suffix = false;
    Span first_suffix = {};
    for (int i = 0; i < table->tail_count; i++) {
        const Span line = table->tail[i];
        const Span cell = span_trim(line);
        double integer_part = 0;
        if (!number_scan(cell.begin, cell.end, 0, &integer_part) &&
            (summary.example.begin || i > 0))
            break;
        summary.are_all_numbers &= is_number_or_quantity(cell, number_format);
        const char *mark_position = memchr(cell.begin, mark, span_length(cell));
        summary.is_increasing &= mark_position && integer_part < next_integer_part;
        if (line_count == 1)
            step = next_integer_part - integer_part;
        is_even &= line_count == 0 || next_integer_part - integer_part == step;
        line_count++;
        next_integer_part = integer_part;
        decimal_count =
            decimal_count || !mark_position ? decimal_count : cell.end - mark_position - 1;
        summary.has_fixed_decimals &=
            mark_position && cell.end - mark_position - 1 == decimal_count && decimal_count > 1;
        if (!mark_position)
            continue;
        if (!first_suffix.begin)
            first_suffix = (Span){mark_position, cell.end};
        has_varying_suffix |= !spans_are_equal(first_suffix, (Span){mark_position, cell.end});
        summary.example = line;
        summary.is_zero_padded |=
            span_equals_ignoring_case((Span){cell.begin, mark_position}, "-0") ||
            (cell.end - mark_position > 2 && mark_position[1] == '0' && is_digit(mark_position[2]));
    }
    summary.are_all_numbers &= summary.example.begin != nullptr;
    summary.is_indexed =
        summary.is_increasing && is_even && has_varying_suffix && line_count >= MIN_INDEX_LINES;
    return summary;
}

// "3,14" is either two integers or one fraction. The number of names in a header decides; without
// one, zero padding indicates a fraction. With a decimal point, "1,234" is ambiguous in the same
// way.
static bool is_single_column(const Table *table, NumberFormat number_format) {
    const SingleNumberSummary summary = summarize_single_numbers(table, ',', number_format);
    if (!summary.are_all_numbers ||
        (number_format.decimal == '.' && !number_format.is_certain && summary.is_increasing))
        return false;
    Span previous_line = {}, line = {};
    int64_t header_line_count = 0;
    for (; text_next_row(&table->text, &line) && !cell_may_be_number(span_trim(line)) &&
           !is_number_or_quantity(span_trim(line), number_format);
         header_line_count++)
        previous_line = line;
    // Lines that a blank line separates from the data are not a header.
    Span preceding_line = line;
    if (header_line_count > 1 && text_previous_line(&table->text, &preceding_line) &&
        span_length(span_trim(preceding_line)) == 0 && summary.has_fixed_decimals &&
        !summary.is_increasing && number_format.decimal == ',')
        return true;
    const char *mark =
        header_line_count ? memchr(previous_line.begin, ',', span_length(previous_line)) : nullptr;
    if (mark && (mark + 1 == previous_line.end || mark[1] != ' ')) // "Spannung, V" may be one name
        return false;
    return (summary.is_zero_padded && number_format.decimal == ',') ||
           (header_line_count == 1 && !mark && !summary.is_indexed);
}

// A cell such as "1,234.5" or "1,234,567" shows that the comma in "1,234" groups thousands.
static bool detect_grouping(Table *table, Error *err) {
    for (int i = 0; i < table->tail_count; i++) {
        const Span line = table->tail[i];
        if (!split_line_prefix(table, line, err))
            return false;
        for (int64_t column = 0; column < table->row.count; column++) {
            const Span cell = table->row.cells[column];
            table->number_format.is_certain |=
                span_contains(cell, get_other_separator(table->number_format.decimal)) &&
                is_number_or_quantity(cell, table->number_format);
        }
    }
    return true;
}

// Collects the last rows in `table->tail`. Fewer are needed if they are very long.
static void find_tail(Table *table) {
    enum { MAX_TAIL_BYTES = 1 << 16, MIN_TAIL_ROWS = 3 };
    Span line = {};
    table->tail_count = 0;
    for (int64_t bytes = 0;
         table->tail_count < (bytes < MAX_TAIL_BYTES ? SAMPLE_ROW_COUNT : MIN_TAIL_ROWS) &&
         text_previous_row(&table->text, &line);
         bytes += span_length(line))
        table->tail[table->tail_count++] = line;
}

bool table_find_dialect(Table *table, Error *err) {
    find_tail(table);
    const ReadOptions *options = table->options;
    Dialect best = dialects[0];
    int64_t best_score = -1;
    for (int i = 0; i < COUNT_OF(dialects); i++) {
        if ((options->separator && options->separator != dialects[i].separator) ||
            (options->decimal && options->decimal != dialects[i].decimal))
            continue;
        int64_t score = 0;
        set_dialect(table, dialects[i]);
        if (!score_dialect(table, &score, err))
            return false;
        if (score > best_score) {
            best = dialects[i];
            best_score = score;
        }
    }
    for (const char *mark = ",."; *mark && best.separator == ',' && !options->separator; mark++)
        if ((!options->decimal || options->decimal == *mark) &&
            is_single_column(table, (NumberFormat){*mark, options->decimal != 0}))
            best = (Dialect){NO_SEPARATOR, *mark};
    set_dialect(table, best);
    table->text.is_tab_separated = best.separator == '\t';
    return detect_grouping(table, err);
}

static bool check_integer_pairs(const Table *table, Error *err) {
    const SingleNumberSummary summary =
        summarize_single_numbers(table, ',', (NumberFormat){',', false});
    if (!summary.are_all_numbers)
        return true;
    const Span example = span_trim(summary.example);
    const bool is_indexed = summary.is_indexed && !table->ambiguous_header.begin;
    if ((is_indexed || table_is_matrix(table)) && !span_contains(example, ' '))
        return true;
    error_set(err, ERROR_FAILURE,
              "'%.*s' may be two numbers or one; use --decimal point for two, or --decimal comma%s "
              "for one",
              SPAN_ARGS(example), span_contains(example, ' ') ? " --separator none" : "");
    return table_locate(table, summary.example, err);
}

static bool check_spaced_groups(const Table *table, Error *err) {
    const SingleNumberSummary summary = summarize_single_numbers(table, ' ', table->number_format);
    if (!summary.are_all_numbers)
        return true;
    const Span example = span_trim(summary.example);
    if (summary.is_indexed || table_is_matrix(table))
        return true;
    error_set(err, ERROR_FAILURE,
              "the space in '%.*s' may separate columns or thousands; use --separator space or "
              "--separator none",
              SPAN_ARGS(example));
    return table_locate(table, summary.example, err);
}

// If the mark grouped thousands, values of both signs would include smaller ones without a mark.
static bool has_signed_fixed_decimals(const Table *table) {
    int negative_count = 0;
    for (int i = 0; i < table->tail_count; i++)
        negative_count += *span_trim(table->tail[i]).begin == '-';
    return table->separator == NO_SEPARATOR && table->tail_count == SAMPLE_ROW_COUNT &&
           negative_count > 0 && negative_count < SAMPLE_ROW_COUNT &&
           summarize_single_numbers(table, table->number_format.decimal, table->number_format)
               .has_fixed_decimals;
}

// One mark that cannot group thousands shows that all are decimal marks.
static bool check_decimal_marks(Table *table, Error *err) {
    const char mark = table->number_format.decimal;
    Span line = table->first_row, ambiguous_line = {};
    char example[48] = "";
    const bool is_signed_fixed_point = has_signed_fixed_decimals(table);
    do {
        if (!span_contains(line, mark))
            continue;
        if (!row_split(&table->row, line, table->separator, err))
            return false;
        for (int64_t i = 0; i < table->row.count; i++) {
            const Span cell = table->row.cells[i];
            if (!span_contains(cell, mark) || !is_number_or_quantity(cell, table->number_format))
                continue;
            if (is_signed_fixed_point ||
                !is_number_or_quantity(cell, (NumberFormat){get_other_separator(mark), true}))
                return true;
            if (!ambiguous_line.begin) {
                ambiguous_line = line;
                snprintf(example, sizeof example, "%.*s", SPAN_ARGS(cell));
            }
        }
    } while (line.begin < table->last_row.begin && text_next_row(&table->text, &line));
    if (!ambiguous_line.begin)
        return true;
    error_set(
        err, ERROR_FAILURE,
        "the %s in '%s' may mark decimals or thousands; use --decimal comma or --decimal point",
        get_separator_name(mark), example);
    return table_locate(table, ambiguous_line, err);
}

// Unquoted decimal commas in a comma-separated file give more columns than the header names.
static bool check_split_numbers(Table *table, Error *err) {
    Span header = table->ambiguous_header, previous_line = header;
    if (!header.begin || text_previous_row(&table->text, &previous_line) ||
        span_contains((Span){table->first_row.begin, table->last_row.end}, '.'))
        return true;
    if (!row_split(&table->row, header, ',', err))
        return false;
    const int64_t name_count = table->row.count;
    if (name_count < 2 || name_count >= table->column_count ||
        2 * name_count < table->column_count ||
        cell_may_be_number(table->row.cells[name_count - 1]))
        return true;
    error_set(
        err, ERROR_FAILURE,
        "the header names %" PRId64 " columns and the rows have %" PRId64
        "; put numbers with decimal commas in quotes, or use --decimal point if there are none",
        name_count, table->column_count);
    return table_locate(table, header, err);
}

bool table_check_number_format(Table *table, Error *err) {
    const ReadOptions *options = table->options;
    const bool is_separator_ambiguous = !options->separator && table->names.count < 2;
    if (is_separator_ambiguous && table->separator == ',' && !options->decimal &&
        !(check_integer_pairs(table, err) && check_split_numbers(table, err)))
        return false;
    if (is_separator_ambiguous && table->separator == ' ' && !check_spaced_groups(table, err))
        return false;
    if (table->number_format.is_certain)
        return true;
    // The sampled rows may have contained only integers.
    const Span rows = {table->first_row.begin, table->last_row.end};
    if (table->separator != ',' && !span_contains(rows, '.') && span_contains(rows, ','))
        table->number_format.decimal = ',';
    // The default decimal mark is a comma with semicolons, and a point with all other separators.
    const char default_decimal =
        table->separator == ';' && span_contains(table->first_row, ';') ? ',' : '.';
    return table->number_format.decimal == default_decimal ||
           !span_contains(rows, table->number_format.decimal) || check_decimal_marks(table, err);
}
