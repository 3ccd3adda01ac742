#include "io/numpy/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/file/output.h"
#include "io/format.h"

static const char magic[] = "\x93NUMPY";

enum {
    MAGIC_BYTES = sizeof magic - 1,
    VERSION_1_PREAMBLE_BYTES =
        MAGIC_BYTES + 4, // the magic, two bytes of version, two of header length
    MAX_HEADER_BYTES = UINT16_MAX,
    DATA_ALIGNMENT = 64,
};

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " \t\n");
}

// The header is a Python dict. Returns where the value of `key` begins, or "" if there is none.
static const char *find_value(const char *dict, const char *key) {
    const char *found = strstr(dict, key);
    const char *colon = found ? strchr(found, ':') : nullptr;
    return colon ? skip_spaces(colon + 1) : "";
}

static bool parse_descr(const char *text, NpyHeader *header) {
    if (text[0] == '[') {
        header->kind = 'V';
        return true;
    }
    const char quote = text[0];
    if ((quote != '\'' && quote != '"') || !text[1] || !strchr("<>|=", text[1]) || !text[2])
        return false;
    char *end = nullptr;
    header->encoding.is_big_endian = text[1] == '>';
    header->kind = text[2];
    header->item_size = strtoll(text + 3, &end, 10);
    return *end == quote || *end == '['; // dates carry a unit
}

static bool parse_order(const char *text, NpyHeader *header) {
    header->encoding.is_fortran_order = strncmp(text, "True", 4) == 0;
    return header->encoding.is_fortran_order || strncmp(text, "False", 5) == 0;
}

static bool parse_shape(const char *text, Shape *shape, Error *err) {
    if (*text != '(')
        return fail(err, "the npy header is damaged: it has no shape");
    for (text = skip_spaces(text + 1); *text != ')';) {
        if (!isdigit((unsigned char)*text))
            return fail(err, "the npy header is damaged: its shape is not a list of sizes");
        if (shape->ndim == MAX_DIMS)
            return fail(err, "has more than %d axes, the most that gsig takes", MAX_DIMS);
        char *end = nullptr;
        shape->size[shape->ndim++] = strtoll(text, &end, 10);
        text = end + strspn(end, "L, "); // Python 2 wrote 600L
    }
    return true;
}

static void find_dtype(NpyHeader *header) {
    header->encoding.is_float16 = header->kind == 'f' && header->item_size == 2;
    const int kind = header->kind == 'b' ? 'u' : header->kind;
    const int64_t size = header->encoding.is_float16 ? (int64_t)sizeof(float) : header->item_size;
    header->dtype = dtype_from_kind((char)kind, multiply_sizes(size, 8));
    header->is_numeric = header->dtype != DTYPE_COUNT;
}

static bool check_size(const NpyHeader *header, int64_t available_bytes, Error *err) {
    const Array array = {.dtype = header->dtype, .shape = header->shape};
    const int64_t declared_bytes = stored_get_byte_count(&array, header->encoding);
    if (declared_bytes < 0 || declared_bytes > available_bytes)
        return fail(err, "is truncated: %" PRId64 " bytes cannot hold the %s of %s in its header",
                    available_bytes, format_shape(&array.shape).text, dtype_names[array.dtype]);
    if (declared_bytes < available_bytes)
        return fail(err, "has %" PRId64 " bytes after its array; save one array to a file",
                    available_bytes - declared_bytes);
    return true;
}

static bool read_dict(ByteSource *source, char dict[MAX_HEADER_BYTES + 1], Error *err) {
    unsigned char preamble[MAGIC_BYTES + 2];
    if (!source->read(source, preamble, sizeof preamble, err))
        return false;
    if (memcmp(preamble, magic, MAGIC_BYTES) != 0)
        return fail(err, "is not a NumPy array");
    const int version = preamble[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return fail(err, "is npy version %d; gsig reads versions 1 to 3", version);
    uint32_t length = 0;
    if (!source->read(source, &length, version == 1 ? 2 : 4, err))
        return false;
    if (length > MAX_HEADER_BYTES)
        return fail(err, "the npy header is damaged: it claims %" PRIu32 " bytes", length);
    dict[length] = '\0';
    return source->read(source, dict, length, err);
}

bool npy_read_header(ByteSource *source, NpyHeader *header, Error *err) {
    *header = (NpyHeader){};
    char dict[MAX_HEADER_BYTES + 1];
    if (!read_dict(source, dict, err))
        return false;
    if (!parse_descr(find_value(dict, "descr"), header))
        return fail(err, "the npy header is damaged: it has no element type");
    if (header->kind == 'V') // its field names could be mistaken for keys
        return true;
    if (!parse_order(find_value(dict, "fortran_order"), header))
        return fail(err, "the npy header is damaged: it has no fortran_order");
    if (!parse_shape(find_value(dict, "shape"), &header->shape, err))
        return false;
    find_dtype(header);
    return !header->is_numeric || check_size(header, source->remaining, err);
}

const char *npy_describe_contents(const NpyHeader *header) {
    switch (header->kind) {
    case 'O':
        return "Python objects";
    case 'V':
        return "records";
    case 'U':
    case 'S':
        return "strings";
    case 'M':
    case 'm':
        return "dates or durations";
    case 'f':
    case 'c':
        return "extended-precision numbers";
    default:
        return "elements of an unknown type";
    }
}

NpyPrefix npy_make_prefix(char kind, int64_t item_size, const Shape *shape) {
    NpyPrefix prefix;
    char *dict = prefix.bytes + VERSION_1_PREAMBLE_BYTES;
    const int dict_length =
        snprintf(dict, sizeof prefix.bytes - VERSION_1_PREAMBLE_BYTES,
                 "{'descr': '%c%c%" PRId64 "', 'fortran_order': False, 'shape': %s, }",
                 item_size == 1 ? '|' : '<', kind, item_size, format_shape(shape).text);
    prefix.length = (int)round_up(VERSION_1_PREAMBLE_BYTES + dict_length + 1, DATA_ALIGNMENT);
    const int length = prefix.length - VERSION_1_PREAMBLE_BYTES;
    memset(dict + dict_length, ' ', length - dict_length);
    dict[length - 1] = '\n';
    const unsigned char version_and_length[] = {1, 0, length & 0xff, length >> 8};
    memcpy(prefix.bytes, magic, MAGIC_BYTES);
    memcpy(prefix.bytes + MAGIC_BYTES, version_and_length, sizeof version_and_length);
    return prefix;
}

static bool is_npy(const Input *input) {
    return input_has_magic(input, 0, magic);
}

static Array *add_array(ByteSource *source, NpyHeader *header, Dataset *dataset, Error *err) {
    if (!npy_read_header(source, header, err))
        return nullptr;
    // True is full scale, so a mask becomes a black and white image.
    dataset->source.is_fractional = header->kind == 'b';
    if (header->is_numeric)
        return dataset_add(dataset, "data", header->dtype, header->shape, err);
    error_set(err, ERROR_FAILURE, "holds %s; save a plain array, such as float64",
              npy_describe_contents(header));
    return nullptr;
}

static bool npy_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    (void)options;
    ByteSource *source = byte_source_open(input, err);
    if (!source)
        return false;
    NpyHeader header;
    Array *array = add_array(source, &header, dataset, err);
    if (array)
        return stored_attach(array, header.encoding, source, err);
    source->destroy(source);
    return false;
}

static bool npy_is_complete(const Input *input, Error *err) {
    ByteSource *source = byte_source_open(input, err);
    NpyHeader header;
    const bool is_complete = source && npy_read_header(source, &header, err) && header.is_numeric;
    if (source)
        source->destroy(source);
    return is_complete;
}

static bool npy_write(Output *output, const WriteOptions *options, Dataset *dataset, Error *err) {
    (void)options;
    Array *array = dataset_get_main(dataset);
    const NpyPrefix prefix =
        npy_make_prefix(dtype_get_kind(array->dtype), dtype_get_size(array->dtype), &array->shape);
    return output_write(output, prefix.bytes, prefix.length, err) &&
           stored_write(output, array, err);
}

const Format npy_format = {
    .name = "npy",
    .supports_non_finite = true,
    .extensions = (const char *const[]){"npy", nullptr},
    .supports_mosaic = true,
    .probe = is_npy,
    .is_complete = npy_is_complete,
    .read = npy_read,
    .use = USE_ARRAY,
    .table = TABLE_MATRIX,
    .write = npy_write,
};
