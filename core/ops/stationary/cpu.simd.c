// CPU kernels of the stationary transform. A thread computes one row at a time: it filters in y
// into its private lines, and then filters those in x. It processes rows that share inputs
// consecutively, so that the inputs stay in its cache.
#include <omp.h>

#include "core/cpu/weighted_sum.h"
#include "core/ops/stationary/kernels.h"

enum { SEGMENT_LENGTH = 1 << 14, EDGE_LENGTH = 256, PARALLEL_THRESHOLD = 1 << 14 };

// A sum of one or two filtered arrays.
typedef struct {
    int count;
    const Real *inputs[2], *filters[2];
} FilterTerms;

static void filter_y(const TrousPass *pass, const FilterTerms *terms, int64_t plane, int64_t y,
                     int64_t first, int64_t count, Real *out) {
    const Real *runs[2 * DWT_MAX_TAPS];
    Real weights[2 * DWT_MAX_TAPS];
    int run_count = 0;
    for (int term = 0; term < terms->count; term++)
        for (int t = 0; t < pass->tap_count; t++, run_count++) {
            const int64_t row = boundary_map_index(
                pass->boundary_y, y + (pass->origin + t) * pass->spacing, pass->height);
            runs[run_count] =
                terms->inputs[term] + (plane * pass->height + row) * pass->width + first;
            weights[run_count] = terms->filters[term][t];
        }
    compute_weighted_sum(out, count, runs, weights, run_count);
}

// `edges` has EDGE_LENGTH elements per tap, for taps that read outside the line.
static void filter_x(const TrousPass *pass, const FilterTerms *terms, int64_t first, int64_t end,
                     Real *edges, Real *line) {
    const int64_t left = round_up(-pass->origin * pass->spacing, LANES),
                  right = (pass->width - (pass->origin + pass->tap_count - 1) * pass->spacing) /
                          LANES * LANES;
    while (first < end) {
        const int64_t stop = min64(end, first >= left && first < right ? right
                                        : first < left ? min64(left, first + EDGE_LENGTH)
                                                       : first + EDGE_LENGTH);
        const Real *runs[2 * DWT_MAX_TAPS];
        Real weights[2 * DWT_MAX_TAPS];
        int64_t run_count = 0;
        for (int term = 0; term < terms->count; term++)
            for (int t = 0; t < pass->tap_count; t++, run_count++) {
                const int64_t from = first + (pass->origin + t) * pass->spacing;
                const bool is_inside = from >= 0 && from + stop - first <= pass->width;
                if (!is_inside)
                    boundary_read_line(edges + run_count * EDGE_LENGTH, terms->inputs[term],
                                       pass->width, pass->boundary_x, from, stop - first,
                                       sizeof(Real));
                runs[run_count] =
                    is_inside ? terms->inputs[term] + from : edges + run_count * EDGE_LENGTH;
                weights[run_count] = terms->filters[term][t];
            }
        compute_weighted_sum(line + first, stop - first, runs, weights, (int)run_count);
        first = stop;
    }
}

typedef struct {
    const TrousPass *pass;
    const Real *low, *high;
    int64_t plane, y, first, end;
    Real *edges, *lines[2];
} RowTask;

static void filter_one_axis(const RowTask *task, FilterTerms terms, Real *out) {
    const TrousPass *pass = task->pass;
    const int64_t row = (task->plane * pass->height + task->y) * pass->width;
    if (pass->filters_y) {
        filter_y(pass, &terms, task->plane, task->y, task->first, task->end - task->first,
                 out + row + task->first);
        return;
    }
    for (int term = 0; term < terms.count; term++)
        terms.inputs[term] += row;
    filter_x(pass, &terms, task->first, task->end, task->edges, out + row);
}

static void split_row(const RowTask *task) {
    const TrousPass *pass = task->pass;
    const int64_t row = (task->plane * pass->height + task->y) * pass->width;
    for (int64_t half = 0; half < 2; half++) {
        const FilterTerms first = {1, {pass->image}, {half ? task->high : task->low}};
        if (!pass->filters_y || !pass->filters_x) {
            if (pass->bands[half])
                filter_one_axis(task, first, pass->bands[half]);
            continue;
        }
        void *const *bands = pass->bands + 2 * half;
        if (bands[0] || bands[1])
            filter_y(pass, &first, task->plane, task->y, 0, pass->width, task->lines[0]);
        for (int high = 0; high < 2; high++)
            if (bands[high])
                filter_x(pass, &(FilterTerms){1, {task->lines[0]}, {high ? task->high : task->low}},
                         0, pass->width, task->edges, (Real *)bands[high] + row);
    }
}

static void join_row(const RowTask *task) {
    const TrousPass *pass = task->pass;
    void *const *bands = pass->bands;
    if (!pass->filters_y || !pass->filters_x) {
        filter_one_axis(task, (FilterTerms){2, {bands[0], bands[1]}, {task->low, task->high}},
                        pass->image);
        return;
    }
    for (int high = 0; high < 2; high++)
        filter_y(pass, &(FilterTerms){2, {bands[high], bands[2 + high]}, {task->low, task->high}},
                 task->plane, task->y, 0, pass->width, task->lines[high]);
    filter_x(pass, &(FilterTerms){2, {task->lines[0], task->lines[1]}, {task->low, task->high}}, 0,
             pass->width, task->edges,
             (Real *)pass->image + (task->plane * pass->height + task->y) * pass->width);
}

static bool run_pass(const TrousPass *pass, Scratch *scratch, Error *err) {
    const bool filters_both_axes = pass->filters_y && pass->filters_x;
    const int64_t line = filters_both_axes ? round_up(pass->width, LANES) : 0,
                  thread_capacity = 2 * (line + (int64_t)pass->tap_count * EDGE_LENGTH);
    const int64_t segment = filters_both_axes ? pass->width : SEGMENT_LENGTH,
                  segment_count = ceil_div(pass->width, segment);
    const int64_t chain_count = min64(pass->spacing, pass->height),
                  link_count = ceil_div(pass->height, chain_count);
    const int thread_count = pass->plane_count * pass->height * pass->width > PARALLEL_THRESHOLD
                                 ? omp_get_max_threads()
                                 : 1;
    Real *buffer = scratch_reserve(scratch, DEVICE_CPU,
                                   thread_count * thread_capacity * (int64_t)sizeof *buffer, err);
    if (!buffer)
        return false;
    Real filters[2][DWT_MAX_TAPS];
    for (int t = 0; t < pass->tap_count; t++)
        filters[0][t] = (Real)pass->filters[0][t], filters[1][t] = (Real)pass->filters[1][t];
#pragma omp parallel for num_threads(thread_count)
    for (int64_t i = 0; i < pass->plane_count * segment_count * chain_count * link_count; i++) {
        Real *lines = buffer + omp_get_thread_num() * thread_capacity;
        const int64_t part = i / link_count / chain_count, first = part % segment_count * segment;
        const RowTask task = {pass,
                              filters[0],
                              filters[1],
                              .plane = part / segment_count,
                              .y = i % link_count * chain_count + i / link_count % chain_count,
                              .first = first,
                              .end = min64(pass->width, first + segment),
                              .edges = lines + 2 * line,
                              .lines = {lines, lines + line}};
        if (task.y < pass->height)
            (pass->is_join ? join_row : split_row)(&task);
    }
    return true;
}

const TrousKernels SIMD_VARIANT(trous_kernels) = {run_pass, DWT_MAX_TAPS};
