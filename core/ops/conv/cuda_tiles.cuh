// The GPU's direct sums divide the output into tiles of 128 columns by 64 rows (32 in double
// precision). A thread block owns a tile, and iterates over the kernel in slices.
#pragma once

#include "core/ops/conv/cuda_staging.cuh"

extern "C" {
#include "core/ops/conv/backend.h"
}

template <typename T>
constexpr int TILE_ROWS = 256 / sizeof(T);

template <typename T>
struct DirectJob {
    ConvBox box;
    const T *in, *weights;
    T *out;
    int slice_height;
    int leading_zero_count; // zero taps before the kernel, which align its slices
    unsigned tile_count, x_tile_count, y_tile_count;
    bool is_folded; // the output is one line, laid out as the rows of its tiles
};

// Calls `visit(input plane, weights)` for each kernel plane that overlaps an input plane.
template <typename T, typename Visit>
__device__ inline void for_each_input_plane(const DirectJob<T> &job, unsigned plane, Visit visit) {
    const ConvBox &box = job.box;
    const unsigned volume = plane / (unsigned)box.out[2];
    const T *weights = job.weights;
    for (int kw = 0; kw < box.taps[1]; kw++)
        for (int kz = 0; kz < box.taps[2]; kz++, weights += box.taps[3] * box.taps[4]) {
            const int64_t w =
                apply_boundary(box, 1, volume % (unsigned)box.out[1] + box.origin[1] + kw);
            const int64_t z =
                apply_boundary(box, 2, plane % (unsigned)box.out[2] + box.origin[2] + kz);
            if ((w | z) >= 0)
                visit(job.in + ((volume / (unsigned)box.out[1] * box.in[1] + w) * box.in[2] + z) *
                                   box.in[3] * box.in[4],
                      weights);
        }
}

template <typename T>
struct OutputTile {
    static constexpr int ROWS = TILE_ROWS<T>;
    const DirectJob<T> &job;
    unsigned plane;
    int64_t x, y;
    int row_count;

    __device__ OutputTile(const DirectJob<T> &job, unsigned index)
        : job(job), plane(index / job.x_tile_count / job.y_tile_count),
          x((int64_t)(index % job.x_tile_count) * TILE_COLUMNS * (job.is_folded ? ROWS : 1)),
          y((int64_t)(index / job.x_tile_count % job.y_tile_count) * (job.is_folded ? 1 : ROWS)),
          row_count((int)min64(ROWS, job.is_folded ? ceil_div(job.box.out[4] - x, TILE_COLUMNS)
                                                   : job.box.out[3] - y)) {}

    // Returns the input region that `height` rows of taps from (`ky`, `kx`) read.
    __device__ TileSource<T> get_source(const T *in, int ky, int kx, int height) const {
        return {in, x + job.box.origin[4] + kx, y + job.box.origin[3] + ky, row_count + height - 1,
                job.is_folded};
    }

    // Stores N adjacent columns in every ROW_STRIDE-th row, starting at `row`.
    template <int ROW_STRIDE, int COUNT, int N>
    __device__ void store_sums(int row, int column, const T (&sums)[COUNT][N]) const {
        const ConvBox &box = job.box;
        const int64_t row_step = job.is_folded ? TILE_COLUMNS : box.out[4];
        T *out = job.out + (plane * box.out[3] + y) * box.out[4] + row * row_step + x + column;
        const int64_t end = x + (job.is_folded ? ROWS : 1) * TILE_COLUMNS;
        if (row_count == ROWS && end <= box.out[4] && (uintptr_t)out % alignof(Pack<T, N>) == 0 &&
            row_step % N == 0) {
#pragma unroll
            for (int r = 0; r < COUNT; r++, out += ROW_STRIDE * row_step) {
                Pack<T, N> pack; // a plain assignment would be compiled as N stores
                memcpy(&pack, sums[r], sizeof pack);
                store_streaming((Pack<T, N> *)out, pack);
            }
            return;
        }
#pragma unroll
        for (int r = 0; r < COUNT; r++, row += ROW_STRIDE, out += ROW_STRIDE * row_step) {
            const int64_t remaining_count =
                row >= row_count
                    ? 0
                    : box.out[4] - x - column - (job.is_folded ? row * TILE_COLUMNS : 0);
#pragma unroll
            for (int c = 0; c < N; c++)
                if (c < remaining_count)
                    out[c] = sums[r][c];
        }
    }
};

// Each function sets the slice sizes of `job`, and launches on the default stream.
template <typename T>
void conv_launch_wide(DirectJob<T> job);
template <typename T>
void conv_launch_narrow(DirectJob<T> job);
void conv_launch_tensor(DirectJob<float> job);
// Returns whether the GPU supports conv_launch_tensor and is faster with it.
bool conv_can_use_tensor_cores();
