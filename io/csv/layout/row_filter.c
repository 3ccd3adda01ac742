// Decides which lines are rows: footers, lines that begin with a comment mark, and empty lines.
#include <inttypes.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/numbers.h"
#include "io/csv/numbers/parse.h"
#include "io/csv/syntax/column_names.h"
#include "io/csv/table.h"

typedef struct {
    Span first_cell; // first nonempty cell; valid until the next split
    int64_t cell_count, nonempty_count;
    bool has_values;
    bool begins_with_value;
} RowSummary;

// Dates, durations and numbers with a unit count as values here.
static bool resembles_value(Span cell) {
    return span_starts_with_number(cell) || cell_may_be_number(cell) || is_spreadsheet_error(cell);
}

static bool summarize_row(Table *table, Span line, RowSummary *summary, Error *err) {
    enum { MAX_SAMPLE_BYTES = 4096 };
    line.end = line.begin + min64(span_length(line), MAX_SAMPLE_BYTES);
    if (!row_split(&table->row, line, table->separator, err))
        return false;
    *summary =
        (RowSummary){.cell_count = table->row.count, .has_values = table->row.has_invalid_quotes};
    for (int64_t i = 0; i < table->row.count; i++) {
        const Span cell = table->row.cells[i];
        double value = 0;
        if (cell_parse(cell, table->number_format, &value) == CELL_EMPTY)
            continue;
        if (summary->nonempty_count == 0) {
            summary->first_cell = cell;
            summary->begins_with_value = resembles_value(cell) || cell_may_be_date(cell);
        }
        summary->has_values |= summary->begins_with_value || resembles_value(cell);
        summary->nonempty_count++;
    }
    return true;
}

bool is_summary_label(Span cell, bool is_label_column) {
    static const char *const totals[] = {
        "total",      "totals", "grand total", "sum",    "average", "mean",     "summe", "gesamt",
        "mittelwert", "somme",  "moyenne",     "totale", "totaal",  "promedio", "suma",  nullptr};
    static const char *const statistics[] = {
        "avg",      "median", "min",    "minimum", "max",       "maximum",
        "std",      "stdev",  "stddev", "std dev", "std. dev.", "standard deviation",
        "variance", "count",  "rows",   "sd",      nullptr};
    const bool has_colon = span_length(cell) > 0 && cell.end[-1] == ':';
    cell.end -= has_colon;
    if (span_matches_any(cell, totals))
        return true;
    return !is_label_column && (has_colon || span_matches_any(cell, statistics));
}

// `data` summarizes the row of data that lies above `line`.
static bool is_footer_line(const Table *table, Span line, const RowSummary *row,
                           const RowSummary *data) {
    if (row->nonempty_count == 0 || row->begins_with_value)
        return false;
    const bool may_be_event = table->has_events && !data->begins_with_value && row->has_values;
    if (may_be_event)
        return span_equals_ignoring_case(row->first_cell, "total");
    if (is_summary_label(row->first_cell, !data->begins_with_value))
        return true;
    const bool is_sentence =
        span_contains(table->separator == ' ' ? span_trim(line) : row->first_cell, ' ');
    if (row->has_values)
        return is_sentence && data->begins_with_value && table->separator == ' ' &&
               row->cell_count != data->cell_count;
    if (!data->begins_with_value)
        return is_sentence && row->cell_count < data->cell_count;
    return is_sentence || row->nonempty_count < data->nonempty_count;
}

// Sets *footer to the first line of the footer, if the text has one.
static bool find_footer(Table *table, Span *footer, Error *err) {
    enum { MAX_FOOTER_LINES = 16 };
    const int limit = (int)min64(table->tail_count, MAX_FOOTER_LINES + 1);
    for (int count = 1; count < limit; count++) {
        RowSummary data;
        if (!summarize_row(table, table->tail[count], &data, err))
            return false;
        if (!data.has_values ||
            (!data.begins_with_value && is_summary_label(data.first_cell, true)))
            continue;
        bool is_footer = true;
        Span footer_start = {};
        for (int i = 0; is_footer && i < count; i++) {
            RowSummary row;
            if (line_is_empty_row(table->tail[i]))
                continue;
            if (!summarize_row(table, table->tail[i], &row, err))
                return false;
            if (row.begins_with_value)
                return true;
            is_footer = is_footer_line(table, table->tail[i], &row, &data);
            footer_start = table->tail[i];
        }
        if (is_footer)
            *footer = footer_start;
        if (data.begins_with_value)
            break;
    }
    return true;
}

// A spreadsheet saves formatted but empty rows as separators alone.
static void trim_empty_rows(Text *text) {
    for (Span line = {}; text_previous_row(text, &line) && line_is_empty_row(line);)
        text->all.end = line.begin;
}

bool table_find_rows(Table *table, Error *err) {
    trim_empty_rows(&table->text);
    Span footer = {};
    if (!table_find_dialect(table, err))
        return false;
    if (!find_footer(table, &footer, err))
        return false;
    if (!footer.begin)
        return true;
    log_warning("%s: the footer from line %" PRId64 " on is skipped", table->name,
                text_get_line_number(&table->text, footer));
    table->text.all.end = footer.begin;
    trim_empty_rows(&table->text);
    return table_find_dialect(table, err);
}

static char find_separator(Span line) {
    for (const char *separator = "\t;,|"; *separator; separator++)
        if (span_contains(line, *separator))
            return *separator;
    return ' ';
}

bool table_accept_comment_like_labels(Table *table, const char *begin, char separator, Error *err) {
    Text *text = &table->text;
    text->labels_begin = begin;
    text->label_separator = separator;
    if (separator == ' ')
        return true;
    for (Span line = {}; text_next_line(text, &line);) {
        if (line.begin < begin || !span_starts_with(line, "# ") ||
            !line_has_number_after(line, separator))
            continue;
        error_set(err, ERROR_FAILURE,
                  "'%.*s' may be a comment, or a row whose label begins with #; delete the line, "
                  "or put the label in quotes",
                  SPAN_ARGS(line));
        return table_locate(table, line, err);
    }
    return true;
}

bool table_find_comment_like_labels(Table *table, Error *err) {
    for (int i = 0; i < table->tail_count; i++) {
        RowSummary row;
        if (!summarize_row(table, table->tail[i], &row, err))
            return false;
        if (row.begins_with_value)
            return true;
    }
    Span first = {};
    if (!text_next_row(&table->text, &first))
        return true;
    const char separator = find_separator(table->tail[0]);
    // With no header, the first row of data may be such a line too.
    const bool has_header = !line_has_number_after(first, separator);
    const Span rows = {has_header ? first.begin : table->text.all.begin, table->text.all.end};
    if (!span_contains(rows, '#') && !span_contains(rows, '%'))
        return true;
    if (!table_accept_comment_like_labels(table, rows.begin, separator, err))
        return false;
    return table_find_rows(table, err);
}

void table_skip_empty_rows(Table *table) {
    bool has_time = false;
    for (int64_t i = 0; i < table->column_count; i++)
        has_time |=
            table->columns[i].kind == CELL_TIMESTAMP ||
            (table->columns[i].kind != CELL_EMPTY && is_named_time(row_get_cell(&table->names, i)));
    table->text.skips_empty_rows = has_time;
    if (table->first_row.begin < table->last_row.begin &&
        !line_is_row(&table->text, table->first_row))
        text_next_row(&table->text, &table->first_row);
}

static bool is_blank_line(Span line) {
    return span_length(span_trim(line)) == 0;
}

// Whether the only line above the data is a header, and a blank line follows it.
static bool find_leading_blank(const Table *table, Span *blank) {
    Span header = {};
    if (table->names.count != 1 || !text_next_line(&table->text, &header) ||
        !line_is_row(&table->text, header))
        return false;
    Span next_row = header;
    *blank = header;
    return text_next_row(&table->text, &next_row) && next_row.begin == table->first_row.begin &&
           text_next_line(&table->text, blank) && is_blank_line(*blank);
}

bool table_keep_blank_cells(Table *table) {
    if (table->column_count != 1)
        return false;
    Span leading_blank = {};
    const bool has_leading_blank = find_leading_blank(table, &leading_blank);
    int64_t blank_count = 0, spaced_row_count = 0;
    bool follows_row = false;
    for (Span line = table->first_row;
         table->has_skipped_lines && line.begin < table->last_row.begin;
         text_next_line(&table->text, &line)) {
        blank_count += is_blank_line(line);
        spaced_row_count += is_blank_line(line) && follows_row;
        follows_row = line_is_row(&table->text, line);
    }
    const bool is_double_spaced = table->row_count > 2 && blank_count == spaced_row_count &&
                                  blank_count == table->row_count - 1;
    if (is_double_spaced || (blank_count == 0 && !has_leading_blank))
        return false;
    table->text.has_blank_rows = true;
    if (has_leading_blank)
        table->first_row = leading_blank;
    return true;
}
