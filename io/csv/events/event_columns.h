// The meaning of the column names of an event table.
#pragma once

#include "core/data/array/array.h"
#include "io/csv/syntax/cell.h"

typedef enum {
    FIELD_OTHER,     // read if it is a number
    FIELD_TEXT,      // label and file
    FIELD_TIME,      // begin, end, time, duration and file_offset
    FIELD_FREQUENCY, // low and high
    FIELD_POSITION,  // x, y and the like
} FieldKind;

typedef struct {
    char key[MAX_NAME]; // canonical column name, as in gsig's tables
    FieldKind kind;
    char unit[MAX_UNIT];  // unit of a time after scaling; empty if undeclared
    double divisor;       // converts a cell to `unit`, or to Hz
    bool is_alias;        // the column's name differs from `key`
    bool implies_seconds; // its format defines it in seconds, as BIDS does for onset
} EventColumn;

// `declared_unit` comes from a row of units, and may be empty.
EventColumn event_column_parse(Span name, Span declared_unit);
