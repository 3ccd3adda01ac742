// Sums over regions, without atomics. A stable sort makes each region's segments contiguous. A warp
// then reduces each run of one region among its 32 items. Its first and last runs may continue in
// other warps, so they become the items of the next round, which is 16 times smaller.
#include <cub/device/device_radix_sort.cuh>

#include "core/ops/detect/cuda.cuh"

extern "C" {
#include "core/ops/detect/region_stats.h"
}

struct Items {
    int32_t *regions; // ascending
    // nullptr in the first round, whose items are segments. An entry with area 0 is empty.
    RegionStats *region_stats;
    int64_t count;
};

// Thread i of the grid owns element i of the flat array `out`, and sets it to i.
__global__ void fill_indices(int32_t *out, int64_t count) {
    if (get_thread_index() < count)
        out[get_thread_index()] = (int32_t)get_thread_index();
}

// A thread owns one item of the flat arrays of `in`, which are sorted by region. A warp reduces its
// 32 items by shuffles; the warps of a block are independent. The first lane of each run writes the
// sum to `work.region_stats` or, for a run at either end of warp w when another round follows, to
// entry 2w or 2w + 1 of `out`.
__global__
__launch_bounds__(THREAD_COUNT) void reduce_region_runs(const __grid_constant__ Workspace work,
                                                        const int32_t *order, Items in, Items out) {
    const int64_t item = get_thread_index(), warp = item / WARP;
    const int lane = threadIdx.x % WARP;
    if (item - lane >= in.count)
        return;
    const int32_t region = in.regions[min64(item, in.count - 1)];
    RegionStats stats = {};
    if (item < in.count)
        stats = in.region_stats ? in.region_stats[item]
                                : compute_segment_stats(&work.field, work.segments[order[item]]);
    const unsigned run_mask = __match_any_sync(FULL_WARP, region);
    for (int distance = 1; distance < WARP; distance *= 2) {
        const bool is_in_run = run_mask >> lane >> distance & 1;
        if (!__any_sync(FULL_WARP, is_in_run))
            break;
        const RegionStats other = shuffle_from_lane(stats, lane + distance);
        if (is_in_run && other.area && stats.area)
            region_stats_add(&stats, &other);
        else if (is_in_run && other.area)
            stats = other;
    }
    if (lane != __ffs(run_mask) - 1)
        return;
    const bool is_first = lane == 0, is_last = run_mask >> (WARP - 1);
    if (!out.count || (!is_first && !is_last)) {
        *(Pack<RegionStats, 1> *)&work.region_stats[region] = {stats};
        return;
    }
    if (is_first)
        out.regions[2 * warp] = region, out.region_stats[2 * warp] = stats;
    if (is_last)
        out.regions[2 * warp + 1] = region,
                               out.region_stats[2 * warp + 1] = is_first ? RegionStats{} : stats;
}

static int64_t count_carried_items(int64_t count) {
    return count > WARP ? 2 * ceil_div(count, WARP) : 0;
}

bool detect_compute_region_stats(const Workspace *work, int64_t segment_count, int64_t region_count,
                                 Scratch *scratch, Error *err) {
    int key_bits = 1;
    while (region_count > (int64_t)1 << key_bits)
        key_bits++;
    size_t sort_bytes = 0;
    const auto sort_pairs = [&](void *memory, int32_t *sorted, const int32_t *indices,
                                int32_t *order) {
        return cuda_check(cub::DeviceRadixSort::SortPairs(
                              memory, sort_bytes, (uint32_t *)work->region_indices,
                              (uint32_t *)sorted, indices, order, (int)segment_count, 0, key_bits),
                          err);
    };
    if (!sort_pairs(nullptr, nullptr, nullptr, nullptr))
        return false;
    // Successive rounds alternate between the two halves of the buffer.
    const int64_t half_size = round_up(count_carried_items(segment_count), WARP),
                  capacity = round_up(segment_count, WARP);
    const int64_t buffer_bytes =
        2 * half_size * sizeof(RegionStats) + (2 * half_size + 3 * capacity) * sizeof(int32_t);
    RegionStats *region_stats =
        (RegionStats *)scratch_reserve(scratch, DEVICE_CUDA, buffer_bytes + sort_bytes, err);
    if (!region_stats)
        return false;
    int32_t *keys = (int32_t *)(region_stats + 2 * half_size), *sorted = keys + 2 * half_size,
            *indices = sorted + capacity, *order = indices + capacity;
    fill_indices<<<count_launch_blocks(segment_count, THREAD_COUNT), THREAD_COUNT>>>(indices,
                                                                                     segment_count);
    if (!sort_pairs(order + capacity, sorted, indices, order))
        return false;
    Items in = {sorted, nullptr, segment_count};
    for (int64_t half_offset = 0; in.count; half_offset = half_size - half_offset) {
        const Items out = {keys + half_offset, region_stats + half_offset,
                           count_carried_items(in.count)};
        reduce_region_runs<<<count_launch_blocks(in.count, THREAD_COUNT), THREAD_COUNT>>>(
            *work, order, in, out);
        in = out;
    }
    return cuda_check_launch(err);
}
