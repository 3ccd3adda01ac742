// The Viterbi algorithm. The best transition into each row is the lower envelope of one parabola
// per row of the previous column, which takes linear time (Felzenszwalb and Huttenlocher, 2012).
#include "core/ops/ridges/path.h"

#include <math.h>
#include <string.h>

#include "core/base/memory.h"

bool path_search_open(PathSearch *self, int64_t row_count, int64_t column_count, double penalty,
                      Error *err) {
    *self = (PathSearch){.row_count = row_count, .penalty = fmax(penalty, 1e-30)};
    self->predecessors =
        memory_alloc(multiply_sizes(row_count, column_count), sizeof *self->predecessors, err);
    self->costs =
        self->predecessors ? memory_alloc(3 * row_count + 1, sizeof *self->costs, err) : nullptr;
    self->envelope_rows =
        self->costs ? memory_alloc(row_count, sizeof *self->envelope_rows, err) : nullptr;
    if (self->envelope_rows)
        self->next_costs = self->costs + row_count, self->bounds = self->next_costs + row_count;
    return self->envelope_rows != nullptr;
}

// envelope_rows[k] is the row whose parabola is lowest in [bounds[k], bounds[k + 1]].
static void find_envelope(const PathSearch *self) {
    int top = 0;
    self->envelope_rows[0] = 0, self->bounds[0] = -INFINITY;
    for (int row = 1; row < self->row_count; row++) {
        double crossing = 0;
        do {
            const int other = self->envelope_rows[top];
            crossing = ((self->costs[row] - self->costs[other]) / (self->penalty * (row - other)) +
                        row + other) /
                       2;
            if (!(crossing <= self->bounds[top]))
                break;
            top--;
        } while (top >= 0);
        self->envelope_rows[++top] = row, self->bounds[top] = crossing;
    }
    self->bounds[top + 1] = INFINITY;
}

void path_search_add_column(PathSearch *self, const double *gains) {
    uint16_t *predecessors = self->predecessors + self->column_count * self->row_count;
    if (self->column_count++ == 0)
        memset(self->costs, 0, self->row_count * sizeof *self->costs);
    find_envelope(self);
    double min_cost = INFINITY;
    for (int row = 0, k = 0; row < self->row_count; row++) {
        while (self->bounds[k + 1] < row)
            k++;
        const int from = predecessors[row] = (uint16_t)self->envelope_rows[k];
        self->next_costs[row] =
            self->costs[from] + self->penalty * (row - from) * (row - from) - gains[row];
        min_cost = self->next_costs[row] < min_cost ? self->next_costs[row] : min_cost;
    }
    for (int row = 0; row < self->row_count; row++)
        self->costs[row] = self->next_costs[row] - min_cost;
}

void path_search_trace(const PathSearch *self, uint16_t *path) {
    int row = 0;
    while (row + 1 < self->row_count && self->costs[row] > 0)
        row++;
    for (int64_t column = self->column_count - 1; column >= 0; column--) {
        path[column] = (uint16_t)row;
        row = self->predecessors[column * self->row_count + row];
    }
}

void path_search_close(PathSearch *self) {
    memory_free(self->predecessors), memory_free(self->costs), memory_free(self->envelope_rows);
}
