#include "core/data/lazy/crop.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/gather.h"
#include "core/data/lazy/region.h"
#include "core/data/lazy/tiling.h"

bool array_crop(const Array *array, const Crop *crop, Array *cropped, Error *err) {
    Array source = *array;
    Box box = {.shape = array->shape};
    *cropped = *array;
    for (int reverse_index = 0, axis = box.shape.ndim - 1; reverse_index < crop->dims && axis >= 0;
         reverse_index++, axis--) {
        box.first[axis] = crop->first[reverse_index],
        box.shape.size[axis] = crop->count[reverse_index];
        if (reverse_index < cropped->axes.ndim)
            axis_resample(&cropped->axes.items[cropped->axes.ndim - 1 - reverse_index],
                          (double)crop->first[reverse_index], 1);
    }
    cropped->shape = box.shape;
    const View view = view_from_box(&box, &array->shape);
    return array_gather(&source, &view, cropped, err);
}

typedef struct {
    Producer producer;
    Array input;
    RegionReader reader;
    Box box;
} LazyBox;

// Reads the rest of a compressed file after the last region, since its checksum is at the end.
static bool finish_input(LazyBox *self, const Box *box, Error *err) {
    const Producer *producer = &self->producer;
    if (!producer->is_sequential || producer->is_interleaved ||
        box_get_element_index(box, &producer->shape, shape_get_element_count(&box->shape) - 1) + 1 <
            shape_get_element_count(&producer->shape))
        return true;
    const Box last =
        box_from_range(&self->input.shape, array_get_element_count(&self->input) - 1, 1);
    return region_get(&self->reader, &last, err) != nullptr;
}

static bool read_box_region(Producer *producer, const Box *box, void *out, Error *err) {
    LazyBox *self = (LazyBox *)producer;
    const int last = box->shape.ndim - 1;
    Box source = *box;
    box_clip_to_length(&source, &self->box.shape);
    const bool is_at_end =
        source.first[last] + source.shape.size[last] == self->box.shape.size[last];
    for (int axis = 0; axis <= last; axis++)
        source.first[axis] += self->box.first[axis];
    if (!region_read(&self->reader, &source, out, err))
        return false;
    Box remaining = self->box;
    box_clip_to_length(&remaining, &self->input.shape);
    if (is_at_end || shape_get_last_size(&self->input.shape) != UNKNOWN_LENGTH)
        producer->shape = remaining.shape;
    return finish_input(self, box, err);
}

static void destroy_lazy_box(Producer *producer) {
    LazyBox *self = (LazyBox *)producer;
    region_reader_free(&self->reader);
    array_free(&self->input);
    memory_free(self);
}

// Returns how many elements of one input layer are inside `box`.
static int64_t crop_layer(int64_t layer_size, const Shape *array_shape, const Box *box) {
    const Box layer = box_from_range(array_shape, 0, layer_size);
    const Box common = box_intersect(&layer, &(Box){.shape = box->shape});
    return shape_get_element_count(&common.shape);
}

bool array_select_box(Array *array, const Box *box, Error *err) {
    if (shape_equal(&box->shape, &array->shape))
        return true;
    if (!array->producer) {
        const View view = view_from_box(box, &array->shape);
        return array_rearrange(array, &view, box->shape, err);
    }
    if (!array_has_random_access(array) && !array_add_window(array, 0, err))
        return false;
    LazyBox *self = memory_alloc(1, sizeof *self, err);
    if (!self)
        return false;
    const Producer *inner = array->producer;
    *self = (LazyBox){.input = array_move(array), .box = *box};
    Producer *producer = &self->producer;
    *producer = (Producer){.read_region = read_box_region,
                           .destroy = destroy_lazy_box,
                           .device = inner->device,
                           .is_interleaved = inner->is_interleaved,
                           .is_sequential = inner->is_sequential,
                           .is_computed = inner->is_computed,
                           .constraints = inner->constraints};
    self->reader = (RegionReader){&self->input, array->dtype, .device = producer->device};
    TileConstraints *constraints = &producer->constraints;
    const int64_t layer_size = max64(constraints->layer_size, constraints->granularity);
    if (layer_size > 0 && !producer->is_interleaved)
        constraints->layer_size = crop_layer(layer_size, &array->shape, box);
    constraints->granularity = 0;
    const bool is_unknown = shape_get_last_size(&array->shape) == UNKNOWN_LENGTH;
    array->shape = is_unknown ? box_from_columns(&box->shape, 0, UNKNOWN_LENGTH).shape : box->shape;
    array_set_producer(array, producer);
    return true;
}
