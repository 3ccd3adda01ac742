// An N-dimensional array in C order. It is either materialized, in a buffer on one device, or lazy,
// with a producer.
#pragma once

#include "core/data/array/buffer.h"
#include "core/data/axes/axes.h"
#include "core/data/lazy/producer.h"

enum { MAX_NAME = 128 };

typedef struct {
    char name[MAX_NAME];
    DType dtype;
    Shape shape;
    Axes axes;                    // one per dimension, if the array is in a dataset
    bool has_missing_values;      // some elements are NaN, which marks missing values
    bool may_have_missing_values; // a stage may have changed that: see missing_count_values
    // The elements, if they are on the host: in `buffer`, or borrowed if that is nullptr. Call
    // array_make_writable before modifying those of an input.
    void *data;
    Buffer *buffer;     // one reference
    Producer *producer; // owned
} Array;

int64_t array_get_element_count(const Array *array);
int64_t array_get_byte_count(const Array *array);
// Returns the device that holds or produces the elements.
Device array_get_device(const Array *array);
// Returns the address of the elements on that device; nullptr unless the array is materialized.
const void *array_get_address(const Array *array);
// Whether the array is lazy, and is produced in order of time, all channels together.
bool array_is_stream(const Array *array);
// Removes an axis of size 1. If it is a labelled channel axis, its label moves to the values.
void array_drop_axis(Array *array, int axis_index);

// These five overwrite `data`, `buffer` and `producer` without releasing them. The dtype and shape
// must be set.
// Takes ownership of the reference.
void array_set_buffer(Array *array, Buffer *buffer);
// Takes ownership of the producer.
void array_set_producer(Array *array, Producer *producer);
// Allocates uninitialised elements. Returns their address, or nullptr on failure.
[[nodiscard]] void *array_alloc_on(Array *array, Device device, Error *err);
[[nodiscard]] bool array_alloc(Array *array, Error *err);
// Allocates `count` zeros on the host, whatever the shape.
[[nodiscard]] bool array_alloc_zeroed(Array *array, int64_t count, Error *err);

// Releases the elements; the name, dtype, shape and axes stay.
void array_free(Array *array);
// Returns a copy of the metadata of `array`, with no elements.
Array array_get_layout(const Array *array);
// Returns the array with its elements, and leaves `array` with none.
Array array_move(Array *array);
// Releases the elements of `destination`, and moves those of `source` there, with their dtype and
// shape.
void array_move_elements(Array *destination, Array *source);

// Materialization: array_load.c. None of these copies elements that are already as requested.

// Converts the elements to `dtype`, in a buffer on `device`. Returns their address, or nullptr on
// failure.
[[nodiscard]] const void *array_move_to_device(Array *array, DType dtype, Device device,
                                               Error *err);
// The same, but copies elements that are shared or foreign, so that the caller may modify them.
[[nodiscard]] void *array_make_writable_on(Array *array, DType dtype, Device device, Error *err);
// array_move_to_device and array_make_writable_on for the host. array_load keeps the dtype.
[[nodiscard]] bool array_cast(Array *array, DType dtype, Error *err);
[[nodiscard]] bool array_load(Array *array, Error *err);
[[nodiscard]] bool array_make_writable(Array *array, Error *err);
// Loads a stream whose length is unknown. Leaves any other array as it is.
[[nodiscard]] bool array_resolve_length(Array *array, Error *err);

typedef bool ChunkSink(void *state, const Chunk *chunk, Error *err);

// Passes every element to `sink`, in C order and on the host. Unless the elements are there
// already, the sink runs on another thread while the next chunk is read.
[[nodiscard]] bool array_stream(Array *array, ChunkSink *sink, void *state, Error *err);
