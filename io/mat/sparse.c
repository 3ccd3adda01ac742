#include "io/mat/sparse.h"

#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/strided.h"
#include "core/data/dataset/matrices.h"
#include "io/file/bytes.h"
#include "io/mat/inflate.h"

typedef struct {
    unsigned char *bytes;
    int64_t length;
} Contents;

static bool append_contents(void *state, const void *bytes, int64_t count, Error *err) {
    (void)err;
    Contents *contents = state;
    memcpy(contents->bytes + contents->length, bytes, count);
    contents->length += count;
    return true;
}

// Reads the entire variable, starting at its tag.
static bool read_contents(const MatFile *file, const Variable *variable, Contents *contents,
                          Error *err) {
    unsigned char tag[TAG_BYTES] = {};
    InflateRequest request = {
        .max_bytes = TAG_BYTES, .sink = append_contents, .state = &(Contents){.bytes = tag}};
    if (variable->is_compressed && !variable_inflate(variable, file->input, &request, err))
        return false;
    const int64_t size = variable->is_compressed
                             ? TAG_BYTES + (int64_t)load_32(tag + 4, file->listing.is_big_endian)
                             : variable->bytes;
    if (size / DEFLATE_MAX_RATIO > variable->bytes)
        return variable_fail_damaged(variable, err);
    contents->bytes = memory_alloc(size + TAG_BYTES, 1, err);
    if (!contents->bytes)
        return false;
    request = (InflateRequest){size + TAG_BYTES, true, append_contents, contents};
    if (variable->is_compressed)
        return variable_inflate(variable, file->input, &request, err);
    contents->length = size;
    return input_read(variable->is_field ? &(Input){.fd = variable->struct_fd, .size = INT64_MAX}
                                         : file->input,
                      variable->offset, contents->bytes, size, err);
}

static DType get_stored_dtype(uint32_t type) {
    for (DType dtype = 0; dtype <= DTYPE_F64; dtype++)
        if (mat_get_type(dtype).data_type == type)
            return dtype;
    return DTYPE_COUNT;
}

static bool parse_members(const Contents *contents, const Variable *variable, bool is_big_endian,
                          Array *members, Error *err) {
    int64_t position = variable->values_offset;
    for (int i = 0; i <= MEMBER_VALUES + variable->is_complex; i++) {
        if (position + TAG_BYTES > contents->length)
            return variable_fail_damaged(variable, err);
        const MatElement element = element_parse_tag(contents->bytes + position, is_big_endian);
        // MATLAB writes a byte for each logical value, under the tag of a double.
        const bool is_bytes = i == MEMBER_VALUES && variable->is_logical &&
                              element.bytes <= array_get_element_count(&members[MEMBER_ROWS]);
        const DType dtype = is_bytes ? DTYPE_U8 : get_stored_dtype(element.type);
        if (dtype == DTYPE_COUNT ||
            position + element.data_offset + element.bytes > contents->length)
            return variable_fail_damaged(variable, err);
        const int size = dtype_get_size(dtype);
        members[i] = (Array){.dtype = dtype, .shape = {1, {element.bytes / size}}};
        if (!array_alloc(&members[i], err))
            return false;
        for (int64_t byte = 0; byte < element.bytes / size * size; byte++)
            ((unsigned char *)members[i].data)[byte] =
                contents->bytes[position + element.data_offset +
                                (is_big_endian ? byte ^ (size - 1) : byte)];
        position += element.next_offset;
    }
    return true;
}

// A sparse matrix has class double, regardless of its stored type.
static bool widen_values(Array *members, const Variable *variable, Error *err) {
    Array *values = &members[MEMBER_VALUES], *imaginary = &members[MEMBER_IMAGINARY];
    if (!array_cast(values,
                    imaginary->data || dtype_is_complex(values->dtype) ? DTYPE_C128 : DTYPE_F64,
                    err))
        return false;
    if (!imaginary->data)
        return true;
    if (array_get_element_count(imaginary) != array_get_element_count(values))
        return variable_fail_damaged(variable, err);
    if (!array_cast(imaginary, DTYPE_F64, err))
        return false;
    copy_strided((char *)values->data + sizeof(double), 2 * sizeof(double), imaginary->data,
                 sizeof(double), array_get_element_count(values), sizeof(double));
    return true;
}

bool mat_read_sparse(const MatFile *file, const Variable *variable, Dataset *dataset, Error *err) {
    Array members[MEMBER_COUNT] = {};
    Contents contents = {};
    SparseParts parts = {{variable->shape.size[0], variable->shape.size[1]},
                         &members[MEMBER_VALUES],
                         {&members[MEMBER_ROWS], &members[MEMBER_STARTS]},
                         1};
    bool ok = file->hdf5 ? mat_fetch_sparse_hdf5(file, variable, members, parts.size, err)
                         : read_contents(file, variable, &contents, err) &&
                               parse_members(&contents, variable, file->listing.is_big_endian,
                                             members, err);
    memory_free(contents.bytes);
    ok = ok && widen_values(members, variable, err) && sparse_assemble(&parts, dataset, err);
    for (int i = 0; i < MEMBER_COUNT; i++)
        array_free(&members[i]);
    return ok;
}
