#include "io/csv/events/event_reader.h"

#include <stdio.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/csv/syntax/column_names.h"

// Tab-separated tables seldom quote their cells, so an unmatched quote in one is literal text.
bool event_reader_split_row(EventReader *reader, Row *row, Span line, Error *err) {
    const char separator = reader->table.separator;
    if (!row_split(row, line, separator, err))
        return false;
    if (separator == '\t' && (row->has_invalid_quotes || !reader->header.begin))
        return row_split_unquoted(row, line, separator, err);
    return !row->has_invalid_quotes || fail(err, "a quote is misplaced, or not closed on its line");
}

// Returns 0 if the row holds numbers, and otherwise how many of its cells name known columns.
static int score_header(const Row *row) {
    int score = 0;
    for (int64_t i = 0; i < row->count; i++) {
        if (span_starts_with_number(row->cells[i]))
            return 0;
        score += event_column_parse(row->cells[i], (Span){}).kind != FIELD_OTHER;
    }
    return score;
}

// Finds the line and the separator that give the most known column names.
static bool find_header(EventReader *reader, Error *err) {
    enum { MAX_HEADER_BYTES = 1 << 14, MAX_PREAMBLE_LINES = 200 };
    static const char separators[] = {NO_SEPARATOR, '\t', ';', ',', '|', ' '};
    Table *table = &reader->table;
    int best_score = 0;
    Span line = {};
    for (int count = 0; count < MAX_PREAMBLE_LINES && text_next_line(&table->text, &line);
         count++) {
        const Span names = span_length(line_get_comment(line)) ? line_get_comment(line) : line;
        const bool has_separator =
            span_contains(names, ',') || span_contains(names, ';') || span_contains(names, '\t');
        for (int i = 0; span_length(names) < MAX_HEADER_BYTES && i < COUNT_OF(separators); i++) {
            if (separators[i] == ' ' && has_separator)
                continue;
            if (!row_split(&table->row, names, separators[i], err))
                return false;
            const int score = score_header(&table->row);
            // Other lines of words, such as "Start of the session", are titles.
            const bool is_title = separators[i] == ' ' && score < 2 && table->row.count > 2;
            if (score <= best_score || is_title)
                continue;
            best_score = score;
            reader->header = line;
            reader->options.separator = separators[i];
        }
        if (best_score > 1 && span_starts_with_number(line))
            break;
    }
    return true;
}

EventColumn *event_reader_get_column(const EventReader *reader, const char *key) {
    for (int64_t i = 0; i < reader->table.column_count; i++)
        if (strcmp(reader->columns[i].key, key) == 0)
            return &reader->columns[i];
    return nullptr;
}

static Span strip_brackets(Span cell) {
    if (span_length(cell) > 2 && strchr("([", *cell.begin))
        return (Span){cell.begin + 1, cell.end - 1};
    return span_equals_ignoring_case(cell, "-") ? (Span){} : cell;
}

// Moves `table->first_row` from the header to the row of units, if one follows.
static bool read_units_row(EventReader *reader, Error *err) {
    Table *table = &reader->table;
    Span line = reader->header;
    const bool is_comment =
        text_next_line(&table->text, &line) && span_length(line_get_comment(line));
    if (!is_comment) {
        line = reader->header;
        if (!text_next_row(&table->text, &line))
            return true;
    }
    if (!row_split(&table->units, is_comment ? line_get_comment(line) : line, table->separator,
                   err))
        return false;
    for (int64_t i = 0; i < table->names.count; i++) {
        const Span cell = row_get_cell(&table->units, i);
        const bool is_unit =
            is_time_unit(strip_brackets(cell)) || span_equals_ignoring_case(cell, "-");
        if (is_unit && event_column_parse(table->names.cells[i], (Span){}).kind == FIELD_TIME &&
            !line_has_number_after(line, table->separator) && !span_starts_with_number(line)) {
            table->first_row = line;
            return true;
        }
    }
    table->units.count = 0;
    return true;
}

// Of two columns with the same key, keeps the one with the canonical name, or else the later one.
static bool drop_duplicate_columns(EventReader *reader, Error *err) {
    for (int64_t i = 0; i < reader->table.column_count; i++) {
        EventColumn *column = &reader->columns[i];
        if (column->kind == FIELD_OTHER)
            continue;
        EventColumn *earlier = event_reader_get_column(reader, column->key);
        if (earlier == column)
            continue;
        const bool may_be_split = earlier->is_alias && column->is_alias && earlier->divisor < 1 &&
                                  column->divisor > earlier->divisor && column->kind == FIELD_TIME;
        if (may_be_split)
            return fail(err, "%s and %s may be two parts of one time; give its %s in one column",
                        format_column_label(&reader->table, earlier - reader->columns).text,
                        format_column_label(&reader->table, i).text, column->key);
        const bool is_in_samples = strcmp(column->unit, "samples") == 0;
        const bool keeps_earlier = !earlier->is_alias || is_in_samples;
        *(keeps_earlier ? column : earlier) = (EventColumn){.divisor = 1};
    }
    return true;
}

static bool read_named_columns(EventReader *reader, Error *err) {
    Table *table = &reader->table;
    const Span comment = line_get_comment(reader->header);
    table->separator = reader->options.separator;
    table->first_row = reader->header;
    if (!event_reader_split_row(reader, &table->names,
                                span_length(comment) ? comment : reader->header, err))
        return false;
    if (!read_units_row(reader, err))
        return false;
    table->column_count = table->names.count;
    reader->columns = memory_alloc(table->column_count, sizeof *reader->columns, err);
    if (!reader->columns)
        return false;
    for (int64_t i = 0; i < table->column_count; i++)
        reader->columns[i] = event_column_parse(table->names.cells[i],
                                                strip_brackets(row_get_cell(&table->units, i)));
    if (!drop_duplicate_columns(reader, err))
        return false;
    EventColumn *offset = event_reader_get_column(reader, "offset");
    const bool has_length =
        event_reader_get_column(reader, "end") || event_reader_get_column(reader, "duration");
    if (offset && !has_length && event_reader_get_column(reader, "begin"))
        snprintf(offset->key, sizeof offset->key, "end");
    else if (offset)
        offset->kind = FIELD_OTHER;
    const FieldKind first_kind = reader->columns[0].kind;
    if (first_kind != FIELD_TEXT && first_kind != FIELD_OTHER)
        return true;
    return table_accept_comment_like_labels(table, reader->header.end, table->separator, err);
}

// A table with no header is Audacity's, or one column of times.
static bool assume_columns(EventReader *reader, Error *err) {
    Table *table = &reader->table;
    Span line = {};
    const bool is_audacity =
        text_next_row(&table->text, &line) && span_contains(span_trim(line), '\t');
    if (line.begin && span_length(span_trim(line)) > 0 && line_is_row(&table->text, line) &&
        !span_starts_with_number(line))
        return fail(err, "has no column of times: begin, time or onset");
    if (is_audacity)
        reader->options.separator = '\t';
    const EventColumn columns[] = {
        {.key = "begin", .kind = FIELD_TIME, .divisor = 1, .implies_seconds = is_audacity},
        {.key = "end", .kind = FIELD_TIME, .divisor = 1},
        {.key = "label", .kind = FIELD_TEXT, .divisor = 1}};
    reader->columns = memory_alloc(COUNT_OF(columns), sizeof *columns, err);
    if (!reader->columns)
        return false;
    memcpy(reader->columns, columns, sizeof columns);
    table->column_count = is_audacity ? COUNT_OF(columns) : 1;
    return true;
}

// Converts all time columns to one unit. A column with no declared unit takes that of the start
// column.
static bool unify_time_units(EventReader *reader, Error *err) {
    EventColumn *start = event_reader_get_column(reader, "begin");
    if (!start)
        start = event_reader_get_column(reader, "time");
    if (!start)
        return true;
    const EventColumn *end = event_reader_get_column(reader, "end");
    if (!start->unit[0] && end && end->unit[0]) {
        unit_set(start->unit, end->unit);
        start->divisor = end->divisor;
    }
    if (!start->unit[0] && start->implies_seconds)
        unit_set(start->unit, "s");
    const EventColumn reference = *start;
    unit_set(reader->unit, reference.unit);
    for (int64_t i = 0; i < reader->table.column_count; i++) {
        EventColumn *column = &reader->columns[i];
        if (column->kind != FIELD_TIME)
            continue;
        if (!column->unit[0]) {
            column->divisor = reference.divisor;
            continue;
        }
        if (!reader->unit[0])
            unit_set(reader->unit, "s");
        const double ratio = unit_get_ratio(column->unit, reader->unit);
        if (ratio == 0)
            return fail(err, "its %s is in %s and its %s in %s; give both in one unit", column->key,
                        column->unit, reference.key, reader->unit);
        column->divisor /= ratio;
    }
    return true;
}

bool event_reader_find_columns(EventReader *reader, Error *err) {
    if (!find_header(reader, err))
        return false;
    const bool ok =
        reader->header.begin ? read_named_columns(reader, err) : assume_columns(reader, err);
    return ok && unify_time_units(reader, err);
}
