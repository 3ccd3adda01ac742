// Materializes an array, in a dtype and on a device.
#include "core/base/numbers.h"
#include "core/base/progress.h"
#include "core/data/lazy/chunks.h"

static bool read_chunks(RegionReader *reader, char *out, Error *err) {
    const Array *array = reader->array;
    const int64_t total = array_get_element_count(array);
    const int64_t max_count = array_get_chunk_size(array, reader->device);
    ProgressCounter *counter = array->producer ? progress_open(total, "values") : nullptr;
    bool ok = true;
    for (int64_t first = 0; ok && first < total;) {
        const Box box = box_from_range(&array->shape, first, max_count);
        ok = region_read(reader, &box, out + first * dtype_get_size(reader->dtype), err);
        first += shape_get_element_count(&box.shape);
        progress_add(counter, shape_get_element_count(&box.shape));
    }
    progress_close(counter);
    return ok;
}

// Chunks bound the staging memory of a conversion, and the time between two reports of progress.
static bool needs_chunks(const Array *array, DType dtype, Device device) {
    const Producer *producer = array->producer;
    if (!producer)
        return !array->data && dtype != array->dtype;
    if (producer->is_interleaved)
        return false;
    return dtype != array->dtype || device != producer->device ||
           (producer->is_computed && device == DEVICE_CPU);
}

static bool copy_to_new_buffer(Array *array, DType dtype, Device device, Error *err) {
    Array copy = {.dtype = dtype, .shape = array->shape};
    void *out = array_alloc_on(&copy, device, err);
    if (!out)
        return false;
    RegionReader reader = {.array = array, .dtype = dtype, .device = device};
    const bool ok = needs_chunks(array, dtype, device)
                        ? read_chunks(&reader, out, err)
                        : region_read(&reader, &(Box){.shape = array->shape}, out, err);
    region_reader_free(&reader);
    if (ok)
        array_move_elements(array, &copy);
    array_free(&copy);
    return ok;
}

static Tile get_tile(const Array *array) {
    return (Tile){{.shape = array->shape}, array->data};
}

// Reallocates a host array with rows of `capacity`, and keeps the columns that fit.
static bool resize_rows(Array *array, int64_t capacity, Error *err) {
    Array resized = {.dtype = array->dtype,
                     .shape = box_from_columns(&array->shape, 0, capacity).shape};
    if (!array_alloc(&resized, err))
        return false;
    const bool ok = tile_copy(get_tile(&resized), get_tile(array), array->dtype, DEVICE_CPU, err);
    array_move_elements(array, &resized);
    return ok;
}

// Reads a stream to its end, into `loaded`, whose rows may be longer than the stream's.
static bool read_blocks(RegionReader *reader, Array *loaded, ProgressCounter *counter, Error *err) {
    const Shape *shape = &reader->array->shape;
    const int64_t block_length = array_get_block_length(reader->array);
    for (int64_t first = 0;
         shape_get_last_size(shape) == UNKNOWN_LENGTH || first < shape_get_last_size(shape);
         first += block_length) {
        Tile block = {.box = box_from_columns(shape, first, block_length)};
        box_clip_to_length(&block.box, shape);
        block.data = (void *)region_get(reader, &block.box, err);
        if (!block.data)
            return false;
        box_clip_to_length(&block.box, shape);
        const int64_t end = first + shape_get_last_size(&block.box.shape);
        const bool is_full = end > shape_get_last_size(&loaded->shape);
        if (is_full &&
            !resize_rows(loaded, max64(shape_get_last_size(shape), max64(end, 2 * first)), err))
            return false;
        if (!tile_copy(get_tile(loaded), block, loaded->dtype, DEVICE_CPU, err))
            return false;
        progress_add(counter, end - first);
    }
    return true;
}

static bool load_stream_in_blocks(Array *array, Error *err) {
    RegionReader reader = {.array = array, .dtype = array->dtype, .device = DEVICE_CPU};
    Array loaded = {.dtype = array->dtype, .shape = box_from_columns(&array->shape, 0, 0).shape};
    ProgressCounter *counter = progress_open(shape_get_last_size(&array->shape), "samples");
    bool ok = read_blocks(&reader, &loaded, counter, err);
    progress_close(counter);
    region_reader_free(&reader);
    const int64_t length = shape_get_last_size(&array->shape);
    if (ok && length == 0)
        ok = fail(err, "is empty: it holds no samples");
    if (ok && length != shape_get_last_size(&loaded.shape))
        ok = resize_rows(&loaded, length, err);
    if (ok)
        array_move_elements(array, &loaded);
    array_free(&loaded);
    return ok;
}

const void *array_move_to_device(Array *array, DType dtype, Device device, Error *err) {
    const bool is_unknown = array->producer && shape_get_last_size(&array->shape) == UNKNOWN_LENGTH;
    const bool is_converted = array->dtype != dtype || array_get_device(array) != device;
    const bool is_gpu_stream = array_is_stream(array) && array_get_device(array) == DEVICE_CUDA;
    if ((is_unknown || (is_gpu_stream && is_converted)) && !load_stream_in_blocks(array, err))
        return nullptr;
    const bool is_on_target =
        array_get_address(array) && array->dtype == dtype && array_get_device(array) == device;
    if (!is_on_target && !copy_to_new_buffer(array, dtype, device, err))
        return nullptr;
    return array_get_address(array);
}

void *array_make_writable_on(Array *array, DType dtype, Device device, Error *err) {
    if (!array_move_to_device(array, dtype, device, err))
        return nullptr;
    const bool is_writable = array->buffer && buffer_is_writable(array->buffer);
    if (!is_writable && !copy_to_new_buffer(array, dtype, device, err))
        return nullptr;
    return buffer_get_address(array->buffer);
}

bool array_cast(Array *array, DType dtype, Error *err) {
    return array_move_to_device(array, dtype, DEVICE_CPU, err) != nullptr;
}

bool array_load(Array *array, Error *err) {
    return array_cast(array, array->dtype, err);
}

bool array_make_writable(Array *array, Error *err) {
    return array_make_writable_on(array, array->dtype, DEVICE_CPU, err) != nullptr;
}

bool array_resolve_length(Array *array, Error *err) {
    return shape_get_last_size(&array->shape) != UNKNOWN_LENGTH || array_load(array, err);
}
