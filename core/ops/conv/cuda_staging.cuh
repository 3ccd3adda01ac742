// Stages a tile of a convolution's input, extended by the boundary, in shared memory.
#pragma once

#include "core/cuda/staging.cuh"

extern "C" {
#include "core/ops/conv/box.h"
}

enum { WARP_COUNT = 8, THREAD_COLUMNS = 4, TILE_COLUMNS = WARP * THREAD_COLUMNS };

// The input region that one kernel slice of a tile reads.
template <typename T>
struct TileSource {
    const T *plane;
    int64_t x, y;
    int row_count;
    bool is_folded; // the rows are consecutive parts of line y
};

enum { STAGE_ZERO = -1, STAGE_SKIP = -2 };

// Copies `line[column]` to `dst` in shared memory, unless `column` is STAGE_ZERO or STAGE_SKIP.
// From compute capability 8.0, the copy is asynchronous and has no branch.
template <typename T>
__device__ inline void stage_element(T *dst, const T *line, int column) {
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "{ .reg .pred p; .reg .u64 from; setp.ge.s32 p, %2, 0; mad.wide.s32 from, %2, %3, %1;"
        "  @p cp.async.ca.shared.global [%0], [from], %3; }" ::"r"(
            (unsigned)__cvta_generic_to_shared(dst)),
        "l"(line), "r"(column), "n"(sizeof(T)));
#else
    if (column >= 0)
        *dst = line[column];
#endif
    if (column == STAGE_ZERO)
        *dst = 0;
}

static __device__ __noinline__ int64_t map_outside_index(Boundary boundary, int64_t index,
                                                         int64_t length) {
    return boundary_map_index(boundary, index, length);
}

__device__ inline int64_t apply_boundary(const ConvBox &box, int axis, int64_t index) {
    if ((uint64_t)index < (uint64_t)box.in[axis])
        return index;
    return box.boundary == BOUNDARY_ZERO ? -1
                                         : map_outside_index(box.boundary, index, box.in[axis]);
}

// A warp stages every WARP_COUNT-th row. Its lanes precompute the row addresses and their columns.
template <int WIDTH, int PITCH, typename T>
__device__ inline void stage_elements(const ConvBox &box, const TileSource<T> &source,
                                      bool is_inside, T *tile) {
    constexpr int COLUMNS = TILE_COLUMNS + WIDTH - 1, LOAD_COUNT = (COLUMNS + WARP - 1) / WARP;
    const int lane = threadIdx.x % WARP, warp = __shfl_sync(FULL_WARP, threadIdx.x / WARP, 0);
    const int row_step = source.is_folded ? TILE_COLUMNS : 0, lane_row = warp + WARP_COUNT * lane;
    const int64_t y = lane_row < source.row_count
                          ? apply_boundary(box, 3, source.y + (source.is_folded ? 0 : lane_row))
                          : -1;
    const T *lane_line =
        y < 0 ? nullptr
              : source.plane + y * box.in[4] + (is_inside ? source.x + lane_row * row_step : 0);
    const int count = (source.row_count - warp + WARP_COUNT - 1) / WARP_COUNT;
    tile += warp * PITCH + lane;
    for (int n = 0; n < count;) {
        int columns[LOAD_COUNT];
#pragma unroll
        for (int i = 0; i < LOAD_COUNT; i++) {
            columns[i] = lane + i * WARP;
            if (i == LOAD_COUNT - 1 && columns[i] >= COLUMNS)
                columns[i] = STAGE_SKIP;
            else if (!is_inside)
                columns[i] = (int)apply_boundary(
                    box, 4, source.x + (warp + WARP_COUNT * n) * row_step + columns[i]);
        }
        // At an edge, each row of a folded tile maps to different columns.
#pragma unroll 1
        for (const int end = source.is_folded && !is_inside ? n + 1 : count; n < end;
             n++, tile += WARP_COUNT * PITCH) {
            const T *line = (const T *)__shfl_sync(FULL_WARP, (uintptr_t)lane_line, n);
            if (line) {
#pragma unroll
                for (int i = 0; i < LOAD_COUNT; i++)
                    stage_element(tile + i * WARP, line, columns[i]);
            } else {
#pragma unroll
                for (int i = 0; i < LOAD_COUNT; i++)
                    if (columns[i] != STAGE_SKIP)
                        tile[i * WARP] = 0;
            }
        }
    }
}

template <typename T>
__device__ inline void stage_vector(T *dst, const T *src, bool is_in_bounds) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                     (unsigned)__cvta_generic_to_shared(dst)),
                 "l"(src), "r"(is_in_bounds ? 16 : 0));
#else
    *(uint4 *)dst = is_in_bounds ? *(const uint4 *)src : uint4{};
#endif
}

// Each aligned vector must be entirely inside its line, or zero. A warp stages the complete cache
// lines of a row, and the remaining vectors are staged separately; otherwise L2 would get twice the
// requests.
template <int PITCH, typename T>
__device__ inline void stage_vectors(const ConvBox &box, const TileSource<T> &source, T *tile) {
    constexpr unsigned VECTOR_SIZE = 16 / sizeof(T),
                       HALO_VECTORS = (PITCH - TILE_COLUMNS) / VECTOR_SIZE;
    const unsigned width = (unsigned)box.in[4], height = (unsigned)box.in[3];
    const unsigned x_step = source.is_folded ? TILE_COLUMNS : 0, y_step = !source.is_folded;
    const auto stage_at = [&](unsigned row, unsigned column) {
        const unsigned x = (unsigned)source.x + row * x_step + column,
                       y = (unsigned)source.y + row * y_step;
        const bool is_in_bounds = x < width && y < height;
        stage_vector(tile + row * PITCH + column,
                     source.plane + (is_in_bounds ? (uint64_t)y * width + x : 0), is_in_bounds);
    };
    const unsigned cache_line_offset = -(unsigned)source.x % (8 * VECTOR_SIZE),
                   start = cache_line_offset <= HALO_VECTORS * VECTOR_SIZE ? cache_line_offset : 0;
#pragma unroll 3
    for (unsigned row = threadIdx.x / WARP; row < source.row_count; row += WARP_COUNT)
#pragma unroll
        for (unsigned column = 0; column < TILE_COLUMNS; column += WARP * VECTOR_SIZE)
            stage_at(row, start + column + threadIdx.x % WARP * VECTOR_SIZE);
    if constexpr (HALO_VECTORS > 0)
        for (unsigned i = threadIdx.x; i < source.row_count * HALO_VECTORS;
             i += WARP_COUNT * WARP) {
            const unsigned column = i % HALO_VECTORS * VECTOR_SIZE;
            stage_at(i / HALO_VECTORS, column < start ? column : column + TILE_COLUMNS);
        }
}

// Stages the rows of `source`, each TILE_COLUMNS + WIDTH - 1 wide, with a stride of PITCH. The
// input's height and width must be below 2^31.
template <int WIDTH, int PITCH, typename T>
__device__ inline void stage_tile(const ConvBox &box, const TileSource<T> &source, T *tile) {
    const int64_t last_x =
        source.x + (source.is_folded ? source.row_count : 1) * TILE_COLUMNS + WIDTH - 2;
    const int64_t last_y = source.y + (source.is_folded ? 0 : source.row_count - 1);
    const bool is_inside = source.x >= 0 && last_x < box.in[4];
    const bool is_aligned =
        ((uintptr_t)source.plane | (source.x | box.in[4]) * sizeof(T)) % 16 == 0;
    if (is_aligned &&
        (box.boundary == BOUNDARY_ZERO || (is_inside && source.y >= 0 && last_y < box.in[3])))
        stage_vectors<PITCH>(box, source, tile);
    else
        stage_elements<WIDTH, PITCH>(box, source, is_inside, tile);
}
