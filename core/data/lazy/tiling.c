#include "core/data/lazy/tiling.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/broadcast.h"
#include "core/device_memory.h"

// Each is the denominator of a maximum fraction of the available memory. A consumer holds at most
// two regions, and upstream producers need memory too.
enum { TILE_FRACTION = 8, LAYER_FRACTION = 5, STRIP_FRACTION = 4, ARRAY_FRACTION = 2 };

TileConstraints array_get_constraints(const Array *array) {
    return array->producer ? array->producer->constraints : (TileConstraints){};
}

bool array_has_random_access(const Array *array) {
    return !array->producer || !array->producer->is_sequential;
}

bool array_is_computed_on(const Array *array, Device device) {
    const Producer *producer = array->producer;
    return producer && producer->is_computed && producer->device == device &&
           shape_get_last_size(&producer->shape) == shape_get_last_size(&array->shape);
}

bool array_exceeds_memory(const Array *array, Device device) {
    const DType dtype = dtype_to_float(array->dtype);
    if (!array->producer && array_get_device(array) == device && array->dtype == dtype)
        return false;
    const int64_t bytes = multiply_sizes(array_get_element_count(array), dtype_get_size(dtype));
    return bytes < 0 || bytes > device_get_available_bytes(device) / ARRAY_FRACTION;
}

bool array_prefers_tiles(const Array *array, Device device) {
    enum { MIN_TILE_COUNT = 4 };
    if (array_is_computed_on(array, device))
        return array_get_byte_count(array) > MIN_TILE_COUNT * array_get_tile_bytes(array);
    return array_has_random_access(array) && array_exceeds_memory(array, device);
}

static int64_t limit_tile_bytes(const Array *array, int64_t available_bytes) {
    const int64_t bytes = array_get_constraints(array).preferred_bytes;
    return min64(bytes ? bytes : FILE_TILE_BYTES, available_bytes / TILE_FRACTION);
}

// Returns the minimum of the available bytes on the array's device and on `device`.
static int64_t get_available_bytes(const Array *array, Device device) {
    const int64_t bytes = device_get_available_bytes(device);
    return device == array_get_device(array)
               ? bytes
               : min64(bytes, device_get_available_bytes(array_get_device(array)));
}

int64_t array_get_tile_bytes(const Array *array) {
    return limit_tile_bytes(array, device_get_available_bytes(array_get_device(array)));
}

int64_t array_get_chunk_size(const Array *array, Device device) {
    const TileConstraints constraints = array_get_constraints(array);
    const int64_t size = dtype_get_size(array->dtype);
    const int64_t available_bytes = get_available_bytes(array, device);
    const int64_t max_layer_size = available_bytes / LAYER_FRACTION / size;
    int64_t count = limit_tile_bytes(array, available_bytes) / size;
    count = max64(count, min64(constraints.min_columns, max_layer_size));
    count = max64(count, min64(constraints.layer_size, max_layer_size));
    if (constraints.layer_size > 0 && count >= constraints.layer_size)
        count -= count % constraints.layer_size;
    const int64_t granularity = max64(1, constraints.granularity);
    return max64(1, count / granularity) * granularity;
}

int64_t array_get_block_length(const Array *array) {
    const int64_t column_bytes = shape_get_row_count(&array->shape) * dtype_get_size(array->dtype);
    // A block is read ahead of the one in use, and the stages before it may convert it.
    const int64_t available_bytes = get_available_bytes(array, DEVICE_CPU) / 2;
    const int64_t min_columns = min64(array_get_constraints(array).min_columns,
                                      available_bytes / STRIP_FRACTION / column_bytes);
    return max64(max64(1, min_columns), limit_tile_bytes(array, available_bytes) / column_bytes);
}

StripSize array_get_strip_size(const Array *array, int64_t row_count, int64_t bytes) {
    const TileConstraints constraints = array_get_constraints(array);
    const int64_t width = shape_get_last_size(&array->shape);
    const int64_t column_bytes = row_count * dtype_get_size(array->dtype);
    const int64_t plane_multiple = max64(1, ceil_div(constraints.granularity, row_count * width));
    StripSize size = {max64(1, bytes / column_bytes / width / plane_multiple) * plane_multiple,
                      width};
    if (constraints.granularity > 1 || bytes / column_bytes >= width)
        return size;
    const int64_t min_columns =
        min64(constraints.min_columns,
              device_get_available_bytes(array_get_device(array)) / STRIP_FRACTION / column_bytes);
    size.column_count = min64(width, max64(max64(1, min_columns), bytes / column_bytes));
    return size;
}

bool array_advance_strip(const Array *array, int64_t bytes, Region2D *strip) {
    const int64_t width = shape_get_last_size(&array->shape);
    const int64_t row_count = shape_get_size_from_end(&array->shape, 1);
    const StripSize size = array_get_strip_size(array, row_count, bytes);
    strip->first_column += strip->column_count;
    if (strip->first_column == width) {
        strip->first_row += strip->row_count;
        strip->first_column = 0;
    }
    strip->row_count =
        min64(shape_get_row_count(&array->shape) - strip->first_row, size.plane_count * row_count);
    strip->column_count = min64(size.column_count, width - strip->first_column);
    return strip->row_count > 0;
}
