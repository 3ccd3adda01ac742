// The DWT on the CPU: each pass is divided into tiles or strips for the threads.
#include "core/ops/dwt/cpu.h"

#include <omp.h>

#include "core/base/memory.h"
#include "core/cpu/simd.h"

SIMD_TABLES(DwtKernels, dwt_kernels);
SIMD_TABLES(DwtStripKernels, dwt_strip_kernels);

enum {
    // Tile height in pairs per position of the span, so that few rows are read twice.
    TILE_SPANS = 8,
    MAX_STRIP_WIDTH = 112,             // Above this width, a tile amortizes its per-row overhead.
    STRIP_SPANS = 4,                   // The equivalent of TILE_SPANS for strips.
    STRIP_SIGNALS = 8,                 // Signals per strip, which share the index computation.
    MIN_STRIPS = 8,                    // With fewer strips, most lanes would be idle.
    STRIP_CELLS = 6144,                // so that two copies stay in L2
    MAX_STRIP_CELLS = 4 * STRIP_CELLS, // Upper limit for long filters.
    PARALLEL_THRESHOLD = 1 << 15,
};

// Output pairs [first_y, end_y) of planes [first_plane, end_plane).
typedef struct {
    int64_t first_plane, end_plane, first_y, end_y;
} PassRange;

static bool is_large(const DwtPass *pass) {
    return pass->plane_count * pass->height * pass->width > PARALLEL_THRESHOLD;
}

static int64_t get_line_bytes(const DwtPlan *plan) {
    return (int64_t)(plan->rule.span + EXTRA_LINES) * 2 * HALF_LINE_LENGTH *
           dtype_get_size(plan->dtype);
}

static int64_t count_y_pairs(const DwtRule *rule, const DwtPass *pass) {
    return pass->filters_y ? dwt_count_pairs(rule, pass->height, pass->band_height[0]) : 1;
}

static int64_t count_x_pairs(const DwtRule *rule, const DwtPass *pass) {
    return pass->filters_x ? dwt_count_pairs(rule, pass->width, pass->band_width[0]) : pass->width;
}

static void run_tiles(const DwtPlan *plan, const DwtPass *pass, PassRange range, char *lines) {
    const DwtKernels *kernels = dwt_kernels[simd_get_level()][dtype_get_size(plan->dtype) == 8];
    const int64_t y_pair_count = range.end_y - range.first_y,
                  x_pair_count = count_x_pairs(&plan->rule, pass);
    const int64_t row_count = ceil_div(y_pair_count, (int64_t)TILE_SPANS * plan->rule.span);
    const int64_t column_count =
        ceil_div(x_pair_count, pass->filters_x ? TILE_PAIRS : 2 * TILE_PAIRS);
    const int64_t tile_count = (range.end_plane - range.first_plane) * row_count * column_count;
#pragma omp parallel for if (tile_count > 1 && is_large(pass))
    for (int64_t i = 0; i < tile_count; i++) {
        const int64_t row = i / column_count % row_count, column = i % column_count;
        const int64_t width = ceil_div(x_pair_count, column_count),
                      height = ceil_div(y_pair_count, row_count);
        const DwtTile tile = {.plane = range.first_plane + i / column_count / row_count,
                              .first_y = range.first_y + row * height,
                              .end_y = range.first_y + min64(y_pair_count, (row + 1) * height),
                              .first_x = column * width,
                              .end_x = min64(x_pair_count, (column + 1) * width)};
        kernels->run_tile(plan, pass, &tile, lines + omp_get_thread_num() * get_line_bytes(plan));
    }
}

// Returns zero strips if tiles are faster.
static DwtStrips choose_strips(const DwtRule *rule, const DwtPass *pass) {
    if (!pass->filters_x || pass->width > MAX_STRIP_WIDTH)
        return (DwtStrips){};
    const int64_t y_pair_count = count_y_pairs(rule, pass),
                  x_pair_count = count_x_pairs(rule, pass);
    const int64_t column_count =
        pass->band_width[0] + max64(pass->band_width[1], pass->band_width[0]);
    DwtStrips strips = {.strips_per_plane = 1,
                        .plane_count = pass->filters_y ? 1 : STRIP_SIGNALS,
                        .pair_count = y_pair_count};
    const int64_t end_pairs = rule->span / 2 + 1, interior_pairs = y_pair_count - 2 * end_pairs;
    const int64_t max_fit_count = (STRIP_CELLS / column_count - rule->span) / 2;
    const int64_t max_strip_pairs =
        max64(rule->span, min64(max_fit_count, (int64_t)STRIP_SPANS * rule->span));
    if (interior_pairs >= max_strip_pairs &&
        (y_pair_count > max_fit_count || pass->plane_count < MIN_STRIPS)) {
        strips.first_y = end_pairs;
        strips.pair_count = interior_pairs / ceil_div(interior_pairs, max_strip_pairs);
        strips.strips_per_plane = interior_pairs / strips.pair_count;
    }
    strips.count = pass->plane_count / strips.plane_count * strips.strips_per_plane;
    strips.cell_count =
        (pass->filters_y ? 2 * strips.pair_count + rule->span : strips.plane_count) * column_count;
    strips.position_count = 2 * (max64(strips.pair_count, x_pair_count) + rule->span);
    return strips.count >= MIN_STRIPS && strips.cell_count <= MAX_STRIP_CELLS ? strips
                                                                              : (DwtStrips){};
}

static bool run_strips(const DwtPlan *plan, const DwtPass *pass, const DwtStrips *strips,
                       Error *err) {
    const DwtStripKernels *kernels =
        dwt_strip_kernels[simd_get_level()][dtype_get_size(plan->dtype) == 8];
    const int64_t bytes =
        round_up((2 * strips->cell_count + STRIP_VECTORS_PER_POSITION * strips->position_count) *
                     kernels->vector_bytes,
                 64);
    const int64_t requested_threads = is_large(pass) ? omp_get_max_threads() : 1;
    const int thread_count =
        (int)max64(1, min64(requested_threads, memory_get_available_bytes() / bytes));
    char *memory = memory_alloc(thread_count, bytes, err);
    if (!memory)
        return false;
#pragma omp parallel for num_threads(thread_count)
    for (int64_t first = 0; first < strips->count; first += kernels->lane_count)
        kernels->run(plan, pass, strips, first, memory + omp_get_thread_num() * bytes);
    memory_free(memory);
    return true;
}

// Tiles cover what the strips do not: the ends of tall planes, and the remaining signals.
static bool run_pass(const DwtPlan *plan, const DwtPass *pass, char *lines, Error *err) {
    const DwtStrips strips = choose_strips(&plan->rule, pass);
    const int64_t y_pair_count = count_y_pairs(&plan->rule, pass);
    const int64_t plane_count =
        strips.count ? strips.count / strips.strips_per_plane * strips.plane_count : 0;
    const int64_t end_y = strips.first_y + strips.strips_per_plane * strips.pair_count;
    run_tiles(plan, pass, (PassRange){0, plane_count, 0, strips.first_y}, lines);
    run_tiles(plan, pass, (PassRange){0, plane_count, end_y, y_pair_count}, lines);
    run_tiles(plan, pass, (PassRange){plane_count, pass->plane_count, 0, y_pair_count}, lines);
    return !strips.count || run_strips(plan, pass, &strips, err);
}

bool dwt_run_cpu(const DwtPlan *plan, Error *err) {
    char *lines = memory_alloc_zeroed(omp_get_max_threads(), get_line_bytes(plan), err);
    bool ok = lines != nullptr;
    for (int i = 0; ok && i < plan->pass_count; i++)
        ok = run_pass(plan, &plan->passes[i], lines, err);
    memory_free(lines);
    return ok;
}
