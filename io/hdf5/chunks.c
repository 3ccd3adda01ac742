// A slot holds the offset of each chunk and of the end of the last one, and then the chunks.
// With RawStorage.has_chunk_addresses, it holds only the offset of each chunk in the file.
#include "io/hdf5/chunks.h"

#include <libdeflate.h>
#include <omp.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/lazy/region.h"
#include "io/hdf5/library.h"

// A thread inflates into one buffer, and unshuffles into the other.
enum { BUFFERS_PER_THREAD = 2 };

static int64_t get_chunk_bytes(const RemoteVariable *variable) {
    return multiply_sizes(shape_get_element_count(&variable->chunk),
                          dtype_get_size(variable->raw.dtype));
}

static int64_t get_thread_limit(const RemoteVariable *variable) {
    return memory_get_available_bytes() / 2 / BUFFERS_PER_THREAD / get_chunk_bytes(variable);
}

// Returns the range of chunk indices that `box` intersects.
static Box get_chunk_range(const Shape *chunk, const Box *box) {
    Box range = {.shape.ndim = chunk->ndim};
    for (int axis = 0; axis < chunk->ndim; axis++) {
        const int64_t last = (box->first[axis] + box->shape.size[axis] - 1) / chunk->size[axis];
        range.first[axis] = box->first[axis] / chunk->size[axis];
        range.shape.size[axis] = last - range.first[axis] + 1;
    }
    return range;
}

static Box get_chunk_box(const Shape *chunk, const Box *range, int64_t index) {
    Box box = {.shape = *chunk};
    for (int axis = chunk->ndim - 1; axis >= 0; axis--) {
        box.first[axis] =
            (range->first[axis] + index % range->shape.size[axis]) * chunk->size[axis];
        index /= range->shape.size[axis];
    }
    return box;
}

bool chunks_can_decode(const RemoteVariable *variable, const Box *box) {
    enum { MAX_DECODED_PER_REQUESTED = 8 };
    if (variable->raw.chunked_dataset == 0 || variable->chunk.ndim != box->shape.ndim ||
        get_chunk_bytes(variable) <= 0 || get_thread_limit(variable) < 1)
        return false;
    const Box range = get_chunk_range(&variable->chunk, box);
    const int64_t decoded_count = multiply_sizes(shape_get_element_count(&range.shape),
                                                 shape_get_element_count(&variable->chunk));
    return decoded_count > 0 &&
           decoded_count / MAX_DECODED_PER_REQUESTED <= shape_get_element_count(&box->shape);
}

// Returns the chunk's encoded size, or 0.
static int64_t fetch_chunk(hid_t dataset, const Box *chunk, void *out, int64_t capacity) {
    const hsize_t *first = (const hsize_t *)chunk->first;
    hsize_t size = 0;
    if (hdf5.H5Dget_chunk_storage_size(dataset, first, &size) < 0 || size == 0 ||
        size > (hsize_t)capacity)
        return 0;
    uint32_t skipped_filters = 0;
#if H5_VERSION_GE(2, 0, 0)
    const herr_t status =
        hdf5.H5Dread_chunk(dataset, H5P_DEFAULT, first, &skipped_filters, out, &(size_t){size});
#else
    const herr_t status = hdf5.H5Dread_chunk(dataset, H5P_DEFAULT, first, &skipped_filters, out);
#endif
    return status >= 0 && skipped_filters == 0 ? (int64_t)size : 0;
}

// Returns the chunk's offset in the file, or 0.
static int64_t find_chunk_address(const RemoteVariable *variable, const Box *chunk) {
    unsigned skipped_filters = 0;
    haddr_t address = HADDR_UNDEF;
    hsize_t size = 0;
    const herr_t status = hdf5.H5Dget_chunk_info_by_coord(variable->raw.chunked_dataset,
                                                          (const hsize_t *)chunk->first,
                                                          &skipped_filters, &address, &size);
    const bool is_valid =
        status >= 0 && size == (hsize_t)get_chunk_bytes(variable) && address <= INT64_MAX - size;
    return is_valid ? (int64_t)address : 0;
}

static bool find_chunk_addresses(const RemoteVariable *variable, const Box *range,
                                 int64_t *addresses) {
    for (int64_t index = 0; index < shape_get_element_count(&range->shape); index++) {
        const Box chunk = get_chunk_box(&variable->chunk, range, index);
        addresses[index] = find_chunk_address(variable, &chunk);
        if (addresses[index] == 0)
            return false;
    }
    return true;
}

bool chunks_fetch(const RemoteVariable *variable, const Box *tile, void *slot) {
    const Box range = get_chunk_range(&variable->chunk, tile);
    const int64_t chunk_count = shape_get_element_count(&range.shape);
    int64_t *offsets = slot;
    offsets[0] = (chunk_count + 1) * (int64_t)sizeof *offsets;
    if (offsets[0] >= WORKER_SLOT_BYTES)
        return false;
    if (variable->raw.has_chunk_addresses)
        return find_chunk_addresses(variable, &range, offsets);
    for (int64_t index = 0; index < chunk_count; index++) {
        const Box chunk = get_chunk_box(&variable->chunk, &range, index);
        const int64_t size =
            fetch_chunk(variable->raw.chunked_dataset, &chunk, (char *)slot + offsets[index],
                        WORKER_SLOT_BYTES - offsets[index]);
        if (size == 0)
            return false;
        offsets[index + 1] = offsets[index] + size;
    }
    return true;
}

// Inlined, so that each element size has a loop that vectorises.
[[gnu::always_inline]] static inline void
interleave_bytes(char *restrict out, const char *restrict planes, int64_t count, int element_size) {
    for (int64_t index = 0; index < count; index++)
        for (int byte = 0; byte < element_size; byte++)
            out[index * element_size + byte] = planes[byte * count + index];
}

static void unshuffle_chunk(char *out, const char *planes, int64_t count, int element_size) {
    if (element_size == 2)
        interleave_bytes(out, planes, count, 2);
    else if (element_size == 4)
        interleave_bytes(out, planes, count, 4);
    else if (element_size == 8)
        interleave_bytes(out, planes, count, 8);
    else
        memcpy(out, planes, count);
}

typedef struct {
    const RemoteVariable *variable;
    Box range; // of chunks
    const char *slot;
    const Box *box;
    char *out;
} DecodeContext;

// Copies the intersection of `chunk` and the box, from `axis` on. The indices count elements of the
// axes before it.
static void copy_intersection(const DecodeContext *context, const Box *chunk, const char *values,
                              int axis, int64_t source_index, int64_t target_index) {
    const Box *box = context->box;
    const int64_t first = max64(chunk->first[axis], box->first[axis]);
    const int64_t end = min64(chunk->first[axis] + chunk->shape.size[axis],
                              box->first[axis] + box->shape.size[axis]);
    source_index = source_index * chunk->shape.size[axis] + first - chunk->first[axis];
    target_index = target_index * box->shape.size[axis] + first - box->first[axis];
    int64_t run_length = end - first;
    int inner = axis + 1;
    for (; inner < box->shape.ndim; inner++)
        if (chunk->first[inner] != box->first[inner] ||
            chunk->shape.size[inner] != box->shape.size[inner])
            break;
    if (inner < box->shape.ndim) {
        for (int64_t step = 0; step < run_length; step++)
            copy_intersection(context, chunk, values, axis + 1, source_index + step,
                              target_index + step);
        return;
    }
    for (inner = axis + 1; inner < box->shape.ndim; inner++) {
        run_length *= box->shape.size[inner];
        source_index *= box->shape.size[inner];
        target_index *= box->shape.size[inner];
    }
    const DType stored = context->variable->raw.dtype;
    const DType dtype = context->variable->dtype;
    const int element_size = dtype_get_size(dtype);
    char *target = context->out + target_index * element_size;
    if (stored == dtype)
        memcpy(target, values + source_index * element_size, run_length * element_size);
    else
        dtype_convert(target, dtype, values + source_index * dtype_get_size(stored), stored,
                      run_length);
}

// Returns false if the chunk is damaged.
static bool decode_chunk(const DecodeContext *context, int64_t index,
                         struct libdeflate_decompressor *inflater, char *buffers) {
    const RemoteVariable *variable = context->variable;
    const int64_t chunk_bytes = get_chunk_bytes(variable);
    const int64_t *offsets = (const int64_t *)context->slot + index;
    if (offsets[0] < 0 || offsets[1] < offsets[0] || offsets[1] > WORKER_SLOT_BYTES)
        return false;
    const int64_t size = offsets[1] - offsets[0];
    const char *values = context->slot + offsets[0];
    if (variable->raw.is_deflated) {
        if (libdeflate_zlib_decompress(inflater, values, size, buffers, chunk_bytes, nullptr) !=
            LIBDEFLATE_SUCCESS)
            return false;
        values = buffers;
    } else if (size != chunk_bytes) {
        return false;
    }
    if (variable->raw.is_shuffled) {
        unshuffle_chunk(buffers + chunk_bytes, values, shape_get_element_count(&variable->chunk),
                        dtype_get_size(variable->raw.dtype));
        values = buffers + chunk_bytes;
    }
    const Box chunk = get_chunk_box(&variable->chunk, &context->range, index);
    copy_intersection(context, &chunk, values, 0, 0, 0);
    return true;
}

// Returns the element index of `chunk` in `box` if it is contained and contiguous there; otherwise
// -1.
static int64_t find_consecutive_index(const Box *box, Box chunk) {
    for (int axis = 0; axis < box->shape.ndim; axis++) {
        chunk.first[axis] -= box->first[axis];
        if (chunk.first[axis] < 0 ||
            chunk.first[axis] + chunk.shape.size[axis] > box->shape.size[axis])
            return -1;
    }
    if (box_get_run_length(&chunk, &box->shape) != shape_get_element_count(&chunk.shape))
        return -1;
    return box_get_element_index(&chunk, &box->shape, 0);
}

static bool read_addressed_chunks(const Input *input, const DecodeContext *context, Error *err) {
    const RemoteVariable *variable = context->variable;
    const int64_t *addresses = (const int64_t *)context->slot;
    const int64_t chunk_bytes = get_chunk_bytes(variable);
    char *buffer = memory_alloc(chunk_bytes, 1, err);
    bool ok = buffer != nullptr;
    for (int64_t index = 0; ok && index < shape_get_element_count(&context->range.shape); index++) {
        const Box chunk = get_chunk_box(&variable->chunk, &context->range, index);
        const int64_t target_index = find_consecutive_index(context->box, chunk);
        const bool is_direct = target_index >= 0 && variable->dtype == variable->raw.dtype;
        char *target =
            is_direct ? context->out + target_index * dtype_get_size(variable->dtype) : buffer;
        ok = input_read(input, addresses[index], target, chunk_bytes, err);
        if (ok && !is_direct)
            copy_intersection(context, &chunk, buffer, 0, 0, 0);
    }
    memory_free(buffer);
    return ok;
}

bool chunks_decode(const Input *input, const RemoteVariable *variable, const Box *tile,
                   const void *slot, const Box *box, void *out, Error *err) {
    const DecodeContext context = {variable, get_chunk_range(&variable->chunk, tile), slot, box,
                                   out};
    if (variable->raw.has_chunk_addresses)
        return read_addressed_chunks(input, &context, err);
    const int64_t chunk_count = shape_get_element_count(&context.range.shape);
    const bool is_deflated = variable->raw.is_deflated;
    const int64_t max_thread_count = is_deflated ? min64(omp_get_max_threads(), chunk_count) : 1;
    const int thread_count = (int)max64(1, min64(max_thread_count, get_thread_limit(variable)));
    const int64_t thread_bytes = is_deflated || variable->raw.is_shuffled
                                     ? BUFFERS_PER_THREAD * get_chunk_bytes(variable)
                                     : 0;
    char *buffers = memory_alloc(thread_count, thread_bytes, err);
    if (!buffers)
        return false;
    bool is_out_of_memory = false;
    bool is_damaged = false;
#pragma omp parallel num_threads(thread_count) reduction(|| : is_out_of_memory, is_damaged)
    {
        struct libdeflate_decompressor *inflater =
            is_deflated ? libdeflate_alloc_decompressor() : nullptr;
        char *thread_buffers = buffers + omp_get_thread_num() * thread_bytes;
        is_out_of_memory = is_deflated && !inflater;
#pragma omp for schedule(guided) nowait
        for (int64_t index = 0; index < chunk_count; index++)
            if (!is_out_of_memory && !decode_chunk(&context, index, inflater, thread_buffers))
                is_damaged = true;
        libdeflate_free_decompressor(inflater);
    }
    memory_free(buffers);
    if (is_out_of_memory)
        return fail(err, "not enough memory");
    return !is_damaged || fail(err, "is damaged: one of its chunks cannot be decoded");
}
