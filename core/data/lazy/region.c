#include "core/data/lazy/region.h"

#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/progress.h"
#include "core/data/array/gather.h"
#include "core/data/lazy/tiling.h"

bool tile_copy(Tile destination, Tile source_tile, DType dtype, Device device, Error *err) {
    const Box common = box_intersect(&destination.box, &source_tile.box);
    if (shape_get_element_count(&common.shape) == 0)
        return true;
    const Box source = box_make_relative(&common, &source_tile.box);
    const Box target = box_make_relative(&common, &destination.box);
    const ViewCopyJob gathering = {.from = source_tile.data,
                                   .to = destination.data,
                                   .view = view_from_box(&source, &source_tile.box.shape),
                                   .count = shape_get_element_count(&common.shape),
                                   .size = dtype_get_size(dtype)};
    const View target_view = view_from_box(&target, &destination.box.shape);
    return FOR_DEVICE(device, scatter_on_cpu, scatter_on_gpu)(&gathering, &target_view, err);
}

void tile_clip_to_length(Tile *tile, const Shape *array_shape, DType dtype) {
    const int64_t old_bytes = shape_get_last_size(&tile->box.shape) * dtype_get_size(dtype);
    box_clip_to_length(&tile->box, array_shape);
    const int64_t bytes = shape_get_last_size(&tile->box.shape) * dtype_get_size(dtype);
    for (int64_t row = 1; bytes < old_bytes && row < shape_get_row_count(&tile->box.shape); row++)
        memmove((char *)tile->data + row * bytes, (char *)tile->data + row * old_bytes, bytes);
}

// Reads a box, in the producer's shape, that is larger than the producer's granularity allows or is
// not aligned to it.
static bool read_enclosing_blocks(Array *array, const Box *box, void *out, Error *err) {
    Producer *producer = array->producer;
    const int64_t granularity = producer->constraints.granularity;
    Box enclosing = *box;
    for (int axis = box->shape.ndim - 1;
         axis >= 0 && shape_get_stride(&producer->shape, axis) < granularity; axis--) {
        enclosing.first[axis] = 0;
        enclosing.shape.size[axis] = producer->shape.size[axis];
    }
    const int64_t max_count = min64(array_get_chunk_size(array, producer->device),
                                    box_get_run_length(&enclosing, &producer->shape));
    Scratch scratch = {};
    bool ok = true;
    for (int64_t first = 0; ok && first < shape_get_element_count(&enclosing.shape);) {
        Tile part = {.box = box_from_range(&enclosing.shape, first, max_count)};
        for (int axis = 0; axis < box->shape.ndim; axis++)
            part.box.first[axis] += enclosing.first[axis];
        const int64_t count = shape_get_element_count(&part.box.shape);
        part.data = scratch_reserve(&scratch, producer->device,
                                    count * dtype_get_size(producer->dtype), err);
        ok = part.data && producer->read_region(producer, &part.box, part.data, err);
        if (ok)
            ok = tile_copy((Tile){*box, out}, part, producer->dtype, producer->device, err);
        first += count;
    }
    scratch_free(&scratch);
    return ok;
}

// The range that a box covers in the producer's order, if the producer accepts the box.
static bool get_accepted_range(const Producer *producer, const Box *box, int64_t *first,
                               int64_t *count) {
    const Shape *shape = &producer->shape;
    if (producer->is_interleaved) {
        *first = box->first[shape->ndim - 1];
        *count = shape_get_last_size(&box->shape);
        return shape_get_row_count(&box->shape) == shape_get_row_count(shape);
    }
    const int64_t granularity = max64(1, producer->constraints.granularity);
    *first = box_get_element_index(box, shape, 0);
    *count = shape_get_element_count(&box->shape);
    return box_is_consecutive(box, shape) && *first % granularity == 0 && *count % granularity == 0;
}

static bool read_producer_box(Array *array, const Box *box, void *out, Error *err) {
    Producer *producer = array->producer;
    const bool is_ordered = producer->is_sequential && !producer->is_window;
    if (!is_ordered && producer->constraints.granularity <= 1)
        return producer->read_region(producer, box, out, err);
    int64_t first = 0;
    int64_t count = 0;
    const bool is_accepted = get_accepted_range(producer, box, &first, &count);
    if (is_accepted && (!is_ordered || first == producer->position)) {
        producer->position = first + count;
        return producer->read_region(producer, box, out, err);
    }
    if (!is_ordered)
        return read_enclosing_blocks(array, box, out, err);

    // The window is on the host, so a GPU producer's elements return to its device.
    const Device device = producer->device;
    if (!array_add_window(array, 0, err))
        return false;
    Array window = {
        .dtype = producer->dtype, .shape = producer->shape, .producer = array->producer};
    RegionReader reader = {.array = &window, .dtype = window.dtype, .device = device};
    const bool ok = region_read(&reader, box, out, err);
    region_reader_free(&reader);
    return ok;
}

// Converts a box between two shapes that differ only in axes of size 1. False for any others.
static bool translate_box(const Box *box, const Shape *source_shape, const Shape *target_shape,
                          Box *translated) {
    *translated = *box;
    if (shape_equal(source_shape, target_shape))
        return true;
    *translated = (Box){.shape = *target_shape};
    int source = 0;
    for (int axis = 0; axis < target_shape->ndim; axis++) {
        if (target_shape->size[axis] == 1)
            continue;
        while (source < source_shape->ndim && source_shape->size[source] == 1)
            source++;
        if (source == source_shape->ndim || source_shape->size[source] != target_shape->size[axis])
            return false;
        translated->first[axis] = box->first[source];
        translated->shape.size[axis] = box->shape.size[source];
        source++;
    }
    return true;
}

static bool read_reshaped(Array *array, const Box *box, char *out, Error *err) {
    const int64_t run_length = box_get_run_length(box, &array->shape);
    for (int64_t offset = 0; offset < shape_get_element_count(&box->shape);) {
        const Box part = box_from_range(&array->producer->shape,
                                        box_get_element_index(box, &array->shape, offset),
                                        run_length - offset % run_length);
        if (!read_producer_box(array, &part, out + offset * dtype_get_size(array->dtype), err))
            return false;
        offset += shape_get_element_count(&part.shape);
    }
    return true;
}

// Reads in the array's own dtype, on its own device.
static bool read_stored(Array *array, const Box *box, void *out, Error *err) {
    if (!array->producer) {
        const Tile array_tile = {{.shape = array->shape}, (void *)array_get_address(array)};
        return tile_copy((Tile){*box, out}, array_tile, array->dtype, array_get_device(array), err);
    }
    Box translated;
    if (!translate_box(box, &array->shape, &array->producer->shape, &translated))
        return read_reshaped(array, box, out, err);
    if (!read_producer_box(array, &translated, out, err))
        return false;
    if (shape_get_last_size(&array->shape) == UNKNOWN_LENGTH)
        array->shape.size[array->shape.ndim - 1] = shape_get_last_size(&array->producer->shape);
    return true;
}

// The address of a box of a materialized array, if its elements are consecutive; else nullptr.
static const void *find_in_buffer(const Array *array, const Box *box) {
    const char *elements = array_get_address(array);
    if (!elements || shape_get_element_count(&box->shape) == 0 ||
        !box_is_consecutive(box, &array->shape))
        return nullptr;
    return elements + box_get_element_index(box, &array->shape, 0) * dtype_get_size(array->dtype);
}

static const void *get_stored(RegionReader *reader, const Box *box, Error *err) {
    Array *array = reader->array;
    const void *elements = find_in_buffer(array, box);
    if (elements)
        return elements;
    const int64_t bytes =
        multiply_sizes(shape_get_element_count(&box->shape), dtype_get_size(array->dtype));
    void *stored = scratch_reserve(&reader->stored, array_get_device(array), bytes, err);
    return stored && read_stored(array, box, stored, err) ? stored : nullptr;
}

static int64_t count_clipped(Box box, const Shape *array_shape) {
    box_clip_to_length(&box, array_shape);
    return shape_get_element_count(&box.shape);
}

// Only the host converts between dtypes.
static bool read_converted(RegionReader *reader, const Box *box, void *out, Error *err) {
    const Array *array = reader->array;
    const Device device = array_get_device(array);
    const void *elements = get_stored(reader, box, err);
    if (!elements)
        return false;
    const int64_t count = count_clipped(*box, &array->shape);
    const int64_t bytes = count * dtype_get_size(reader->dtype);
    if (array->dtype == reader->dtype && device == DEVICE_CUDA)
        return device_read(device, out, elements, bytes, err);
    if (array->dtype == reader->dtype)
        return device_write(reader->device, out, elements, bytes, err);

    elements = device_download(device, elements, count * dtype_get_size(array->dtype),
                               &reader->downloaded, err);
    if (!elements)
        return false;
    void *converted = out;
    if (reader->device != DEVICE_CPU)
        converted = scratch_reserve(&reader->converted, DEVICE_CPU, bytes, err);
    if (!converted)
        return false;
    dtype_convert(converted, reader->dtype, elements, array->dtype, count);
    return converted == out || device_write(reader->device, out, converted, bytes, err);
}

static bool matches_storage(const RegionReader *reader) {
    return reader->dtype == reader->array->dtype &&
           reader->device == array_get_device(reader->array);
}

bool region_read(RegionReader *reader, const Box *box, void *out, Error *err) {
    Array *array = reader->array;
    if (shape_get_element_count(&box->shape) == 0)
        return true;
    if (array->producer && !progress_check(err))
        return false;
    const bool ok = matches_storage(reader) ? read_stored(array, box, out, err)
                                            : read_converted(reader, box, out, err);
    if (!ok)
        return false;
    const Fusions *fusions = array->producer ? array->producer->fusions : nullptr;
    if (!fusions || !fusions->observe_chunk || reader->device != DEVICE_CPU ||
        reader->dtype != array->dtype || !box_is_consecutive(box, &array->shape))
        return true;
    const Chunk chunk = {out, box_get_element_index(box, &array->shape, 0),
                         shape_get_element_count(&box->shape)};
    return fusions->observe_chunk(array->producer, &chunk, err);
}

bool region_read_2d(RegionReader *reader, const Region2D *region, void *out, Error *err) {
    const int64_t row_bytes = region->column_count * dtype_get_size(reader->dtype);
    for (int64_t row = 0; row < region->row_count;) {
        const Box box = region2d_get_box(region, &reader->array->shape, row);
        if (!region_read(reader, &box, (char *)out + row * row_bytes, err))
            return false;
        row += shape_get_row_count(&box.shape);
    }
    return true;
}

bool region_read_range(RegionReader *reader, int64_t first, int64_t count, void *out, Error *err) {
    for (int64_t offset = 0; offset < count;) {
        const Box box = box_from_range(&reader->array->shape, first + offset, count - offset);
        if (!region_read(reader, &box, (char *)out + offset * dtype_get_size(reader->dtype), err))
            return false;
        offset += shape_get_element_count(&box.shape);
    }
    return true;
}

const void *region_get(RegionReader *reader, const Box *box, Error *err) {
    const void *elements = matches_storage(reader) ? find_in_buffer(reader->array, box) : nullptr;
    if (elements)
        return elements;
    const int64_t bytes =
        multiply_sizes(shape_get_element_count(&box->shape), dtype_get_size(reader->dtype));
    void *result = scratch_reserve(&reader->result, reader->device, bytes, err);
    return result && region_read(reader, box, result, err) ? result : nullptr;
}

const void *region_get_2d(RegionReader *reader, const Region2D *region, int64_t *pitch,
                          Error *err) {
    const int64_t size = dtype_get_size(reader->dtype);
    const char *elements = matches_storage(reader) ? array_get_address(reader->array) : nullptr;
    *pitch = elements ? shape_get_last_size(&reader->array->shape) : region->column_count;
    if (elements)
        return elements + (region->first_row * *pitch + region->first_column) * size;
    void *result = scratch_reserve(&reader->result, reader->device,
                                   region2d_get_element_count(region) * size, err);
    return result && region_read_2d(reader, region, result, err) ? result : nullptr;
}

void region_reader_free(RegionReader *reader) {
    scratch_free(&reader->stored);
    scratch_free(&reader->downloaded);
    scratch_free(&reader->converted);
    scratch_free(&reader->result);
}

bool array_read_region(Array *array, const Box *box, void *out, Error *err) {
    RegionReader reader = {.array = array, .dtype = array->dtype, .device = DEVICE_CPU};
    const bool ok = region_read(&reader, box, out, err);
    region_reader_free(&reader);
    return ok;
}
