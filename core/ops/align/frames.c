#include "core/ops/align/frames.h"

#include <stddef.h>

#include "core/data/array/broadcast.h"
#include "core/data/array/reals.h"
#include "core/data/array/view.h"
#include "core/data/lazy/region.h"

Frames frames_from_array(const Array *array, int dims, bool sums_colors, const Context *context) {
    Frames self = {*array, *context, .color_count = 1, .color_stride = 1};
    for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++)
        self.size[reverse_index] =
            reverse_index < dims ? shape_get_size_from_end(&array->shape, reverse_index) : 1;
    const int channel = axes_find(&array->axes, ROLE_CHANNEL);
    if (sums_colors && channel >= 0 && channel < array->shape.ndim - dims) {
        self.color_count = array->shape.size[channel];
        self.color_stride =
            shape_get_stride(&array->shape, channel) / frame_count_elements(self.size);
    }
    self.count =
        array_get_element_count(array) / frame_count_elements(self.size) / self.color_count;
    return self;
}

int64_t frames_get_frame_index(const Frames *self, int64_t plane) {
    return plane / self->color_stride / self->color_count * self->color_stride +
           plane % self->color_stride;
}

static int64_t get_plane_bytes(const Frames *self, DType dtype) {
    return frame_count_elements(self->size) * dtype_get_size(dtype);
}

static const void *read_planes_to_device(Frames *self, Device device, int64_t first, int64_t count,
                                         Error *err) {
    RegionReader *reader = &self->readers[device];
    reader->array = &self->array;
    reader->dtype = precision_get_real_dtype(self->context.precision);
    reader->device = device;
    const int64_t width = shape_get_last_size(&self->array.shape);
    const int64_t row_count = frame_count_elements(self->size) / width;
    const Region2D region = {first * row_count, count * row_count, 0, width};
    return region_get_2d(reader, &region, &(int64_t){0}, err);
}

const void *frames_read_planes(Frames *self, int64_t first, int64_t count, Error *err) {
    return read_planes_to_device(self, self->context.device, first, count, err);
}

const void *frames_read(Frames *self, int64_t first, int64_t count, Error *err) {
    if (self->color_count == 1)
        return frames_read_planes(self, first, count, err);
    const Precision precision = self->context.precision;
    const int64_t frame_size = frame_count_elements(self->size), stride = self->color_stride;
    void *sums =
        scratch_reserve(&self->sums, DEVICE_CPU,
                        count * get_plane_bytes(self, precision_get_real_dtype(precision)), err);
    for (int64_t i = 0; sums && i < count * self->color_count; i++) {
        const int64_t frame = first + i / self->color_count, color = i % self->color_count,
                      start = (frame - first) * frame_size;
        const void *plane = read_planes_to_device(
            self, DEVICE_CPU,
            (frame / stride * self->color_count + color) * stride + frame % stride, 1, err);
        if (!plane)
            return nullptr;
        for (int64_t k = 0; k < frame_size; k++)
            real_set(sums, precision, start + k,
                     (color ? real_get(sums, precision, start + k) : 0) +
                         real_get(plane, precision, k));
    }
    const int64_t bytes = count * get_plane_bytes(self, precision_get_real_dtype(precision));
    return sums ? device_upload(self->context.device, sums, bytes, &self->uploaded, err) : nullptr;
}

void frames_release(Frames *self) {
    region_reader_free(&self->readers[DEVICE_CPU]);
    region_reader_free(&self->readers[DEVICE_CUDA]);
    scratch_free(&self->sums);
    scratch_free(&self->uploaded);
}
