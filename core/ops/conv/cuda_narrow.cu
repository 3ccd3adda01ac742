// The direct sum on the GPU, for rows so short that a tile would be mostly empty.
#include "core/ops/conv/cuda_tiles.cuh"

enum {
    THREAD_COUNT = 256,
    THREAD_ROWS = 8,
    SLICE_ROWS = 8,
    READ_ROWS = THREAD_ROWS + SLICE_ROWS - 1
};

// `y` and `x` are the input coordinates of the first tap of the first sum.
template <typename T>
__device__ inline void add_slice(const ConvBox &box, const T *plane, int64_t y, int64_t x,
                                 const T *weights, int height, T (&sums)[THREAD_ROWS]) {
    const int width = (int)box.in[4], tap_count = (int)box.taps[4];
    int rows[READ_ROWS];
#pragma unroll
    for (int j = 0; j < READ_ROWS; j++)
        rows[j] = j < THREAD_ROWS + height - 1 ? (int)apply_boundary(box, 3, y + j) : -1;
    for (int kx = 0; kx < tap_count; kx++) {
        const int64_t column = apply_boundary(box, 4, x + kx);
        if (column < 0)
            continue;
        T inputs[READ_ROWS];
#pragma unroll
        for (int j = 0; j < READ_ROWS; j++)
            inputs[j] = rows[j] < 0 ? 0 : __ldg(get_pitched_row(plane + column, rows[j], width));
#pragma unroll
        for (int k = 0; k < SLICE_ROWS; k++) {
            const T weight = k < height ? __ldg(weights + k * tap_count + kx) : 0;
#pragma unroll
            for (int r = 0; r < THREAD_ROWS; r++)
                sums[r] += inputs[r + k] * weight;
        }
    }
}

// A group is THREAD_ROWS full output rows of one plane. `job.y_tile_count` is the number of groups
// per plane, and a block owns `job.x_tile_count` consecutive groups. A thread owns one column of
// one group, and adjacent threads own adjacent columns. The row-major input is read directly from
// global memory, SLICE_ROWS rows of taps at a time. L1 bandwidth is the limit.
template <typename T>
__global__ void __launch_bounds__(THREAD_COUNT)
    convolve_narrow(const __grid_constant__ DirectJob<T> job) {
    const ConvBox &box = job.box;
    const unsigned width = (unsigned)box.out[4], x = threadIdx.x % width,
                   group = blockIdx.x * job.x_tile_count + threadIdx.x / width;
    if (threadIdx.x / width >= job.x_tile_count || group >= job.tile_count)
        return;
    const unsigned plane = group / job.y_tile_count;
    const int64_t y = (int64_t)(group % job.y_tile_count) * THREAD_ROWS;
    T sums[THREAD_ROWS] = {};
    for_each_input_plane(job, plane, [&](const T *in, const T *weights) {
        for (int ky = 0; ky < box.taps[3]; ky += SLICE_ROWS)
            add_slice(box, in, y + box.origin[3] + ky, x + box.origin[4],
                      weights + ky * box.taps[4], min(SLICE_ROWS, (int)box.taps[3] - ky), sums);
    });
    T *out = job.out + (plane * box.out[3] + y) * width + x;
#pragma unroll
    for (int r = 0; r < THREAD_ROWS; r++)
        if (y + r < box.out[3])
            out[r * width] = sums[r];
}

template <typename T>
void conv_launch_narrow(DirectJob<T> job) {
    job.x_tile_count = THREAD_COUNT / (unsigned)job.box.out[4];
    job.y_tile_count = count_launch_blocks(job.box.out[3], THREAD_ROWS);
    job.tile_count = (unsigned)conv_multiply_sizes(job.box.out, 0, 3) * job.y_tile_count;
    convolve_narrow<<<count_launch_blocks(job.tile_count, job.x_tile_count), THREAD_COUNT>>>(job);
}

template void conv_launch_narrow(DirectJob<float>);
template void conv_launch_narrow(DirectJob<double>);
