// Reads regular rows in one pass, without splitting them. Any other row is left to the general
// path, which also produces all error messages.
#pragma once

#include "io/csv/table.h"

// Consumes lines from `text` into the columns, starting at `first_row`. Returns the row count.
int64_t fast_path_read_rows(const Table *table, Span *text, int64_t first_row);

// Stores the numbers of `line` in `values`, which must be large enough. Returns their count, or 0
// if the line needs the general path.
int64_t fast_path_read_long_row(const Table *table, Span line, double *values);
