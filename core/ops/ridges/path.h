// Finds the path through the columns of a plane that maximizes the total gain minus a penalty for
// each change of row.
#pragma once

#include <stdint.h>

#include "core/base/error.h"

enum { MAX_PATH_ROWS = UINT16_MAX };

typedef struct {
    int64_t row_count, column_count; // `column_count` is the number added so far.
    double penalty;                  // Multiplies the squared change of row.
    uint16_t *predecessors;          // (all columns, rows)
    double *costs, *next_costs;      // (rows): cost of the best path to each row.
    double *bounds;                  // (rows + 1)
    int *envelope_rows;              // (rows)
} PathSearch;

// Call path_search_close afterwards, even on failure. Setting `column_count` to 0 starts a new
// search.
bool path_search_open(PathSearch *self, int64_t row_count, int64_t column_count, double penalty,
                      Error *err);
void path_search_add_column(PathSearch *self, const double *gains);
// Writes the row of each column.
void path_search_trace(const PathSearch *self, uint16_t *path);
void path_search_close(PathSearch *self);
