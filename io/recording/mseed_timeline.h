// Positions the records of several miniSEED traces on one grid of samples.
#pragma once

#include <stdint.h>

#include "core/data/array/dtype.h"

typedef struct {
    int64_t offset; // in the file
    int64_t trace;
    int64_t start; // in microseconds since 1970
    int64_t sample_count;
    int64_t position; // of its first sample on the grid; it may lie outside the grid
    DType dtype;
} MseedRecord;

typedef struct {
    double rate;    // in Hz
    double start;   // in seconds since 1970
    int64_t length; // at most 0 if the traces share no time
    int64_t union_length;
} MseedGrid;

// Sorts the records by trace and time, and sets their positions, each within a sample of its
// timestamp. The grid spans the time that all traces share or, with `spans_union`, all records.
MseedGrid mseed_position_records(MseedRecord *records, int64_t count, double nominal_rate,
                                 bool spans_union);
