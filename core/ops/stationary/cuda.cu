// CUDA kernels of the stationary transform. One kernel filters both axes of an image, so each band
// is accessed once. Bound by device memory.
#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/ops/stationary/kernels.h"
}

enum { THREAD_COUNT = 128, RUN_LENGTH = 32, PREFETCH_DISTANCE = 4, MAX_FUSED_TAPS = 20 };

template <typename T, int TAP_COUNT>
struct Filters {
    T taps[2][TAP_COUNT];
};

template <typename T, int TAP_COUNT>
static Filters<T, TAP_COUNT> convert_filters(const TrousPass *pass) {
    Filters<T, TAP_COUNT> filters = {};
    for (int t = 0; t < pass->tap_count; t++)
        filters.taps[0][t] = (T)pass->filters[0][t], filters.taps[1][t] = (T)pass->filters[1][t];
    return filters;
}

// Filters one axis. A thread owns one element, and a block THREAD_COUNT consecutive elements. The
// image and the bands are row-major (planes, height, width); there is no shared memory.
template <typename T>
static __global__ void filter_one_axis(const __grid_constant__ TrousPass pass,
                                       const __grid_constant__ Filters<T, DWT_MAX_TAPS> filters) {
    const int64_t offset = (int64_t)blockIdx.x * THREAD_COUNT + threadIdx.x;
    if (offset >= pass.plane_count * pass.height * pass.width)
        return;
    const int64_t stride = pass.filters_y ? pass.width : 1,
                  length = pass.filters_y ? pass.height : pass.width;
    const int64_t axis_index = (pass.filters_y ? offset / stride : offset) % length;
    const Boundary boundary = pass.filters_y ? pass.boundary_y : pass.boundary_x;
    const T *low = (const T *)(pass.is_join ? pass.bands[0] : pass.image) + offset -
                   axis_index * stride,
            *high = (const T *)(pass.is_join ? pass.bands[1] : pass.image) + offset -
                    axis_index * stride;
    T sums[2] = {};
#pragma unroll 4
    for (int t = 0; t < pass.tap_count; t++) {
        const int64_t from =
            boundary_map_index(boundary, axis_index + (pass.origin + t) * pass.spacing, length) *
            stride;
        const T value = __ldg(low + from);
        sums[0] += filters.taps[0][t] * value;
        sums[1] += filters.taps[1][t] * (pass.is_join ? __ldg(high + from) : value);
    }
    if (pass.is_join)
        ((T *)pass.image)[offset] = sums[0] + sums[1];
    for (int half = 0; half < 2; half++)
        if (!pass.is_join && pass.bands[half])
            ((T *)pass.bands[half])[offset] = sums[half];
}

// Filters both axes. A block owns THREAD_COUNT adjacent columns of RUN_LENGTH rows with a stride of
// `pass.spacing`, and a thread owns one column. It filters each row in x, and adds the result to a
// sliding window of row sums in registers.
// Layout: the image and the bands are row-major (planes, height, width). Shared memory holds only
// the offsets of the input rows.
template <typename T, int TAP_COUNT, bool IS_JOIN>
static __global__ void __launch_bounds__(THREAD_COUNT)
    filter_both_axes(const __grid_constant__ TrousPass pass,
                     const __grid_constant__ Filters<T, TAP_COUNT> filters, unsigned chunk_count,
                     unsigned chain_count, unsigned run_count) {
    constexpr int MAX_STEPS = RUN_LENGTH + TAP_COUNT - 1, OUTPUT_COUNT = IS_JOIN ? 1 : 4;
    __shared__ int64_t rows[MAX_STEPS];
    const unsigned task = blockIdx.x / chunk_count,
                   x = blockIdx.x % chunk_count * THREAD_COUNT + threadIdx.x;
    const int64_t top = task % chain_count +
                        task / chain_count % run_count * RUN_LENGTH * pass.spacing,
                  plane = task / chain_count / run_count * pass.height;
    if (threadIdx.x < MAX_STEPS)
        rows[threadIdx.x] =
            (plane + boundary_map_index(pass.boundary_y,
                                        top + (pass.origin + (int)threadIdx.x) * pass.spacing,
                                        pass.height)) *
            pass.width;
    __syncthreads();
    if (x >= pass.width || top >= pass.height)
        return;
    unsigned columns[TAP_COUNT];
#pragma unroll
    for (int t = 0; t < TAP_COUNT; t++)
        columns[t] = (unsigned)boundary_map_index(pass.boundary_x,
                                                  x + (pass.origin + t) * pass.spacing, pass.width);
    const int step_count =
        (int)min64(RUN_LENGTH, ceil_div(pass.height - top, pass.spacing)) + TAP_COUNT - 1;
    int64_t offset = (plane + top) * pass.width + x;
    T sums[OUTPUT_COUNT][TAP_COUNT + 1] = {};
#pragma unroll 4
    for (int step = 0; step < step_count; step++) {
#pragma unroll
        for (int code = 0; code < (IS_JOIN ? 4 : 1) && step + PREFETCH_DISTANCE < step_count;
             code++)
            prefetch_to_l1((const T *)(IS_JOIN ? pass.bands[code] : pass.image) +
                           rows[step + PREFETCH_DISTANCE] + columns[TAP_COUNT / 2]);
        T x_sums[2] = {}; // Low and high: in x for a split, and in y for a join.
#pragma unroll
        for (int t = 0; t < TAP_COUNT; t++)
#pragma unroll
            for (int code = 0; code < (IS_JOIN ? 4 : 2); code++)
                x_sums[IS_JOIN ? code / 2 : code] +=
                    filters.taps[code % 2][t] *
                    __ldg((const T *)(IS_JOIN ? pass.bands[code] : pass.image) + rows[step] +
                          columns[t]);
#pragma unroll
        for (int code = 0; code < OUTPUT_COUNT; code++) {
#pragma unroll
            for (int k = 0; k < TAP_COUNT; k++) {
                sums[code][k] = sums[code][k + 1] +
                                filters.taps[code / 2][TAP_COUNT - 1 - k] * x_sums[code % 2];
                if (IS_JOIN)
                    sums[code][k] += filters.taps[1][TAP_COUNT - 1 - k] * x_sums[1];
            }
            T *out = (T *)(IS_JOIN ? pass.image : pass.bands[code]);
            if (out && step >= TAP_COUNT - 1)
                out[offset] = sums[code][0];
        }
        offset += step >= TAP_COUNT - 1 ? pass.spacing * pass.width : 0;
    }
}

template <typename T, int TAP_COUNT>
static void launch_both_axes(const TrousPass *pass) {
    const unsigned chunk_count = count_launch_blocks(pass->width, THREAD_COUNT),
                   chain_count = (unsigned)min64(pass->spacing, pass->height),
                   run_count = count_launch_blocks(ceil_div(pass->height, chain_count), RUN_LENGTH);
    const auto kernel = pass->is_join ? filter_both_axes<T, TAP_COUNT, true>
                                      : filter_both_axes<T, TAP_COUNT, false>;
    kernel<<<chunk_count * chain_count * run_count *(unsigned)pass->plane_count, THREAD_COUNT>>>(
        *pass, convert_filters<T, TAP_COUNT>(pass), chunk_count, chain_count, run_count);
}

template <typename T>
static bool run_pass(const TrousPass *pass, Scratch *, Error *err) {
    if (pass->filters_y && pass->filters_x)
        (pass->tap_count <= 4    ? launch_both_axes<T, 4>
         : pass->tap_count <= 8  ? launch_both_axes<T, 8>
         : pass->tap_count <= 12 ? launch_both_axes<T, 12>
                                 : launch_both_axes<T, MAX_FUSED_TAPS>)(pass);
    else
        filter_one_axis<<<count_launch_blocks(pass->plane_count * pass->height * pass->width,
                                              THREAD_COUNT),
                          THREAD_COUNT>>>(*pass, convert_filters<T, DWT_MAX_TAPS>(pass));
    return cuda_check_launch(err);
}

const TrousKernels *trous_get_cuda_kernels(Precision precision) {
    static const TrousKernels kernels[] = {{run_pass<float>, MAX_FUSED_TAPS},
                                           {run_pass<double>, MAX_FUSED_TAPS}};
    return &kernels[precision];
}
