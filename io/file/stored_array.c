#include "io/file/stored_array.h"

#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/lazy/region.h"
#include "core/device_memory.h"
#include "io/file/bytes.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are written as they are held");

enum { HALF_BYTES = 2 };

int64_t stored_get_byte_count(const Array *array, Encoding encoding) {
    return encoding.is_float16 ? multiply_sizes(array_get_element_count(array), HALF_BYTES)
                               : array_get_byte_count(array);
}

bool stored_is_deferred(const Array *array, Encoding encoding) {
    return !encoding.is_fortran_order &&
           stored_get_byte_count(array, encoding) >
               min64(4 * FILE_TILE_BYTES, memory_get_available_bytes() / 4);
}

static float half_to_float(uint16_t half) {
    const int exponent = half >> 10 & 0x1f, fraction = half & 0x3ff;
    float magnitude = fraction ? NAN : INFINITY;
    if (exponent == 0)
        magnitude = ldexpf((float)fraction, -24);
    else if (exponent < 0x1f)
        magnitude = ldexpf((float)(fraction + 0x400), exponent - 25);
    return half & 0x8000 ? -magnitude : magnitude;
}

// Converts in place from the last element to the first, so that no input is overwritten before it
// is read.
static void widen_halves(void *elements, int64_t count) {
    for (int64_t i = count - 1; i >= 0; i--) {
        uint16_t half = 0;
        memcpy(&half, (char *)elements + i * HALF_BYTES, sizeof half);
        ((float *)elements)[i] = half_to_float(half);
    }
}

static bool read_elements(ByteSource *source, Encoding encoding, DType dtype, void *elements,
                          int64_t count, Error *err) {
    const int size = encoding.is_float16 ? HALF_BYTES : dtype_get_size(dtype);
    if (!source->read(source, elements, count * size, err))
        return false;
    if (encoding.is_big_endian)
        swap_bytes(elements, count * size, dtype_is_complex(dtype) ? size / 2 : size);
    if (encoding.is_float16)
        widen_halves(elements, count);
    return true;
}

static bool reorder_from_fortran(Array *array, Error *err) {
    const Shape *shape = &array->shape;
    const int64_t size = dtype_get_size(array->dtype), count = array_get_element_count(array);
    Array ordered = array_get_layout(array);
    if (!array_alloc(&ordered, err))
        return false;
    int64_t stride[MAX_DIMS] = {1}, index[MAX_DIMS] = {}, source_index = 0;
    for (int axis = 1; axis < shape->ndim; axis++)
        stride[axis] = stride[axis - 1] * shape->size[axis - 1];
    for (int64_t destination_index = 0; destination_index < count; destination_index++) {
        memcpy((char *)ordered.data + destination_index * size,
               (char *)array->data + source_index * size, size);
        for (int axis = shape->ndim - 1; axis >= 0; axis--) {
            source_index += stride[axis];
            if (++index[axis] < shape->size[axis])
                break;
            source_index -= stride[axis] * index[axis];
            index[axis] = 0;
        }
    }
    array_move_elements(array, &ordered);
    return true;
}

bool stored_load(Array *array, Encoding encoding, ByteSource *source, Error *err) {
    return array_alloc(array, err) &&
           read_elements(source, encoding, array->dtype, array->data,
                         array_get_element_count(array), err) &&
           (!encoding.is_fortran_order || reorder_from_fortran(array, err));
}

typedef struct {
    Producer producer;
    ByteSource *source;
    Encoding encoding;
    int64_t remaining; // `source->remaining` at the first element
    Scratch span;
} LazyReader;

// Coalesces nearby runs into one read, including the gaps between them.
static bool read_runs(LazyReader *reader, const Box *box, char *out, Error *err) {
    enum { MAX_GAP_BYTES = 4096 };
    const DType dtype = reader->producer.dtype;
    const Shape *shape = &reader->producer.shape;
    const int64_t size = dtype_get_size(dtype), capacity = FILE_TILE_BYTES / size;
    const int64_t stored_size = reader->encoding.is_float16 ? HALF_BYTES : size;
    const int64_t element_count = shape_get_element_count(&box->shape),
                  run_length = box_get_run_length(box, shape);
    for (int64_t read_count = 0; read_count < element_count;) {
        const int64_t first = box_get_element_index(box, shape, read_count);
        int64_t end = first + run_length, batch_count = run_length;
        for (int64_t next = 0; read_count + batch_count < element_count;
             end = next + run_length, batch_count += run_length) {
            next = box_get_element_index(box, shape, read_count + batch_count);
            if ((next - end) * stored_size > MAX_GAP_BYTES || next + run_length - first > capacity)
                break;
        }
        reader->source->remaining = reader->remaining - first * stored_size;
        char *span = out + read_count * size;
        if (batch_count > run_length)
            span = scratch_reserve(&reader->span, DEVICE_CPU, (end - first) * size, err);
        if (!span ||
            !read_elements(reader->source, reader->encoding, dtype, span, end - first, err))
            return false;
        for (int64_t index = read_count;
             batch_count > run_length && index < read_count + batch_count; index += run_length)
            memcpy(out + index * size,
                   span + (box_get_element_index(box, shape, index) - first) * size,
                   run_length * size);
        read_count += batch_count;
    }
    return true;
}

static bool read_lazy_region(Producer *self, const Box *box, void *out, Error *err) {
    LazyReader *reader = (LazyReader *)self;
    ByteSource *source = reader->source;
    const bool ok = source->is_seekable ? read_runs(reader, box, out, err)
                                        : read_elements(source, reader->encoding, self->dtype, out,
                                                        shape_get_element_count(&box->shape), err);
    if (!ok)
        error_add_location(err, "%s", source->name);
    return ok;
}

static void destroy_lazy_reader(Producer *self) {
    LazyReader *reader = (LazyReader *)self;
    reader->source->destroy(reader->source);
    scratch_free(&reader->span);
    memory_free(reader);
}

static bool attach_lazy_reader(Array *array, Encoding encoding, ByteSource *source, Error *err) {
    LazyReader *reader = memory_alloc(1, sizeof *reader, err);
    if (!reader)
        return false;
    *reader = (LazyReader){.producer = {.read_region = read_lazy_region,
                                        .destroy = destroy_lazy_reader,
                                        .is_sequential = !source->is_seekable},
                           .source = source,
                           .encoding = encoding,
                           .remaining = source->remaining};
    array_set_producer(array, &reader->producer);
    return true;
}

bool stored_attach(Array *array, Encoding encoding, ByteSource *source, Error *err) {
    const bool ok = stored_is_deferred(array, encoding)
                        ? attach_lazy_reader(array, encoding, source, err)
                        : stored_load(array, encoding, source, err);
    if (!array->producer)
        source->destroy(source);
    return ok;
}

typedef struct {
    Output *output;
    int element_size;
} ElementSink;

static bool write_chunk(void *state, const Chunk *chunk, Error *err) {
    const ElementSink *sink = state;
    return output_write(sink->output, chunk->data, chunk->count * sink->element_size, err);
}

bool stored_write(Output *output, Array *array, Error *err) {
    ElementSink sink = {.output = output, .element_size = dtype_get_size(array->dtype)};
    return array_stream(array, write_chunk, &sink, err);
}
