// Prefix counts and the per-item steps on the GPU. A mask is 1/32 the size of its data and stays in
// L2, so these kernels are latency-bound; with few items, launch overhead dominates.
#include <cub/block/block_scan.cuh>
#include <utility>

#include "core/ops/detect/cuda.cuh"

extern "C" {
#include "core/ops/detect/steps.h"
}

enum { ITEMS_PER_THREAD = RANK_TILE / THREAD_COUNT, SINGLE_BLOCK_SIZE = 512 };

// A block owns one tile of RANK_TILE items, and a thread ITEMS_PER_THREAD consecutive items. A
// block-wide scan in shared memory gives the entries of the flat array `item_offsets`, which each
// thread stores as one vector. Thread 0 writes the tile's total to `tile_offsets[blockIdx.x]`.
__global__ __launch_bounds__(THREAD_COUNT) void rank_tiles(const __grid_constant__ Workspace work,
                                                           CountKind kind, int64_t item_count) {
    using Scan = cub::BlockScan<int, THREAD_COUNT, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage storage;
    const int64_t first = get_thread_index() * ITEMS_PER_THREAD;
    int counts[ITEMS_PER_THREAD], total;
#pragma unroll
    for (int i = 0; i < ITEMS_PER_THREAD; i++)
        counts[i] = first + i < item_count ? count_in_item(&work, kind, first + i) : 0;
    Scan(storage).ExclusiveSum(counts, counts, total);
    Pack<uint16_t, ITEMS_PER_THREAD> item_offsets;
#pragma unroll
    for (int i = 0; i < ITEMS_PER_THREAD; i++)
        item_offsets.of[i] = (uint16_t)counts[i];
    ((decltype(item_offsets) *)work.ranks[kind].item_offsets)[get_thread_index()] = item_offsets;
    if (threadIdx.x == 0)
        work.ranks[kind].tile_offsets[blockIdx.x] = total;
}

// Converts the flat array `tile_offsets` from counts to exclusive prefix sums in place. A single
// block owns the array, and scans RANK_TILE entries per iteration in shared memory. Thread t owns
// every RANK_TILE-th entry from t. `total` is in pinned host memory.
__global__ __launch_bounds__(RANK_TILE) void scan_tile_counts(int64_t *tile_offsets,
                                                              int64_t tile_count, int64_t *total) {
    using Scan = cub::BlockScan<int, RANK_TILE, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage storage;
    int64_t running_total = 0;
    for (int64_t tile = threadIdx.x; tile < round_up(tile_count, RANK_TILE); tile += RANK_TILE) {
        int count = tile < tile_count ? (int)tile_offsets[tile] : 0, block_total;
        Scan(storage).ExclusiveSum(count, count, block_total);
        if (tile < tile_count)
            tile_offsets[tile] = running_total + count;
        running_total += block_total;
        __syncthreads();
    }
    if (threadIdx.x == 0)
        *total = running_total;
}

// Returns host memory that a kernel can write, which saves a copy, or nullptr on failure.
static int64_t *get_pinned_total(Error *err) {
    static const StateKind kind = {SCOPE_WORKSPACE, sizeof(int64_t *),
                                   [](void *state) { cudaFreeHost(*(int64_t **)state); }};
    int64_t **total = (int64_t **)gpu_get_state(&kind, err);
    if (!total)
        return nullptr;
    if (!*total && !cuda_check(cudaMallocHost(total, sizeof **total), err))
        return nullptr;
    return *total;
}

static bool compute_ranks(const Workspace *work, CountKind kind, int64_t item_count, int64_t *total,
                          Error *err) {
    int64_t *pinned = get_pinned_total(err);
    if (!pinned)
        return false;
    const unsigned tile_count = count_launch_blocks(item_count, RANK_TILE);
    rank_tiles<<<tile_count, THREAD_COUNT>>>(*work, kind, item_count);
    scan_tile_counts<<<1, RANK_TILE>>>(work->ranks[kind].tile_offsets, tile_count, pinned);
    if (!cuda_check_launch(err) || !cuda_check(cudaStreamSynchronize(0), err))
        return false;
    *total = *pinned;
    return true;
}

// Thread i of the grid owns item i, an index into the flat arrays of `work`. Blocks and warps share
// no state.
template <int STEP>
__global__
__launch_bounds__(THREAD_COUNT) void run_single_step(const __grid_constant__ Workspace work,
                                                     int64_t item_count) {
    if (get_thread_index() < item_count)
        run_item_step(&work, (DetectStep)STEP, (int32_t)get_thread_index());
}

// Runs the steps `first` to `last` in one launch, for few items, such as the accidental plateaus of
// smooth data. A single block owns all items, thread i owns item i of the flat arrays of `work`,
// and a barrier separates the steps.
__global__
__launch_bounds__(SINGLE_BLOCK_SIZE) void run_steps_in_block(const __grid_constant__ Workspace work,
                                                             int first, int last, int item_count) {
    for (int step = first; step <= last; step++) {
        if ((int)threadIdx.x < item_count)
            run_item_step(&work, (DetectStep)step, (int32_t)threadIdx.x);
        __syncthreads();
    }
}

template <int... STEPS>
static auto get_step_kernel(int step, std::integer_sequence<int, STEPS...>) {
    void (*const kernels[])(Workspace, int64_t) = {run_single_step<STEPS>...};
    return kernels[step];
}

static bool run_steps(const Workspace *work, DetectStep first, DetectStep last, int64_t item_count,
                      Error *err) {
    if (item_count <= SINGLE_BLOCK_SIZE)
        run_steps_in_block<<<1, SINGLE_BLOCK_SIZE>>>(*work, first, last, (int)item_count);
    for (int step = first; item_count > SINGLE_BLOCK_SIZE && step <= last; step++) {
        const auto kernel =
            get_step_kernel(step, std::make_integer_sequence<int, STEP_WRITE_LABELS + 1>());
        kernel<<<count_launch_blocks(item_count, THREAD_COUNT), THREAD_COUNT>>>(*work, item_count);
    }
    return cuda_check_launch(err);
}

static bool clear_memory(void *memory, int64_t bytes, Error *err) {
    return cuda_check(cudaMemsetAsync(memory, 0, bytes), err);
}

const DetectKernels *detect_get_cuda_kernels(Precision) {
    static const DetectKernels kernels = {detect_compute_magnitudes,
                                          detect_find_extremes,
                                          detect_compute_histogram,
                                          detect_compute_mask,
                                          detect_mask_peaks,
                                          compute_ranks,
                                          run_steps,
                                          detect_compute_region_stats,
                                          clear_memory};
    return &kernels;
}
