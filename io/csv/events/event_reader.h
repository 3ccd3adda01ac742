// The layout of an event table: its header, its columns and their unit of time.
#pragma once

#include "io/csv/events/event_columns.h"
#include "io/csv/table.h"

typedef struct {
    Table table;
    ReadOptions options;  // table.options points here
    Span header;          // empty for Audacity's labels, or a single column of times
    EventColumn *columns; // (table.width); owned
    char unit[MAX_UNIT];  // unit of all times; empty for the signal's unit
    json_t *rows;
    json_t *selections; // the set of Raven selections that were read; owned
} EventReader;

// Sets `header`, `columns` and `unit`, and sets `table.first_row` to the last line above the data.
[[nodiscard]] bool event_reader_find_columns(EventReader *reader, Error *err);
// Returns nullptr if no column has that key.
EventColumn *event_reader_get_column(const EventReader *reader, const char *key);
[[nodiscard]] bool event_reader_split_row(EventReader *reader, Row *row, Span line, Error *err);
