// pearson's denominator on the CPU: tables of running sums, and the pass that reads them.
#pragma once

#include "core/ops/xcorr/cpu_planes.h"
#include "core/ops/xcorr/overlaps.h"

// Computes prefix sums along the middle axis of `table`, which is (`count`, `length`,
// `inner_size`).
static void accumulate_axis(RunningSums *table, int64_t count, int64_t length, int64_t inner_size) {
    enum { TASK_COLUMNS = 256 };
    const int64_t part_count = ceil_div(inner_size, TASK_COLUMNS);
#pragma omp parallel for if (length > 1 && count * length * inner_size > PART_SIZE)
    for (int64_t task = 0; task < count * part_count; task++) {
        RunningSums *line =
            table + task / part_count * length * inner_size + task % part_count * TASK_COLUMNS;
        const int64_t column_count =
            min64(TASK_COLUMNS, inner_size - task % part_count * TASK_COLUMNS);
        for (int64_t i = 1; i < length; i++, line += inner_size)
            for (int64_t x = 0; x < column_count; x++)
                line[inner_size + x].sum += line[x].sum,
                    line[inner_size + x].squares += line[x].squares;
    }
}

static bool build_sum_table(const Planes *planes, const int64_t *size, RunningSums *table,
                            XcorrWorkspace *work, Error *err) {
    (void)work, (void)err;
    const int64_t width = size[AXIS_LAST], row_count = planes->count * size[0] * size[1];
#pragma omp parallel for if (row_count > 1 && row_count * width > PART_SIZE)
    for (int64_t row = 0; row < row_count; row++) {
        RunningSums sums = {0, 0};
        for (int64_t i = row * width; i < (row + 1) * width; i++) {
            const double value = ((const Real *)planes->data)[i];
            table[i] = sums = (RunningSums){sums.sum + value, sums.squares + value * value};
        }
    }
    accumulate_axis(table, planes->count * size[0], size[1], width);
    accumulate_axis(table, planes->count, size[0], size[1] * width);
    return true;
}

static bool divide_overlaps(const Surfaces *surfaces, const Overlaps *overlaps,
                            int64_t *inexact_count, XcorrWorkspace *work, Error *err) {
    (void)work, (void)err;
    const Pairs *pairs = &surfaces->pairs;
    const int64_t width = pairs->out[AXIS_LAST], part_count = ceil_div(width, PART_SIZE);
    const int64_t task_count = pairs->plane_count * pairs->out[0] * pairs->out[1] * part_count;
    int64_t count = 0;
#pragma omp parallel for schedule(dynamic, 4)                                                      \
    reduction(+ : count) if (task_count * width > PART_SIZE)
    for (int64_t task = 0; task < task_count; task++) {
        const OverlapRow row = prepare_overlap_row(surfaces, overlaps, task / part_count);
        for (int64_t x = task % part_count * PART_SIZE;
             x < min64(width, (task % part_count + 1) * PART_SIZE); x++)
            count += divide_overlap(pairs, overlaps, &row, x, (Real *)surfaces->out);
    }
    *inexact_count = count;
    return true;
}
