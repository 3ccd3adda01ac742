#include "core/data/array/array.h"

#include <jansson.h>
#include <string.h>

#include "core/base/memory.h"

int64_t array_get_element_count(const Array *array) {
    return shape_get_element_count(&array->shape);
}

int64_t array_get_byte_count(const Array *array) {
    return multiply_sizes(array_get_element_count(array), dtype_get_size(array->dtype));
}

Device array_get_device(const Array *array) {
    if (array->producer)
        return array->producer->device;
    return array->buffer ? buffer_get_device(array->buffer) : DEVICE_CPU;
}

const void *array_get_address(const Array *array) {
    return array->buffer && !array->data ? buffer_get_address(array->buffer) : array->data;
}

bool array_is_stream(const Array *array) {
    return array->producer && array->producer->is_interleaved;
}

void array_drop_axis(Array *array, int axis_index) {
    const Axis *axis = &array->axes.items[axis_index];
    if (axis->role == ROLE_CHANNEL && json_array_size(axis->labels) == 1)
        array->axes.values.labels = axis->labels;
    for (int i = axis_index + 1; i < array->shape.ndim; i++)
        array->shape.size[i - 1] = array->shape.size[i];
    array->shape.size[--array->shape.ndim] = 0;
    axes_remove(&array->axes, axis_index);
}

void array_set_buffer(Array *array, Buffer *buffer) {
    const bool is_on_host = buffer && buffer_get_device(buffer) == DEVICE_CPU;
    array->data = is_on_host ? buffer_get_address(buffer) : nullptr;
    array->buffer = buffer;
    array->producer = nullptr;
}

void array_set_producer(Array *array, Producer *producer) {
    array_set_buffer(array, nullptr);
    array->producer = producer;
    producer->dtype = array->dtype;
    producer->shape = array->shape;
}

void *array_alloc_on(Array *array, Device device, Error *err) {
    array_set_buffer(array, buffer_alloc(device, array_get_element_count(array),
                                         dtype_get_size(array->dtype), err));
    return (void *)array_get_address(array);
}

bool array_alloc(Array *array, Error *err) {
    return array_alloc_on(array, DEVICE_CPU, err) != nullptr;
}

bool array_alloc_zeroed(Array *array, int64_t count, Error *err) {
    array_set_buffer(array, buffer_alloc(DEVICE_CPU, count, dtype_get_size(array->dtype), err));
    if (!array->data)
        return false;
    memset(array->data, 0, count * dtype_get_size(array->dtype));
    return true;
}

void array_free(Array *array) {
    buffer_unref(array->buffer);
    if (array->producer)
        array->producer->destroy(array->producer);
    array_set_buffer(array, nullptr);
}

Array array_get_layout(const Array *array) {
    Array layout = *array;
    array_set_buffer(&layout, nullptr);
    return layout;
}

Array array_move(Array *array) {
    const Array moved = *array;
    array_set_buffer(array, nullptr);
    return moved;
}

void array_move_elements(Array *destination, Array *source) {
    array_free(destination);
    destination->dtype = source->dtype;
    destination->shape = source->shape;
    destination->data = source->data;
    destination->buffer = source->buffer;
    destination->producer = source->producer;
    array_set_buffer(source, nullptr);
}
