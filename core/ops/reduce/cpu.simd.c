// Adjacent lines occupy the lanes of a vector. If there are few lines, several rows are folded into
// the lanes and merged at the end. The division of work depends only on the shape, so that the
// result does not depend on the thread count.
#include "core/ops/reduce/cpu_median.h"

enum {
    TILE_WIDTH = 512,  // lines per tile
    FOLDED_WIDTH = 32, // the maximum lanes when rows are folded
    PITCH = TILE_WIDTH + 8,
    MIN_TASK_COUNT = 64,
    PART_ELEMENTS = 1 << 16,
    MAX_PART_COUNT = 256,
};

// A range of rows of adjacent lines.
typedef struct {
    const Real *data;
    int64_t row_count, stride, width;
    double position;
} Tile;

// Lane i is at position offset `lane_offsets[i]`, and each row advances the position by `step`.
INLINE void add_rows(Statistic kind, double *restrict lanes, Tile tile, const double *lane_offsets,
                     double step) {
    enum { UNROLL_FACTOR = 4 };
    int64_t row = 0;
    for (; row + UNROLL_FACTOR <= tile.row_count; row += UNROLL_FACTOR) {
        const Real *data = tile.data + row * tile.stride;
        INDEPENDENT_ITERATIONS
        for (int64_t i = 0; i < tile.width; i++) {
            Partial partial = partial_load(kind, lanes + i, PITCH);
#pragma GCC unroll 4
            for (int k = 0; k < UNROLL_FACTOR; k++)
                partial = partial_add(kind, partial, data[k * tile.stride + i],
                                      tile.position + (double)(row + k) * step + lane_offsets[i]);
            partial_store(kind, lanes + i, PITCH, partial);
        }
    }
    for (; row < tile.row_count; row++) {
        INDEPENDENT_ITERATIONS
        for (int64_t i = 0; i < tile.width; i++)
            partial_store(kind, lanes + i, PITCH,
                          partial_add(kind, partial_load(kind, lanes + i, PITCH),
                                      tile.data[row * tile.stride + i],
                                      tile.position + (double)row * step + lane_offsets[i]));
    }
}

// Leaves the partial of each line in the first `tile.width` lanes.
INLINE void reduce_tile(Statistic kind, double *restrict lanes, Tile tile) {
    static const double zero_offsets[TILE_WIDTH];
    int64_t fold_factor = 1;
    while (tile.width == tile.stride && 2 * fold_factor * tile.width <= FOLDED_WIDTH &&
           8 * fold_factor <= tile.row_count)
        fold_factor *= 2;
    const int64_t width = fold_factor * tile.width, folded_row_count = tile.row_count / fold_factor;
    double lane_offsets[FOLDED_WIDTH];
    for (int i = 0; fold_factor > 1 && kind >= STATISTIC_ARGMAX && i < width; i++) {
        const int row = i / (int)tile.width;
        lane_offsets[i] = row;
    }
    for (int field = 0; field < partial_get_field_count(kind); field++)
        for (int64_t i = 0; i < width; i++)
            lanes[(int64_t)field * PITCH + i] = 0;
    const double *offsets =
        fold_factor > 1 && kind >= STATISTIC_ARGMAX ? lane_offsets : zero_offsets;
    // The second tile holds the remainder rows.
    const Tile tiles[] = {
        {tile.data, folded_row_count, fold_factor * tile.stride, width, tile.position},
        {tile.data + folded_row_count * fold_factor * tile.stride, 1, 0,
         (tile.row_count - folded_row_count * fold_factor) * tile.width,
         tile.position + (double)(folded_row_count * fold_factor)}};
    for (int i = 0; i < 1 + (fold_factor > 1); i++)
        add_rows(kind, lanes, tiles[i], offsets, (double)fold_factor);
    for (int64_t half = width / 2; fold_factor > 1 && half >= tile.width; half /= 2) {
        INDEPENDENT_ITERATIONS
        for (int64_t i = 0; i < half; i++)
            partial_store(kind, lanes + i, PITCH,
                          partial_merge(kind, partial_load(kind, lanes + i, PITCH),
                                        partial_load(kind, lanes + half + i, PITCH)));
    }
}

// Each line is split into `part_count` parts. With more than one, their partials are stored in
// `partials`, which is (field, part, line).
typedef struct {
    const Reduction *job;
    int64_t tile_count, part_count;
    double *partials;
} Plan;

INLINE void run_tasks_specialized(Statistic kind, const Plan *plan, int64_t task, int64_t end) {
    const Reduction job = *plan->job;
    const Lines lines = job.lines;
    const int64_t count = lines.outer * lines.inner;
    double lanes[PARTIAL_FIELDS * PITCH];
    // Short lines use a scalar loop, since the lane setup would dominate.
    for (; lines.inner == 1 && lines.length < 16 && task < end; task++) {
        Partial partial = {};
        for (int64_t i = 0; i < lines.length; i++)
            partial = partial_add(kind, partial, ((const Real *)job.data)[task * lines.length + i],
                                  job.position + (double)i);
        reduction_finish(&job, kind, task, partial);
    }
    for (; task < end; task++) {
        const int64_t part = task % plan->part_count,
                      column = task / plan->part_count % plan->tile_count * TILE_WIDTH,
                      outer = task / plan->part_count / plan->tile_count;
        const int64_t first_row = lines.length * part / plan->part_count,
                      line = outer * lines.inner + column;
        const Tile tile = {
            (const Real *)job.data + (outer * lines.length + first_row) * lines.inner + column,
            lines.length * (part + 1) / plan->part_count - first_row, lines.inner,
            min64(TILE_WIDTH, lines.inner - column), job.position + (double)first_row};
        reduce_tile(kind, lanes, tile);
        for (int64_t i = 0; plan->part_count > 1 && i < tile.width; i++)
            partial_store(kind, plan->partials + part * count + line + i, plan->part_count * count,
                          partial_load(kind, lanes + i, PITCH));
        if (plan->part_count == 1) {
            INDEPENDENT_ITERATIONS
            for (int64_t i = 0; i < tile.width; i++)
                reduction_finish(&job, kind, line + i, partial_load(kind, lanes + i, PITCH));
        }
    }
}

static void run_tasks(const Plan *plan, int64_t first, int64_t end) {
    switch (get_accumulator_kind(plan->job->statistic)) {
#define REDUCE_CASE(kind)                                                                          \
    case kind:                                                                                     \
        run_tasks_specialized(kind, plan, first, end);                                             \
        break;
        REDUCE_CASE(STATISTIC_SUM)
        REDUCE_CASE(STATISTIC_RMS)
        REDUCE_CASE(STATISTIC_MIN)
        REDUCE_CASE(STATISTIC_MAX)
        REDUCE_CASE(STATISTIC_ARGMAX)
        REDUCE_CASE(STATISTIC_STD)
        REDUCE_CASE(STATISTIC_TREND)
    default:
        break;
    }
}

static void merge_parts(const Plan *plan) {
    const Statistic kind = get_accumulator_kind(plan->job->statistic);
    const int64_t count = plan->job->lines.outer * plan->job->lines.inner;
    for (int64_t line = 0; line < count; line++) {
        Partial partial = {};
        for (int64_t part = 0; part < plan->part_count; part++)
            partial = partial_merge(
                kind, partial,
                partial_load(kind, plan->partials + part * count + line, plan->part_count * count));
        reduction_finish(plan->job, kind, line, partial);
    }
}

static bool accumulate_lines(const Reduction *job, Scratch *scratch, Error *err) {
    const Lines lines = job->lines;
    const int64_t tile_elements = max64(1, lines.length) * min64(TILE_WIDTH, lines.inner);
    Plan plan = {.job = job, .tile_count = ceil_div(lines.inner, TILE_WIDTH), .part_count = 1};
    if (lines.outer * plan.tile_count < MIN_TASK_COUNT)
        plan.part_count = min64(ceil_div(tile_elements, PART_ELEMENTS),
                                MAX_PART_COUNT / (lines.outer * plan.tile_count));
    if (plan.part_count > 1) {
        plan.partials = scratch_reserve(
            scratch, DEVICE_CPU,
            plan.part_count * lines.outer * lines.inner * (int64_t)sizeof(Partial), err);
        if (!plan.partials)
            return false;
    }
    const int64_t task_count = lines.outer * plan.tile_count * plan.part_count;
    const int64_t tasks_per_group =
        ceil_div(PART_ELEMENTS / 4, ceil_div(tile_elements, plan.part_count));
#pragma omp parallel for if (task_count > tasks_per_group)
    for (int64_t first = 0; first < task_count; first += tasks_per_group)
        run_tasks(&plan, first, min64(first + tasks_per_group, task_count));
    if (plan.part_count > 1)
        merge_parts(&plan);
    return true;
}

const ReduceKernels SIMD_VARIANT(reduce_kernels) = {accumulate_lines, compute_medians, nullptr};
