// Window extraction and frame deformation on the GPU.
#pragma once

#include "core/ops/xcorr/cuda.cuh"

// A block owns one square of `window_batch`. A warp owns every TASK_WARPS-th row, and a lane every
// WARP-th column. `frame` is row-major (height, width), and `out` is (count, side, side).
template <typename T>
__global__ void copy_windows(FlowGrid grid, WindowBatch window_batch, const T *__restrict__ frame,
                             T *out) {
    const T *src = frame + get_window_row_start(&grid, &window_batch, blockIdx.x, 0);
    out += blockIdx.x * window_batch.side * window_batch.side;
    for (int x = get_lane_index(); x < window_batch.side; x += WARP)
#pragma unroll 8
        for (int row = threadIdx.x / WARP; row < window_batch.side; row += TASK_WARPS)
            out[row * window_batch.side + x] = src[row * grid.width + x];
}

template <typename T>
static bool extract_windows(const FlowGrid *grid, const WindowBatch *window_batch,
                            const void *frame, void *out, Error *err) {
    copy_windows<<<(unsigned)window_batch->count, TASK_THREADS>>>(*grid, *window_batch,
                                                                  (const T *)frame, (T *)out);
    return cuda_check_launch(err);
}

// A thread owns one output pixel, and a block TASK_THREADS consecutive pixels. `frame` and `out`
// are row-major (height, width), and `field` is (rows, columns, 2).
template <typename T>
__global__ void deform_pixels(FlowGrid grid, const double *field, const T *frame, T *out) {
    const int64_t pixel = (int64_t)blockIdx.x * TASK_THREADS + threadIdx.x;
    const int64_t y = pixel / grid.width, x = pixel % grid.width;
    if (y >= grid.height)
        return;
    const InterpolationSpan y_span = find_interpolation_span(&grid, grid.row_count, y),
                            x_span = find_interpolation_span(&grid, grid.column_count, x);
    out[pixel] =
        interpolate_frame(&grid, frame, y + interpolate_field(&grid, field, y_span, x_span),
                          x + interpolate_field(&grid, field + 1, y_span, x_span));
}

template <typename T>
static bool deform_frame(const FlowGrid *grid, const double *field, const void *frame, void *out,
                         Error *err) {
    deform_pixels<<<count_launch_blocks(grid->height * grid->width, TASK_THREADS), TASK_THREADS>>>(
        *grid, field, (const T *)frame, (T *)out);
    return cuda_check_launch(err);
}
