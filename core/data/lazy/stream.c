#include "core/data/lazy/stream.h"

#include <omp.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/progress.h"
#include "core/data/lazy/region.h"

// A block stays in the cache, yet takes many times longer than starting a thread.
enum { BLOCK_SAMPLES = 1 << 17 };

// Reads up to `*count` columns of `tile`, from the stream's position. Sets `*count` to the number
// that it read.
static bool read_block(Stream *self, Tile tile, int64_t *count, Error *err) {
    const Shape *shape = &self->producer.shape;
    const DType dtype = self->producer.dtype;
    const int64_t row_count = shape_get_row_count(shape);
    if (shape_get_row_count(&tile.box.shape) == row_count) {
        const int64_t offset = self->position - tile.box.first[shape->ndim - 1];
        return self->read(self, (char *)tile.data + offset * dtype_get_size(dtype),
                          shape_get_last_size(&tile.box.shape), *count, count, err);
    }
    const int64_t length = min64(*count, max64(1, BLOCK_SAMPLES / row_count));
    const Tile block = {
        box_from_columns(shape, self->position, length),
        scratch_reserve(&self->block, DEVICE_CPU, row_count * length * dtype_get_size(dtype), err)};
    if (!block.data || !self->read(self, block.data, length, length, count, err))
        return false;
    return tile_copy(tile, block, dtype, DEVICE_CPU, err);
}

static bool read_blocks(Stream *self, Tile tile, ProgressCounter *counter, Error *err) {
    Shape *shape = &self->producer.shape;
    const int64_t end = self->position + shape_get_last_size(&tile.box.shape);
    while (self->position < end) {
        int64_t count = min64(2 * (int64_t)BLOCK_SAMPLES, end - self->position);
        if (!read_block(self, tile, &count, err))
            return false;
        if (count == 0 && shape_get_last_size(shape) != UNKNOWN_LENGTH)
            return fail(err, "is truncated");
        if (count == 0) {
            shape->size[shape->ndim - 1] = self->position;
            tile_clip_to_length(&tile, shape, self->producer.dtype);
            break;
        }
        self->position += count;
        progress_add(counter, count);
    }
    return true;
}

static bool read_region(Producer *producer, const Box *box, void *out, Error *err) {
    Stream *self = (Stream *)producer;
    const int64_t first = box->first[box->shape.ndim - 1];
    if (first != self->position && !self->seek(self, first, err))
        return false;
    self->position = first;
    const bool is_entire_array = shape_equal(&box->shape, &producer->shape);
    if (is_entire_array)
        memory_prefault(out,
                        shape_get_element_count(&box->shape) * dtype_get_size(producer->dtype));
    ProgressCounter *counter =
        is_entire_array ? progress_open(shape_get_last_size(&box->shape), "samples") : nullptr;
    const bool ok = read_blocks(self, (Tile){*box, out}, counter, err);
    progress_close(counter);
    return ok;
}

static void destroy_stream(Producer *producer) {
    Stream *self = (Stream *)producer;
    scratch_free(&self->block);
    self->destroy(self);
}

bool stream_attach(Stream *stream, Array *array) {
    enum { MAX_BLOCK_FACTOR = 8 };
    if (!array) {
        stream->destroy(stream);
        return false;
    }
    const bool has_length = shape_get_last_size(&array->shape) != UNKNOWN_LENGTH;
    // A file's blocks give every thread work. A pipe's blocks are short, for low output latency.
    const int64_t block_factor =
        has_length ? max64(1, min64(MAX_BLOCK_FACTOR, omp_get_max_threads() / 2)) : 1;
    stream->producer = (Producer){
        .read_region = read_region,
        .destroy = destroy_stream,
        .is_interleaved = true,
        .is_sequential = !stream->seek || !has_length,
        .constraints.preferred_bytes =
            block_factor * BLOCK_SAMPLES * dtype_get_size(dtype_to_float(array->dtype)),
    };
    array_set_producer(array, &stream->producer);
    return true;
}
