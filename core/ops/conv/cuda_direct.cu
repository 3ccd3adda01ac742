// The direct sum on the GPU: divides the output into tiles, and launches the fastest kernel.
#include "core/ops/conv/cuda_tiles.cuh"

extern "C" {
#include "core/ops/conv/costs.h"
}

template <typename T>
static bool launch_direct(const ConvBox *box, const void *weights, const ConvData *data,
                          Error *err) {
    constexpr int ROWS = TILE_ROWS<T>;
    DirectJob<T> job = {};
    job.box = *box;
    job.in = (const T *)data->in, job.weights = (const T *)weights, job.out = (T *)data->out;
    job.is_folded =
        box->taps[3] == 1 && box->out[3] < ROWS && box->out[4] > box->out[3] * TILE_COLUMNS;
    job.x_tile_count = count_launch_blocks(box->out[4], TILE_COLUMNS * (job.is_folded ? ROWS : 1));
    job.y_tile_count = count_launch_blocks(box->out[3], job.is_folded ? 1 : ROWS);
    const int64_t tile_count =
        conv_multiply_sizes(box->out, 0, 3) * job.x_tile_count * job.y_tile_count;
    if (tile_count > INT32_MAX / 4 ||
        max64(conv_count_elements(box->taps), max64(box->in[3], box->in[4])) > INT32_MAX)
        return fail(
            err,
            "too many planes, taps, rows or columns for the GPU's direct method; use --method fft");
    job.tile_count = (unsigned)tile_count;
    const GpuDirect kind = conv_choose_gpu_direct_kind(box, data->precision);
    if (kind == GPU_DIRECT_NARROW)
        conv_launch_narrow(job);
    else if (kind == GPU_DIRECT_WIDE || !conv_can_use_tensor_cores())
        conv_launch_wide(job);
    else if constexpr (std::is_same_v<T, float>)
        conv_launch_tensor(job);
    return cuda_check_launch(err);
}

bool conv_run_direct_cuda(const ConvBox *box, const void *weights, const ConvData *data,
                          Error *err) {
    return data->precision == PRECISION_DOUBLE ? launch_direct<double>(box, weights, data, err)
                                               : launch_direct<float>(box, weights, data, err);
}
