#include "core/ops/align/shifter.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/data/array/broadcast.h"
#include "core/data/lazy/strips.h"
#include "core/data/lazy/tiling.h"

typedef struct {
    StripProducer maker;
    Frames frames;
    Shift *shifts;
    ShiftJob job;
    int64_t crop_origin[FRAME_AXES];
    Scratch tables[2]; // [0] on the host, [1] on the device
} FrameShifter;

// The window is the exponential of a semicircle, which is close to Kaiser's.
static void compute_sinc_weights(double position, int taps, int64_t *origin, double *weights) {
    const int leading_tap_count = (taps - 1) / 2;
    const double integer_part = floor(position), fraction = position - integer_part,
                 steepness = taps == SIGNAL_TAPS ? 11 : 5.5;
    double sum = 0;
    *origin = (int64_t)integer_part - leading_tap_count;
    for (int k = 0; k < taps; k++) {
        const double distance = k - leading_tap_count - fraction,
                     window_position = 2 * distance / taps;
        sum += weights[k] =
            fraction == 0
                ? k == leading_tap_count
                : (k % 2 ? -1 : 1) *
                      exp(steepness * sqrt(fmax(0, 1 - window_position * window_position))) /
                      distance;
    }
    for (int k = 0; k < taps; k++)
        weights[k] /= sum;
}

static bool make_strip(StripProducer *maker, const Strip *strip, Error *err) {
    FrameShifter *self = (FrameShifter *)maker;
    const Context *context = &self->frames.context;
    const int64_t bytes = strip->plane_count * (int64_t)sizeof(Interpolation);
    ShiftJob job = self->job;
    job.planes = strip->plane_count, job.out[0] = strip->column_count, job.dst = strip->out;
    Interpolation *table = scratch_reserve(&self->tables[0], DEVICE_CPU, bytes, err);
    if (!table)
        return false;
#pragma omp parallel for if (job.planes > 64)
    for (int64_t i = 0; i < job.planes; i++) {
        const Shift *shift = &self->shifts[frames_get_frame_index(&self->frames, strip->plane + i)];
        table[i] = (Interpolation){};
        for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++)
            compute_sinc_weights(shift->lag[reverse_index], job.taps[reverse_index],
                                 &table[i].origin[reverse_index], table[i].weights[reverse_index]),
                table[i].origin[reverse_index] +=
                self->crop_origin[reverse_index] + (reverse_index ? 0 : strip->first_column);
    }
    return (job.interpolations =
                device_upload(context->device, table, bytes, &self->tables[1], err)) &&
           (job.src = frames_read_planes(&self->frames, strip->plane, strip->plane_count, err)) &&
           FOR_DEVICE(context->device, align_get_cpu_kernels,
                      align_get_cuda_kernels)(context->precision)
               ->shift_planes(&job, err);
}

static void destroy_shifter(StripProducer *maker) {
    FrameShifter *self = (FrameShifter *)maker;
    frames_release(&self->frames), array_free(&self->frames.array);
    scratch_free(&self->tables[0]), scratch_free(&self->tables[1]);
    memory_free(self->shifts), memory_free(self);
}

bool shifter_attach(Frames *frames, Shift *shifts, int dims, const int64_t *crop_origin, Array *out,
                    Error *err) {
    out->dtype = precision_get_real_dtype(frames->context.precision);
    array_set_buffer(out, nullptr);
    FrameShifter *self = memory_alloc(1, sizeof *self, err);
    if (!self) {
        frames_release(frames), array_free(&frames->array), memory_free(shifts);
        return false;
    }
    *self = (FrameShifter){
        {.compute_strip = make_strip, .destroy = destroy_shifter, .requires_full_planes = true},
        *frames,
        .shifts = shifts};
    for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++) {
        self->job.in[reverse_index] = frames->size[reverse_index],
        self->crop_origin[reverse_index] = crop_origin[reverse_index];
        self->job.out[reverse_index] =
            reverse_index < dims ? shape_get_size_from_end(&out->shape, reverse_index) : 1;
        self->job.taps[reverse_index] = reverse_index >= dims ? 1
                                        : dims == 1           ? SIGNAL_TAPS
                                                              : IMAGE_TAPS;
    }
    strips_attach(&self->maker, out, self->job.out[1] * self->job.out[2], frames->context.device);
    const int64_t plane_count =
        array_get_tile_bytes(out) / dtype_get_size(out->dtype) / frame_count_elements(frames->size);
    self->maker.max_column_count = max64(1, plane_count) * self->job.out[0];
    return true;
}
