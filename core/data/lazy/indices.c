// Keeps a list of indices along one axis of an array.
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/gather.h"
#include "core/data/lazy/crop.h"
#include "core/data/lazy/executor.h"
#include "core/data/lazy/tiling.h"

// Reads all of the input along the axis, and gathers from it.
typedef struct {
    LocalOperator local;
    int axis;
    Scratch on_device;
    const int64_t *indices; // on the operator's device
    int64_t host_indices[];
} IndexGather;

static bool gather_tile(LocalOperator *local, const Tile *input, const Tile *output, Error *err) {
    const IndexGather *self = (IndexGather *)local;
    const Shape *shape = &output->box.shape;
    ViewCopyJob gathering = {input->data, output->data, view_from_offset(0),
                             shape_get_element_count(shape), dtype_get_size(local->output_dtype)};
    for (int axis = shape->ndim - 1; axis >= 0; axis--) {
        const int64_t stride = shape_get_stride(&input->box.shape, axis);
        const bool ok = axis == self->axis
                            ? view_add_indexed_axis(&gathering.view, self->indices,
                                                    shape->size[axis], stride, err)
                            : view_add_axis(&gathering.view, shape->size[axis], stride, err);
        if (!ok)
            return false;
    }
    return FOR_DEVICE(local->device, gather_on_cpu, gather_on_gpu)(&gathering, err);
}

static void destroy_index_gather(LocalOperator *local) {
    scratch_free(&((IndexGather *)local)->on_device);
}

static bool gather_indices(Array *array, int axis, const int64_t *indices, int64_t count,
                           int64_t origin, Error *err) {
    if (!array_has_random_access(array) && !array_is_stream(array) && !array_load(array, err))
        return false;
    const int64_t bytes = count * (int64_t)sizeof *indices;
    IndexGather *self = local_create((int64_t)sizeof *self + bytes, array, array->dtype,
                                     array_get_device(array), err);
    if (!self)
        return false;
    LocalOperator *local = &self->local;
    local->compute_tile = gather_tile;
    local->destroy = destroy_index_gather;
    local->in_place = IN_PLACE_NEVER;
    local->output_shape.size[axis] = count;
    local->halos[array->shape.ndim - 1 - axis] =
        (Halo){.output_step = count, .input_step = array->shape.size[axis]};
    self->axis = axis;
    for (int64_t i = 0; i < count; i++)
        self->host_indices[i] = indices[i] - origin;
    self->indices = device_upload(local->device, self->host_indices, bytes, &self->on_device, err);
    if (!self->indices) {
        local_destroy(local);
        return false;
    }
    return (array->producer ? executor_attach : executor_run_untiled)(local, array, err);
}

// Reads only the slices of the input that are at the indices.
typedef struct {
    Producer producer;
    Array input;
    RegionReader reader;
    int axis;
    int64_t indices[];
} LazySlices;

static bool read_slices(Producer *producer, const Box *box, void *out, Error *err) {
    LazySlices *self = (LazySlices *)producer;
    const int axis = self->axis;
    Tile slice = {.box = *box};
    slice.box.shape.size[axis] = 1;
    for (int64_t i = 0; i < box->shape.size[axis]; i++) {
        slice.box.first[axis] = box->first[axis] + i;
        Box source = slice.box;
        source.first[axis] = self->indices[slice.box.first[axis]];
        slice.data = (void *)region_get(&self->reader, &source, err);
        if (!slice.data)
            return false;
        if (!tile_copy((Tile){*box, out}, slice, producer->dtype, producer->device, err))
            return false;
    }
    return true;
}

static void destroy_slices(Producer *producer) {
    LazySlices *self = (LazySlices *)producer;
    region_reader_free(&self->reader);
    array_free(&self->input);
    memory_free(self);
}

// Returns whether reading one slice costs no more than its fraction of the array.
static bool has_separate_slices(const Array *array, int axis) {
    enum { MIN_SLICE_SIZE = 4096 };
    const TileConstraints constraints = array_get_constraints(array);
    const int64_t layer_size = max64(constraints.layer_size, constraints.granularity);
    return array->producer && array_has_random_access(array) && !array_is_stream(array) &&
           shape_get_stride(&array->shape, axis) >= max64(layer_size, MIN_SLICE_SIZE);
}

bool array_select_indices(Array *array, int axis, const int64_t *indices, int64_t count,
                          int64_t origin, Error *err) {
    if (!has_separate_slices(array, axis))
        return gather_indices(array, axis, indices, count, origin, err);
    LazySlices *self = memory_alloc(1, (int64_t)(sizeof *self + count * sizeof *indices), err);
    if (!self)
        return false;
    const Producer *inner = array->producer;
    *self = (LazySlices){.producer = {.read_region = read_slices,
                                      .destroy = destroy_slices,
                                      .device = inner->device,
                                      .is_computed = inner->is_computed,
                                      .constraints = inner->constraints},
                         .input = array_move(array),
                         .axis = axis};
    self->reader = (RegionReader){&self->input, array->dtype, .device = inner->device};
    for (int64_t i = 0; i < count; i++)
        self->indices[i] = indices[i] - origin;
    array->shape.size[axis] = count;
    array_set_producer(array, &self->producer);
    return true;
}
