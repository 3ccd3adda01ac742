#include "io/mat/order.h"

#include "core/base/numbers.h"
#include "core/data/array/strided.h"

// A tile of this size fits in the L1 cache in both layouts.
enum { TILE_ROWS = 32, TILE_COLUMNS = 64 };

MatOrder order_make_batch_last(int ndim, int dims) {
    MatOrder order = {.ndim = ndim};
    dims = (int)min64(dims, ndim);
    for (int i = 0; i < ndim; i++)
        order.axes[i] = i < dims ? ndim - dims + i : ndim - 1 - i;
    return order;
}

json_t *order_to_json(const MatOrder *order) {
    json_t *list = json_array();
    for (int i = 0; i < order->ndim; i++)
        json_array_append_new(list, json_integer(order->axes[i]));
    return list;
}

bool order_from_json(const json_t *list, MatOrder *order) {
    if (!json_is_array(list) || json_array_size(list) > MAX_DIMS)
        return false;
    order->ndim = (int)json_array_size(list);
    bool is_seen[MAX_DIMS] = {};
    for (int i = 0; i < order->ndim; i++) {
        const json_t *item = json_array_get(list, i);
        const json_int_t axis = json_is_integer(item) ? json_integer_value(item) : -1;
        if (axis < 0 || axis >= order->ndim || is_seen[axis])
            return false;
        is_seen[axis] = true;
        order->axes[i] = (int)axis;
    }
    return true;
}

bool order_get_array_shape(const MatOrder *order, const Shape *sizes, Shape *shape) {
    const int64_t count = shape_get_element_count(sizes);
    *shape = (Shape){.ndim = order->ndim};
    // MATLAB drops trailing axes of size 1, and a vector may be a row or a column.
    for (int i = 0; i < order->ndim; i++)
        shape->size[order->axes[i]] = i < sizes->ndim ? sizes->size[i] : 1;
    for (int i = 0; order->ndim == 1 && i < sizes->ndim; i++)
        if (sizes->size[i] == count)
            shape->size[0] = count;
    return shape_get_element_count(shape) == count;
}

// Part of one row of the array.
typedef struct {
    char *elements;
    int64_t count, position; // `position` is the first element's index in the variable
} Run;

typedef struct {
    const ColumnMajorData *columns;
    int element_size, component_count;
    int64_t stride; // in the variable, along a row of the array
    bool is_to_columns;
} Transposition;

static void copy_tile_row(const Transposition *transposition, const Run *run, int64_t first) {
    const int size = transposition->element_size / transposition->component_count;
    const int64_t count = min64(TILE_COLUMNS, run->count - first),
                  step = transposition->stride * size;
    for (int component = 0; count > 0 && component < transposition->component_count; component++) {
        char *element = run->elements + first * transposition->element_size + component * size;
        char *value = (char *)transposition->columns->components[component] + run->position * size +
                      first * step;
        if (transposition->is_to_columns)
            copy_strided(value, step, element, transposition->element_size, count, size);
        else
            copy_strided(element, transposition->element_size, value, step, count, size);
    }
}

static void transpose_chunk(const ColumnMajorData *columns, const Array *array, const Chunk *chunk,
                            bool is_to_columns) {
    const Shape *shape = &array->shape;
    int64_t strides[MAX_DIMS] = {};
    for (int64_t i = 0, stride = 1; i < shape->ndim;
         stride *= shape->size[columns->order.axes[i++]])
        strides[columns->order.axes[i]] = stride;
    const Transposition transposition = {.columns = columns,
                                         .element_size = dtype_get_size(array->dtype),
                                         .component_count = 1 + dtype_is_complex(array->dtype),
                                         .stride = strides[max64(shape->ndim - 1, 0)],
                                         .is_to_columns = is_to_columns};
    const int64_t width = shape_get_last_size(shape);
    for (int64_t copied_count = 0; copied_count < chunk->count;) {
        Run runs[TILE_ROWS];
        int64_t row_count = 0, max_length = 0;
        for (; row_count < TILE_ROWS && copied_count < chunk->count;
             copied_count += runs[row_count++].count) {
            int64_t index = chunk->first + copied_count;
            runs[row_count] =
                (Run){.elements = (char *)chunk->data + copied_count * transposition.element_size,
                      .count = min64(width - index % width, chunk->count - copied_count)};
            for (int axis = shape->ndim - 1; axis >= 0; index /= shape->size[axis--])
                runs[row_count].position += index % shape->size[axis] * strides[axis];
            max_length = max64(max_length, runs[row_count].count);
        }
        for (int64_t first = 0; first < max_length; first += TILE_COLUMNS)
            for (int row = 0; row < row_count; row++)
                copy_tile_row(&transposition, &runs[row], first);
    }
}

void columns_write_chunk(const ColumnMajorData *columns, const Array *array, const Chunk *chunk) {
    transpose_chunk(columns, array, chunk, true);
}

void columns_copy_to_array(const ColumnMajorData *columns, Array *array) {
    transpose_chunk(columns, array,
                    &(Chunk){.data = array->data, .count = array_get_element_count(array)}, false);
}
