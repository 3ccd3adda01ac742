#include "io/hdf5/array.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/memory.h"
#include "io/file/box_source.h"
#include "io/hdf5/library.h"
#include "io/linked_files.h"

typedef struct {
    BoxSource source;
    RemoteFile *file;
    RemoteVariable variable;
    Packing packing;
    bool rejects_fill; // the array is lazy and has an integer type, which cannot hold NaN
} ArrayReader;

// Integers with only a default fill value keep their type unless that value occurs.
static bool has_pending_fill(const Packing *packing) {
    return !packing->unpacks && !isnan(packing->fills[0]);
}

// Default fill values apply to integers of 2, 4 and 8 bytes. Those of 8 bytes are compared as
// float64, to which they have been rounded.
static bool contains_fill(const Packing *packing, const void *values, int64_t count) {
    const int64_t fill = dtype_get_size(packing->dtype) < 8 ? (int64_t)packing->fills[0] : 0;
    int found = 0;
    if (dtype_get_size(packing->dtype) == 2)
        for (int64_t i = 0; i < count; i++)
            found |= ((const uint16_t *)values)[i] == (uint16_t)fill;
    else if (dtype_get_size(packing->dtype) == 4)
        for (int64_t i = 0; i < count; i++)
            found |= ((const uint32_t *)values)[i] == (uint32_t)fill;
    else if (packing->dtype == DTYPE_I64)
        for (int64_t i = 0; i < count; i++)
            found |= ((const int64_t *)values)[i] == INT64_MIN + 2;
    else
        for (int64_t i = 0; i < count; i++)
            found |= ((const uint64_t *)values)[i] == UINT64_MAX - 1;
    return found;
}

static void enable_unpacking(Packing *packing) {
    packing->unpacks = true;
    packing->dtype = dtype_to_float(packing->dtype);
}

static bool read_box(BoxSource *source, const Box *box, void *out, Error *err) {
    const ArrayReader *reader = (ArrayReader *)source;
    const int64_t count = shape_get_element_count(&box->shape);
    if (!remote_read_box(reader->file, &reader->variable, box, out, err))
        return false;
    if (reader->packing.unpacks)
        packing_apply(&reader->packing, out, count);
    if (reader->rejects_fill && contains_fill(&reader->packing, out, count))
        return fail(err,
                    "'%s' holds %.0f, NetCDF's default for unwritten values; --nodata=%.0f reads "
                    "those as missing, and --nodata none as data",
                    source->array.name, reader->packing.fills[0], reader->packing.fills[0]);
    return true;
}

static void close_reader(BoxSource *source) {
    remote_release(((ArrayReader *)source)->file);
}

// A partially written variable usually has fill values at its end.
static bool probe_last_element(ArrayReader *reader, const Shape *shape, Error *err) {
    if (!has_pending_fill(&reader->packing) || shape_get_element_count(shape) <= 0)
        return true;
    const Box box = box_from_range(shape, shape_get_element_count(shape) - 1, 1);
    alignas(int64_t) char element[sizeof(int64_t)];
    if (!remote_read_box(reader->file, &reader->variable, &box, element, err))
        return false;
    if (contains_fill(&reader->packing, element, 1))
        enable_unpacking(&reader->packing);
    return true;
}

static bool register_linked_files(RemoteFile *file, const Input *input, Error *err) {
    WorkerReply reply = {};
    if (!remote_call(file, hdf5_serve_linked_files, "", 1, &reply, err))
        return false;
    linked_files_register(input->name, reply.bytes, reply.size);
    free(reply.bytes);
    return true;
}

bool remote_attach_array(RemoteFile *file, const Input *input, const RemoteVariable *variable,
                         const Packing *packing, Array *array, Error *err) {
    if (!register_linked_files(file, input, err))
        return false;
    ArrayReader *reader = memory_alloc_zeroed(1, sizeof *reader, err);
    if (!reader)
        return false;
    *reader = (ArrayReader){
        .source = {.read = read_box, .close = close_reader, .chunk = variable->chunk},
        .file = remote_retain(file),
        .variable = *variable,
        .packing = *packing,
    };
    if (!input_copy(&reader->source.input, input, err) ||
        !probe_last_element(reader, &array->shape, err)) {
        box_source_free(&reader->source);
        return false;
    }
    Packing resolved = reader->packing;
    array->dtype = resolved.dtype;
    if (resolved.unpacks)
        reader->variable.dtype = resolved.dtype;
    if (!box_source_attach(&reader->source, array, err))
        return false;
    if (!has_pending_fill(&resolved))
        return true;
    if (array->producer) {
        reader->rejects_fill = true;
        return true;
    }
    if (!contains_fill(&resolved, array->data, array_get_element_count(array)))
        return true;
    enable_unpacking(&resolved);
    if (!array_cast(array, resolved.dtype, err))
        return false;
    packing_apply(&resolved, array->data, array_get_element_count(array));
    return true;
}
