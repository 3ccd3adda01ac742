#include "core/data/lazy/strips.h"

#include <stddef.h>

#include "core/base/numbers.h"

static bool compute_region(Producer *producer, const Region2D *region, void *out, Error *err) {
    StripProducer *self = (StripProducer *)producer;
    const int64_t size = dtype_get_size(producer->dtype),
                  end = region->first_row + region->row_count;
    const int64_t max_width =
        self->requires_full_planes ? region->column_count : max64(1, self->max_column_count);
    for (int64_t row = region->first_row; row < end;) {
        Strip strip = {row / self->row_count, 1, row % self->row_count,
                       .pitch = region->column_count};
        strip.row_count = min64(end - row, self->row_count - strip.first_row);
        if (strip.row_count == self->row_count &&
            region->column_count == shape_get_last_size(&producer->shape))
            strip.plane_count = max64(1, min64((end - row) / self->row_count,
                                               self->max_column_count / region->column_count));
        for (int64_t offset = 0; offset < region->column_count; offset += max_width) {
            strip.first_column = region->first_column + offset;
            strip.column_count = min64(max_width, region->column_count - offset);
            strip.out =
                (char *)out + ((row - region->first_row) * region->column_count + offset) * size;
            if (!self->compute_strip(self, &strip, err))
                return false;
        }
        row += strip.plane_count * strip.row_count;
    }
    return true;
}

static bool read_region(Producer *producer, const Box *box, void *out, Error *err) {
    for (int64_t offset = 0; offset < shape_get_element_count(&box->shape);) {
        const Region2D region = box_get_region2d(box, &producer->shape, offset);
        if (!compute_region(producer, &region,
                            (char *)out + offset * dtype_get_size(producer->dtype), err))
            return false;
        offset += region2d_get_element_count(&region);
    }
    return true;
}

static void destroy_strip_producer(Producer *producer) {
    StripProducer *self = (StripProducer *)producer;
    self->destroy(self);
}

void strips_attach(StripProducer *self, Array *array, int64_t row_count, Device device) {
    const int64_t plane_size = row_count * shape_get_last_size(&array->shape);
    self->producer = (Producer){
        .read_region = read_region,
        .destroy = destroy_strip_producer,
        .device = device,
        .is_computed = true,
        .constraints = {.granularity = self->requires_full_planes ? plane_size : 0,
                        .layer_size = row_count > 1 ? plane_size : 0,
                        .preferred_bytes = device == DEVICE_CUDA ? GPU_TILE_BYTES : CPU_TILE_BYTES},
    };
    self->row_count = row_count;
    array_set_producer(array, &self->producer);
}
