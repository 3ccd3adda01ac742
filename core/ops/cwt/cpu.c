// The CPU engine: its buffers, and the division of a window into tasks for the threads.
#include "core/ops/cwt/cpu.h"

#include <omp.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/progress.h"
#include "core/cpu/denormals.h"
#include "core/cpu/simd.h"

SIMD_TABLES(CwtGridKernels, cwt_grid_kernels);
SIMD_TABLES(CwtRowKernels, cwt_row_kernels);

enum {
    GROUP_ROWS = 12,        // Rows that share a forward FFT and spline weights, and fit in L2.
    GROUP_POINTS = 1 << 19, // Maximum total points in the blocks of a group.
    TASK_BLOCKS = 32,       // Points per task, in blocks, to amortize its FFTs.
};

typedef struct {
    CwtEngine engine;
    const CwtGridKernels *grid_kernels;
    const CwtRowKernels *row_kernels;
    CpuSignal signal;
    const CpuFft *ffts[CWT_MAX_LEVELS];
    LongFft nyquist_fft;
    void *nyquist_scratch;
    int worker_count;
    CpuWorker *workers;
    char *worker_memory;
    ProgressCounter *progress; // Counts the points of all rows while plot pixels are computed.
} CpuEngine;

static int get_group_size(const CwtLevel *level) {
    return (int)max64(1, min64(GROUP_ROWS, GROUP_POINTS / level->block));
}

// Returns the first point of `track` at or after the start of the valid part of `block`.
static int64_t get_block_first_point(const CwtLevel *level, const Track *track, int64_t block) {
    return (int64_t)ceil(((double)(block * level->hop) - track->offset) / track_get_spacing(track));
}

// Must be called by every thread of the team. Groups start at fixed rows, so a row's values do not
// depend on the window.
static void run_level(CpuEngine *cpu, int index, const CpuSink *sink) {
    const CwtPlan *plan = cpu->signal.plan;
    const CwtLevel *level = &plan->levels[index];
    const CwtWindow *window = &sink->window;
    const int64_t first_row = max64(level->first_row, window->first_row);
    const int64_t end_row = min64(level->first_row + level->row_count, window->end_row);
    if (first_row >= end_row)
        return;
    const int64_t group_size = get_group_size(level),
                  first_group = (first_row - level->first_row) / group_size;
    const int64_t group_count = ceil_div(end_row - level->first_row, group_size) - first_group;

    const Track track = cwt_plan_make_track(plan, level, window->step, sink->width);
    const int64_t first_point = window->first_column;
    const int64_t end_point = sink->width ? track.count : window->end_column;
    double t = 0;
    // One extra cell on each side, because get_block_first_point may round differently.
    const int64_t first_block = max64(0, track_locate(&track, first_point, &t) - 1) / level->hop;
    const int64_t block_count =
        (track_locate(&track, end_point - 1, &t) + 1) / level->hop + 1 - first_block;
    const int64_t block_points =
        min64(end_point - first_point, get_block_first_point(level, &track, 1));
    const int64_t part_count = max64(1, ceil_div(block_points, TASK_BLOCKS * level->block));

#pragma omp for schedule(dynamic) nowait
    for (int64_t i = 0; i < block_count * part_count * group_count; i++) {
        const int64_t block = first_block + i / (group_count * part_count),
                      part = i / group_count % part_count;
        const int64_t from = max64(first_point, get_block_first_point(level, &track, block));
        const int64_t to = min64(end_point, get_block_first_point(level, &track, block + 1));
        const int64_t group_row = level->first_row + (first_group + i % group_count) * group_size;
        const CpuTask task = {.level = level,
                              .fft = cpu->ffts[index],
                              .track = &track,
                              .block = block,
                              .first_row = (int)max64(first_row, group_row),
                              .end_row = (int)min64(end_row, group_row + group_size),
                              .first_point = from + (to - from) * part / part_count,
                              .end_point = from + (to - from) * (part + 1) / part_count,
                              .is_corrected = group_row < plan->nyquist_row_count};
        if (task.first_point < task.end_point && !progress_is_cancelled(cpu->progress))
            cpu->row_kernels->run_task(&cpu->signal, cpu->grid_kernels, &task,
                                       &cpu->workers[omp_get_thread_num()], sink);
        progress_add(cpu->progress,
                     (task.end_row - task.first_row) * max64(0, task.end_point - task.first_point));
    }
}

static void run_levels(CpuEngine *cpu, const CpuSink *sink) {
    enum { MIN_FLUSH_EXPONENT = -30 };
#pragma omp parallel num_threads(cpu->worker_count)
    {
        denormals_set_thread_flush(cpu->signal.exponent > MIN_FLUSH_EXPONENT);
        // The coarsest levels have the longest tasks, so they go first.
        for (int index = cpu->signal.plan->level_count - 1; index >= 0; index--)
            run_level(cpu, index, sink);
        denormals_set_thread_flush(false);
    }
}

static bool fill_window(CwtEngine *engine, const CwtWindow *window, void *out, Error *err) {
    (void)err;
    run_levels((CpuEngine *)engine, &(CpuSink){.window = *window, .out = out});
    return true;
}

static int64_t count_plot_points(const CwtPlan *plan, int64_t width) {
    int64_t point_count = 0;
    for (const CwtLevel *level = plan->levels; level < plan->levels + plan->level_count; level++)
        point_count += level->row_count * cwt_plan_make_track(plan, level, 1, width).count;
    return point_count;
}

static bool compute_max_magnitudes(CwtEngine *engine, int64_t width, double *pixels, Error *err) {
    CpuEngine *cpu = (CpuEngine *)engine;
    const int row_count = cpu->signal.plan->rows.count;
    memset(pixels, 0, row_count * width * sizeof *pixels);
    cpu->progress = progress_open_nested(count_plot_points(cpu->signal.plan, width));
    run_levels(cpu, &(CpuSink){.window = {.end_row = row_count}, .width = width, .pixels = pixels});
    progress_close(cpu->progress);
    cpu->progress = nullptr;
    const double scale = ldexp(1, cpu->signal.exponent - (cpu->signal.part_count - 1));
    for (int64_t i = 0; i < row_count * width; i++)
        pixels[i] = sqrt(pixels[i]) * scale;
    return progress_check(err);
}

static bool load_signal(CwtEngine *engine, const CwtSignal *input, Error *err) {
    CpuEngine *cpu = (CpuEngine *)engine;
    CpuSignal *signal = &cpu->signal;
    const CwtPlan *plan = signal->plan;
    signal->signal = *input;
    signal->part_count = dtype_get_component_count(input->dtype);
    for (int part = 0; part < signal->part_count; part++) {
        if (!signal->grids[part])
            signal->grids[part] = memory_alloc(cwt_get_grid_offset(plan, plan->grid_count),
                                               get_real_size(plan->precision), err);
        if (!signal->grids[part])
            return false;
    }
    cpu->grid_kernels->measure_signal(signal);
    if (plan->grid_count)
        cpu->grid_kernels->make_grids(signal);
    if (plan->nyquist_row_count)
        cpu->grid_kernels->make_nyquist(signal, &cpu->nyquist_fft, cpu->nyquist_scratch,
                                        cpu->worker_count);
    for (int i = 0; i < cpu->worker_count; i++)
        cpu->workers[i].spectrum_key = -1;
    return true;
}

static void destroy_engine(CwtEngine *engine) {
    CpuEngine *cpu = (CpuEngine *)engine;
    memory_free(cpu->signal.grids[0]);
    memory_free(cpu->signal.grids[1]);
    memory_free(cpu->signal.nyquist);
    memory_free(cpu->nyquist_scratch);
    for (int i = 0; i < CWT_MAX_LEVELS; i++)
        cpu_fft_release(cpu->ffts[i]);
    long_fft_free(&cpu->nyquist_fft);
    memory_free(cpu->workers);
    memory_free(cpu->worker_memory);
    memory_free(cpu);
}

static bool create_workers(CpuEngine *cpu, const CwtPlan *plan, int thread_count, Error *err) {
    int64_t block = 0, filtered = 0;
    for (const CwtLevel *level = plan->levels; level < plan->levels + plan->level_count; level++) {
        block = max64(block, round_up(level->block, 16));
        filtered =
            max64(filtered, level->block * (level->halvings < 0 ? 1 : get_group_size(level)));
    }
    const int64_t size = dtype_get_size(precision_get_complex_dtype(plan->precision));
    filtered = round_up(filtered, 16) + CPU_FILTERED_PADDING;
    const int64_t bytes = (2 * block + filtered + block / 2) * size;
    // Blocks that span a full period are large, so available memory can limit the thread count.
    cpu->worker_count =
        (int)max64(1, min64(thread_count, memory_get_available_bytes() / 4 / bytes));
    cpu->workers = memory_alloc(cpu->worker_count, sizeof *cpu->workers, err);
    cpu->worker_memory = memory_alloc(cpu->worker_count, bytes, err);
    if (!cpu->workers || !cpu->worker_memory)
        return false;
#pragma omp parallel for num_threads(cpu->worker_count)
    for (int i = 0; i < cpu->worker_count; i++) {
        char *memory = cpu->worker_memory + i * bytes;
        cpu->workers[i] = (CpuWorker){.staging = memory,
                                      .spectrum = memory + block * size,
                                      .filtered = memory + 2 * block * size,
                                      .gains = memory + (2 * block + filtered) * size};
        memset(cpu->workers[i].filtered, 0, filtered * size);
    }
    return true;
}

static bool create_ffts(CpuEngine *cpu, const CwtPlan *plan, Error *err) {
    for (int i = 0; i < plan->level_count; i++) {
        cpu->ffts[i] = cpu_fft_plan(&(Shape){1, {plan->levels[i].block}}, plan->precision, err);
        if (!cpu->ffts[i])
            return false;
    }
    if (!plan->nyquist_row_count)
        return true;
    const int64_t grid = (int64_t)1 << plan->nyquist_bits;
    const int size = dtype_get_size(precision_get_complex_dtype(plan->precision));
    cpu->signal.nyquist = memory_alloc(grid, size, err);
    cpu->nyquist_scratch = memory_alloc(grid, size, err);
    return cpu->signal.nyquist && cpu->nyquist_scratch &&
           long_fft_plan(&cpu->nyquist_fft, &(Shape){1, {grid}}, plan->precision, err);
}

CwtEngine *cwt_cpu_create(const CwtPlan *plan, Error *err) {
    return cwt_cpu_create_with_threads(plan, omp_get_max_threads(), err);
}

CwtEngine *cwt_cpu_create_with_threads(const CwtPlan *plan, int thread_count, Error *err) {
    CpuEngine *cpu = memory_alloc(1, sizeof *cpu, err);
    if (!cpu)
        return nullptr;
    *cpu = (CpuEngine){
        .engine = {.load = load_signal,
                   .fill = fill_window,
                   .compute_max_magnitudes = compute_max_magnitudes,
                   .destroy = destroy_engine},
        .grid_kernels = cwt_grid_kernels[simd_get_level()][plan->precision],
        .row_kernels = cwt_row_kernels[simd_get_level()][plan->precision],
        .signal = {.plan = plan},
    };
    if (create_workers(cpu, plan, thread_count, err) && create_ffts(cpu, plan, err))
        return &cpu->engine;
    destroy_engine(&cpu->engine);
    return nullptr;
}
