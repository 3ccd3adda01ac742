// A window that slides over a lazy array in the order of its producer. Positions are element
// indices in C order or, for a stream, columns.
#include <inttypes.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/lazy/region.h"
#include "core/data/lazy/tiling.h"

typedef struct {
    Producer producer;
    Array input;
    RegionReader reader;
    int64_t history;
    int64_t lane_count; // the rows of a stream; else 1
    int64_t step;       // the maximum positions per read; 0 before the first read
    int64_t capacity;
    int64_t start, end; // the positions that are in the window
    char *elements;     // (lane_count, capacity)
} Window;

static char *get_address(const Window *self, int64_t lane, int64_t position) {
    return self->elements +
           (lane * self->capacity + position - self->start) * dtype_get_size(self->input.dtype);
}

static bool allocate_window(Window *self, Error *err) {
    self->step = self->producer.is_interleaved ? array_get_block_length(&self->input)
                                               : array_get_chunk_size(&self->input, DEVICE_CPU);
    // With capacity for twice the history, sliding copies each element at most once.
    const int64_t max_extra_count =
        memory_get_available_bytes() / 16 / self->lane_count / dtype_get_size(self->input.dtype);
    self->capacity = self->history + max64(self->step, min64(self->history, max_extra_count));
    self->elements = memory_alloc(multiply_sizes(self->lane_count, self->capacity),
                                  dtype_get_size(self->input.dtype), err);
    return self->elements != nullptr;
}

static void slide_window(Window *self) {
    const int64_t start = max64(self->start, self->end - self->history);
    for (int64_t lane = 0; lane < self->lane_count; lane++)
        memmove(get_address(self, lane, self->start), get_address(self, lane, start),
                (self->end - start) * dtype_get_size(self->input.dtype));
    self->start = start;
}

// A stream is read no further than `requested_end`, for low output latency on a pipe.
static bool extend_window(Window *self, int64_t requested_end, Error *err) {
    const Shape *shape = &self->input.shape;
    Box box = self->producer.is_interleaved
                  ? box_from_columns(shape, self->end, min64(self->step, requested_end - self->end))
                  : box_from_range(shape, self->end, self->step);
    if (self->end - self->start + shape_get_element_count(&box.shape) / self->lane_count >
        self->capacity)
        slide_window(self);
    char *destination = get_address(self, 0, self->end);
    const char *block = self->lane_count > 1 ? region_get(&self->reader, &box, err) : destination;
    if (!block || (block == destination && !region_read(&self->reader, &box, destination, err)))
        return false;
    box_clip_to_length(&box, shape);
    const int64_t count = shape_get_element_count(&box.shape) / self->lane_count;
    const int64_t bytes = count * dtype_get_size(self->input.dtype);
    for (int64_t lane = 0; block != destination && lane < self->lane_count; lane++)
        memcpy(get_address(self, lane, self->end), block + lane * bytes, bytes);
    self->end += count;
    return true;
}

static bool read_columns(Window *self, Tile tile, Error *err) {
    const Shape *shape = &self->input.shape;
    const int64_t end = tile.box.first[shape->ndim - 1] + shape_get_last_size(&tile.box.shape);
    for (int64_t position = tile.box.first[shape->ndim - 1]; position < end;) {
        if (position >= self->end && self->end == shape_get_last_size(shape))
            break;
        if (position >= self->end && !extend_window(self, end, err))
            return false;
        const int64_t count = min64(end, self->end) - position;
        const int64_t size = dtype_get_size(self->input.dtype);
        const int64_t length = shape_get_last_size(&tile.box.shape);
        for (int64_t row = 0; count > 0 && row < shape_get_row_count(&tile.box.shape); row++)
            memory_copy((char *)tile.data + ((row + 1) * length - (end - position)) * size,
                        get_address(self, box_get_row(&tile.box, shape, row), position),
                        count * size);
        position += max64(0, count);
    }
    self->producer.shape = *shape;
    tile_clip_to_length(&tile, shape, self->input.dtype);
    return true;
}

static bool read_runs(Window *self, Tile tile, Error *err) {
    const Shape *shape = &self->input.shape;
    const int64_t size = dtype_get_size(self->input.dtype);
    const int64_t run_length = box_get_run_length(&tile.box, shape);
    for (int64_t offset = 0; offset < shape_get_element_count(&tile.box.shape);) {
        const int64_t position = box_get_element_index(&tile.box, shape, offset);
        while (position >= self->end)
            if (!extend_window(self, position, err))
                return false;
        const int64_t count = min64(run_length - offset % run_length, self->end - position);
        memory_copy((char *)tile.data + offset * size, get_address(self, 0, position),
                    count * size);
        offset += count;
    }
    return true;
}

static bool read_region(Producer *producer, const Box *box, void *out, Error *err) {
    Window *self = (Window *)producer;
    const Shape *shape = &self->input.shape;
    const bool is_stream = producer->is_interleaved;
    const int64_t first =
        is_stream ? box->first[shape->ndim - 1] : box_get_element_index(box, shape, 0);
    if (!producer->is_sequential) {
        const bool is_dense = is_stream ? shape_get_row_count(&box->shape) == self->lane_count
                                        : box_is_consecutive(box, shape);
        if (!is_dense)
            return region_read(&self->reader, box, out, err);
        if (first < self->start || first > self->end) {
            self->start = first;
            self->end = first;
        }
    }
    if (first < self->start)
        return fail(err,
                    "the input can be read only once, and position %" PRId64
                    " is needed after %" PRId64 "; convert it to npy first",
                    first, self->end);
    if (!self->elements && !allocate_window(self, err))
        return false;
    return (is_stream ? read_columns : read_runs)(self, (Tile){*box, out}, err);
}

static void destroy_window(Producer *producer) {
    Window *self = (Window *)producer;
    region_reader_free(&self->reader);
    array_free(&self->input);
    memory_free(self->elements);
    memory_free(self);
}

bool array_add_window(Array *array, int64_t history, Error *err) {
    Window *self = memory_alloc(1, sizeof *self, err);
    if (!self)
        return false;
    Producer *inner = array->producer;
    *self = (Window){
        .producer = {.read_region = read_region,
                     .destroy = destroy_window,
                     .is_interleaved = inner->is_interleaved,
                     .is_sequential = inner->is_sequential,
                     .is_window = true,
                     .constraints = inner->constraints,
                     .dtype = inner->dtype,
                     .shape = inner->shape},
        .input = {.dtype = inner->dtype, .shape = inner->shape, .producer = inner},
        .reader = {.array = &self->input, .dtype = inner->dtype, .device = DEVICE_CPU},
        .history = history,
        .lane_count = inner->is_interleaved ? shape_get_row_count(&inner->shape) : 1,
        .start = inner->position,
        .end = inner->position,
    };
    self->producer.constraints.granularity = 0;
    array->producer = &self->producer;
    return true;
}
