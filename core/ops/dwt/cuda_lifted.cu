// All levels of a lifted 2-D transform in one cooperative launch. A stage is one level or two fused
// levels, divided into strips and segments for the warps. The grid synchronizes between stages.
#include <cooperative_groups.h>

#include "core/ops/dwt/cuda_strip.cuh"

enum {
    THREAD_COUNT = 128,
    MAX_STAGES = 16,     // Limited by the size of the kernel arguments.
    MIN_FUSED_SIZE = 32, // In rows and columns; a smaller level would be mirrored more than once.
};

template <typename T>
struct StageList {
    int count;
    LiftingStage<T> items[MAX_STAGES];
};

template <typename T>
__device__ inline WarpStrip get_strip(const LiftingStage<T> &stage, int64_t task) {
    const int64_t row = task / stage.strip_count;
    WarpStrip strip;
    strip.plane = row / stage.segment_count;
    strip.left = (int)(task - row * stage.strip_count) * STRIP_COLUMNS - HALO_COLUMNS;
    strip.x = strip.left + threadIdx.x % WARP * THREAD_COLUMNS;
    strip.is_interior = stage.width % THREAD_COLUMNS == 0 && strip.left >= 0 &&
                        strip.left + WARP * THREAD_COLUMNS <= stage.width;
    strip.first = (int)(row - strip.plane * stage.segment_count) * stage.segment_iterations;
    strip.end = min(strip.first + stage.segment_iterations, stage.iteration_count);
    return strip;
}

// A warp owns one segment of a strip at a time, and a thread owns THREAD_COLUMNS adjacent columns
// of it (see cuda_strip.cuh). Two blocks per multiprocessor leave each thread enough registers for
// both levels and the next iteration's loads.
// Layout: the image and the bands are row-major (planes, height, width). Only the inverse uses
// shared memory, one Staging buffer per warp. Bound by device memory.
template <typename T, bool INVERSE>
__global__ void __launch_bounds__(THREAD_COUNT, 2)
    lift_planes(const __grid_constant__ StageList<T> stages) {
    __shared__ Staging<T> staging[INVERSE ? THREAD_COUNT / WARP : 1];
    const int block_warp = __shfl_sync(FULL_WARP, threadIdx.x / WARP, 0),
              warp_count = gridDim.x * (THREAD_COUNT / WARP);
    for (int index = 0; index < stages.count; index++) {
        if (index)
            cooperative_groups::this_grid().sync();
        const LiftingStage<T> &stage = stages.items[index];
        // The tasks of a small stage are distributed round-robin over the blocks, to use all
        // multiprocessors.
        const int warp = 2 * stage.task_count < warp_count
                             ? block_warp * gridDim.x + blockIdx.x
                             : blockIdx.x * (THREAD_COUNT / WARP) + block_warp;
        for (int64_t task = warp; task < stage.task_count; task += warp_count) {
            const WarpStrip strip = get_strip(stage, task);
            if constexpr (INVERSE)
                strip.is_interior ? join_strip<true>(stage, strip, staging[block_warp])
                                  : join_strip<false>(stage, strip, staging[block_warp]);
            else
                dispatch_image_type<T>(stage.image, stage.image_dtype, [&](auto *image) {
                    strip.is_interior ? split_strip<true>(stage, strip, image)
                                      : split_strip<false>(stage, strip, image);
                });
        }
    }
}

// Uses the longest segments that still give every warp one, so that few rows are read twice.
template <typename T>
static LiftingStage<T> make_stage(const DwtPass *fine, const DwtPass *coarse, int warp_count) {
    LiftingStage<T> stage = {};
    stage.image = fine->image;
    stage.image_dtype = fine->image_dtype;
    stage.has_coarse_level = coarse != nullptr;
    for (int code = 0; code < 4; code++) {
        stage.bands[0][code] = (T *)fine->bands[code];
        stage.bands[1][code] = coarse ? (T *)coarse->bands[code] : nullptr;
    }
    stage.height = (int)fine->height;
    stage.width = (int)fine->width;
    stage.strip_count = (int)ceil_div(fine->width, STRIP_COLUMNS);
    stage.iteration_count = (int)ceil_div(fine->height + CDF97_STEPS, ITERATION_ROWS);
    const int64_t column_count = fine->plane_count * stage.strip_count;
    stage.segment_iterations =
        (int)ceil_div(stage.iteration_count, max64(1, warp_count / column_count));
    stage.segment_count = (int)ceil_div(stage.iteration_count, stage.segment_iterations);
    stage.task_count = column_count * stage.segment_count;
    return stage;
}

template <typename T>
static bool launch_pass(const DwtPass *passes, int count, bool inverse, Error *err) {
    const auto kernel = inverse ? lift_planes<T, true> : lift_planes<T, false>;
    // The occupancy query takes microseconds while the GPU is idle, so its results are cached.
    static const StateKind occupancy_state = {SCOPE_WORKSPACE, 2 * sizeof(int), nullptr};
    int *resident_counts = (int *)gpu_get_state(&occupancy_state, err);
    if (!resident_counts)
        return false;
    int &resident_count = resident_counts[inverse];
    if (!resident_count && !cuda_check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
                                           &resident_count, kernel, THREAD_COUNT, 0),
                                       err))
        return false;
    const int block_count = resident_count * gpu_get_multiprocessor_count(),
              warp_count = THREAD_COUNT / WARP;

    // Levels are fused in pairs starting from the finest, in both directions.
    LiftingStage<T> all_stages[3 * DWT_MAX_LEVELS];
    int stage_count = 0;
    const auto get_pass_from_finest = [=](int i) { return &passes[inverse ? count - 1 - i : i]; };
    for (int i = 0; i < count; i++) {
        const DwtPass *fine = get_pass_from_finest(i);
        const bool is_fused = i + 1 < count &&
                              get_pass_from_finest(i + 1)->image == fine->bands[0] &&
                              min64(fine->height, fine->width) >= MIN_FUSED_SIZE;
        all_stages[stage_count++] = make_stage<T>(
            fine, is_fused ? get_pass_from_finest(++i) : nullptr, block_count * warp_count);
    }
    for (int done = 0; done < stage_count;) {
        StageList<T> stages = {};
        int64_t task_count = 0;
        for (; stages.count < MAX_STAGES && done < stage_count; done++) {
            stages.items[stages.count] = all_stages[inverse ? stage_count - 1 - done : done];
            task_count = max64(task_count, stages.items[stages.count++].task_count);
        }
        void *arguments[] = {&stages};
        if (!cuda_check(cudaLaunchCooperativeKernel(
                            (const void *)kernel,
                            (unsigned)min64(block_count, ceil_div(task_count, warp_count)),
                            THREAD_COUNT, arguments, 0, 0),
                        err))
            return false;
    }
    return true;
}

bool dwt_launch_lifted(const DwtPlan *plan, const DwtPass *passes, int count, Error *err) {
    return dispatch_dtype(plan->dtype, [&](auto type) {
        return launch_pass<decltype(type)>(passes, count, plan->rule.inverse, err);
    });
}
