// Runs both passes of a separable kernel on one band of rows at a time, so that the intermediate
// result stays in the thread's cache.
#include <omp.h>

#include "core/base/memory.h"
#include "core/base/runtime.h"
#include "core/ops/conv/backend.h"
#include "core/ops/conv/cpu.h"

enum { BAND_BYTES = 192 << 10, MIN_BAND_COUNT = 16 };

static int64_t count_band_rows(const ConvBox *vertical_pass, Precision precision) {
    const int64_t row_bytes = vertical_pass->out[4] * get_real_size(precision);
    return max64(1, BAND_BYTES / row_bytes / DIRECT_ROWS) * DIRECT_ROWS;
}

bool conv_can_fuse_passes(const ConvBox boxes[2], Precision precision) {
    const ConvBox *vertical_pass = &boxes[0], *horizontal_pass = &boxes[1];
    return conv_count_elements(vertical_pass->taps) == vertical_pass->taps[3] &&
           conv_box_is_identity_axis(vertical_pass, 1) &&
           conv_box_is_identity_axis(vertical_pass, 2) &&
           conv_box_is_identity_axis(vertical_pass, 4) &&
           vertical_pass->out[4] == horizontal_pass->in[4] &&
           vertical_pass->out[4] > MAX_TRANSPOSED_WIDTH &&
           conv_box_is_identity_axis(horizontal_pass, 3) &&
           conv_multiply_sizes(horizontal_pass->out, 0, 3) == 1 &&
           vertical_pass->out[3] >= count_band_rows(vertical_pass, precision) &&
           horizontal_pass->out[3] >= MIN_BAND_COUNT * count_band_rows(vertical_pass, precision);
}

bool conv_fused_accepts_pixels(const ConvBox *vertical_pass) {
    return vertical_pass->out[4] >= DIRECT_COLUMNS && vertical_pass->taps[3] > 1 &&
           vertical_pass->taps[3] <= MAX_PIXEL_TAPS;
}

bool conv_run_fused_cpu(const ConvBox boxes[2], const void *weights, const ConvData *data,
                        Error *err) {
    const int64_t size = get_real_size(data->precision), height = boxes[0].out[3];
    const int64_t band_height = count_band_rows(boxes, data->precision),
                  band_count = ceil_div(height, band_height);
    const int64_t task_count = boxes[1].out[3] / height * band_count,
                  bytes = band_height * boxes[0].out[4] * size;
    char *intermediate = memory_alloc(omp_get_max_threads(), bytes, err);
    void *zeros =
        intermediate ? memory_alloc_zeroed(boxes[0].out[4], sizeof(uint16_t), err) : nullptr;
    bool ok = zeros != nullptr;
    Call *call = runtime_get_call();
#pragma omp parallel for schedule(guided) if (ok)
    for (int64_t task = 0; task < (zeros ? task_count : 0); task++) {
        JOIN_CALL(call);
        const int64_t plane = task / band_count, row = task % band_count * band_height;
        ConvBox vertical_pass = boxes[0], horizontal_pass = boxes[1];
        for (int axis = 0; axis < 3; axis++)
            vertical_pass.in[axis] = vertical_pass.out[axis] = 1;
        vertical_pass.out[3] = horizontal_pass.in[3] = horizontal_pass.out[3] =
            min64(band_height, height - row);
        vertical_pass.origin[3] += row;
        ConvData first = *data, second = *data;
        first.in = (const char *)data->in + plane * conv_count_elements(vertical_pass.in) *
                                                (data->pixel_bytes ? data->pixel_bytes : size);
        second.in = first.out = intermediate + omp_get_thread_num() * bytes;
        second.out = (char *)data->out + (plane * height + row) * horizontal_pass.out[4] * size;
        if (data->pixel_bytes)
            conv_get_direct_kernels(data->precision)
                ->run_vertical_pixel_pass(&vertical_pass, weights, &first, zeros);
        Error thread_error;
        if ((!data->pixel_bytes &&
             !conv_run_direct_cpu(&vertical_pass, weights, &first, &thread_error)) ||
            !conv_run_direct_cpu(&horizontal_pass,
                                 (const char *)weights + vertical_pass.taps[3] * size, &second,
                                 &thread_error)) {
#pragma omp critical
            *err = thread_error, ok = false;
        }
    }
    memory_free(intermediate), memory_free(zeros);
    return ok;
}
