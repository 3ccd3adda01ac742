#include <omp.h>

#include "core/base/memory.h"
#include "core/ops/detect/cpu_masks.h"
#include "core/ops/detect/region_stats.h"
#include "core/ops/detect/steps.h"

enum { MIN_PARALLEL_ELEMENTS = 1 << 17, MIN_PARALLEL_ITEMS = 1 << 13 };

static bool compute_magnitudes(const void *pairs, int64_t count, Precision precision, void *out,
                               Error *err) {
    (void)err;
    const Complex *in = pairs;
#pragma omp parallel for if (count > MIN_PARALLEL_ELEMENTS)
    for (int64_t i = 0; i < count; i++)
        ((Real *)out)[i] = (Real)compute_magnitude(in[i].re, in[i].im, precision);
    return true;
}

static bool find_extremes(const Field *field, Scratch *scratch, double *min_value,
                          double *max_value, Error *err) {
    (void)scratch, (void)err;
    const Real *data = field->data;
    const int64_t count = count_plane_elements(field);
    Real low = data[0], high = data[0];
    // clang-format off
#pragma omp parallel for simd reduction(min : low) reduction(max : high) \
    if (parallel : count > MIN_PARALLEL_ELEMENTS)
    // clang-format on
    for (int64_t i = 0; i < count; i++) {
        low = data[i] < low ? data[i] : low;
        high = data[i] > high ? data[i] : high;
    }
    *min_value = low;
    *max_value = high;
    return true;
}

static bool compute_histogram(const Field *field, const Bins *bins, Scratch *scratch,
                              int64_t *counts, Error *err) {
    const Real *data = field->data;
    const int64_t count = count_plane_elements(field), bin_count = bins->count;
    // Each partition has private counts, which must be few relative to its elements.
    const int64_t partition_count =
        max64(1, min64(omp_get_max_threads(), count / max64(MIN_PARALLEL_ELEMENTS, 8 * bin_count)));
    int64_t *partial_counts = scratch_reserve(
        scratch, DEVICE_CPU, partition_count * bin_count * sizeof *partial_counts, err);
    if (!partial_counts)
        return false;
    const double scale = bins_per_unit(bins);
    const bool is_integer = bins->is_integer;
#pragma omp parallel for if (partition_count > 1)
    for (int64_t partition = 0; partition < partition_count; partition++) {
        int64_t *local_counts =
            memset(partial_counts + partition * bin_count, 0, bin_count * sizeof *partial_counts);
        const int64_t end = count * (partition + 1) / partition_count;
        for (int64_t i = count * partition / partition_count; i < end; i++)
            local_counts[find_bin(data[i], bins->edges, is_integer, scale)]++;
    }
    memcpy(counts, partial_counts, bin_count * sizeof *counts);
    for (int64_t partition = 1; partition < partition_count; partition++)
        for (int64_t bin = 0; bin < bin_count; bin++)
            counts[bin] += partial_counts[partition * bin_count + bin];
    return true;
}

static bool compute_ranks(const Workspace *work, CountKind kind, int64_t item_count, int64_t *total,
                          Error *err) {
    (void)err;
    const Ranks ranks = work->ranks[kind];
    const int64_t tile_count = ceil_div(item_count, RANK_TILE);
#pragma omp parallel for if (item_count > MIN_PARALLEL_ELEMENTS)
    for (int64_t tile = 0; tile < tile_count; tile++) {
        int count = 0;
        for (int64_t item = tile * RANK_TILE; item < min64(item_count, (tile + 1) * RANK_TILE);
             item++) {
            ranks.item_offsets[item] = (uint16_t)count;
            count += count_in_item(work, kind, item);
        }
        ranks.tile_offsets[tile] = count;
    }
    *total = 0;
    for (int64_t tile = 0; tile < tile_count; tile++) {
        const int64_t count = ranks.tile_offsets[tile];
        ranks.tile_offsets[tile] = *total;
        *total += count;
    }
    return true;
}

static bool run_steps(const Workspace *work, DetectStep first, DetectStep last, int64_t item_count,
                      Error *err) {
    (void)err;
#pragma omp parallel if (item_count > MIN_PARALLEL_ITEMS)
    {
        const Workspace local_work = *work; // a copy that no store can alias
        for (DetectStep step = first; step <= last; step++) {
#pragma omp for
            for (int64_t item = 0; item < item_count; item++)
                run_item_step(&local_work, step, (int32_t)item);
        }
    }
    return true;
}

// A thread owns a range of regions, and adds their segments in raster order, so the sums do not
// depend on the thread count.
static bool compute_stats(const Workspace *work, int64_t segment_count, int64_t region_count,
                          Scratch *scratch, Error *err) {
    (void)scratch, (void)err;
    enum { PREFETCH_DISTANCE = 12 }; // in segments, each likely on a different cache line
#pragma omp parallel if (segment_count > MIN_PARALLEL_ITEMS)
    {
        const Field field = work->field;
        const int64_t first = region_count * omp_get_thread_num() / omp_get_num_threads(),
                      end = region_count * (omp_get_thread_num() + 1) / omp_get_num_threads();
        for (int64_t i = first; i < segment_count && first < end; i++) {
            const int32_t region = work->region_indices[i];
            if (region < first || region >= end)
                continue;
            const Segment prefetched =
                work->segments[min64(i + PREFETCH_DISTANCE, segment_count - 1)];
            __builtin_prefetch((const Real *)field.data +
                               get_word_position(&field, prefetched.word).index + prefetched.first);
            const RegionStats part = compute_segment_stats(&field, work->segments[i]);
            if (work->parents[i] == i)
                work->region_stats[region] = part;
            else
                region_stats_add(&work->region_stats[region], &part);
        }
    }
    return true;
}

static bool clear_memory(void *memory, int64_t bytes, Error *err) {
    (void)err;
    enum { CHUNK_BYTES = 1 << 20 };
#pragma omp parallel for if (bytes > CHUNK_BYTES)
    for (int64_t offset = 0; offset < bytes; offset += CHUNK_BYTES)
        memset((char *)memory + offset, 0, min64(CHUNK_BYTES, bytes - offset));
    return true;
}

const DetectKernels SIMD_VARIANT(detect_kernels) = {
    compute_magnitudes, find_extremes, compute_histogram, mask_elements, mask_peaks,
    compute_ranks,      run_steps,     compute_stats,     clear_memory};
