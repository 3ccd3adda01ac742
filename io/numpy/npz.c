// NumPy's array archive, with a member `meta` that describes the arrays: the coefficient and pipe
// format.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/dataset/matrices.h"
#include "io/file/encoding.h"
#include "io/format.h"
#include "io/meta/meta.h"
#include "io/numpy/npy.h"
#include "io/numpy/zip.h"
#include "io/numpy/zip_writer.h"

static const char meta_name[] = "meta", suffix[] = ".npy";

enum { CHARACTER_BYTES = 4, MAX_META_BYTES = 64 << 20 };

typedef struct {
    const Input *input;
    const char *requested_name; // value of --array, or nullptr
    Dataset *dataset;
    ZipReader *zip;
    Meta meta; // empty until it is read
    bool accepts_sparse;
    char sparse_format[4]; // such as "csr", if SciPy wrote the file
} NpzReader;

static bool is_npz(const Input *input) {
    return input_has_magic(input, 0, "PK\3\4") || input_has_magic(input, 0, "PK\5\6");
}

static bool npz_is_complete(const Input *input, Error *err) {
    enum { END_RECORD_BYTES = 22 };
    return input_has_trailing_magic(input, END_RECORD_BYTES, "PK\5\6", 4, err);
}

static bool read_meta(NpzReader *reader, const NpyHeader *header, Error *err) {
    ByteSource *source = &reader->zip->source;
    const int64_t size = multiply_sizes(header->item_size, CHARACTER_BYTES);
    if (shape_get_element_count(&header->shape) != 1)
        return true; // not gsig's meta
    if (size < 0 || size != source->remaining || size > MAX_META_BYTES || reader->meta.json)
        return fail(err, "its meta is not one JSON string");
    const char *encoding = header->encoding.is_big_endian ? "UCS-4BE" : "UCS-4LE";
    char *characters = memory_alloc(size, 1, err);
    // UTF-8 fits in `size`
    char *text = characters ? memory_alloc_zeroed(size + 1, 1, err) : nullptr;
    const bool ok = text && source->read(source, characters, size, err) &&
                    text_convert(encoding, "UTF-8", characters, size, text, size, err) &&
                    (!meta_is_gsig_json(text) || meta_decode(text, &reader->meta, err));
    memory_free(text);
    memory_free(characters);
    return ok;
}

// Opens a second reader at the first element of the current member.
static ByteSource *reopen_member(const NpzReader *reader, Error *err) {
    ZipReader *zip = zip_open(reader->input, err);
    if (!zip)
        return nullptr;
    bool ok = true;
    while (ok && zip->index < reader->zip->index)
        ok = zip_next_member(zip, err);
    NpyHeader header;
    if (ok && npy_read_header(&zip->source, &header, err))
        return &zip->source;
    zip->source.destroy(&zip->source);
    return nullptr;
}

static bool read_array(NpzReader *reader, const char *name, const NpyHeader *header, Error *err) {
    if (dataset_find(reader->dataset, name))
        return fail(err, "has two arrays named '%s'", name);
    Array *array = dataset_add(reader->dataset, name, header->dtype, header->shape, err);
    if (!array)
        return false;
    // As in an npy, a mask becomes a black and white image.
    const bool is_main = reader->requested_name ? strcmp(name, reader->requested_name) == 0
                                                : reader->dataset->count == 1;
    if (is_main)
        reader->dataset->source.is_fractional = header->kind == 'b';
    if (!stored_is_deferred(array, header->encoding))
        return stored_load(array, header->encoding, &reader->zip->source, err);
    ByteSource *source = reopen_member(reader, err);
    return source && stored_attach(array, header->encoding, source, err);
}

// SciPy writes the indices before the format's name.
static bool may_be_sparse(const NpzReader *reader) {
    const Dataset *dataset = reader->dataset;
    return !reader->requested_name && reader->zip->source.remaining <= 3 * CHARACTER_BYTES &&
           (reader->accepts_sparse || dataset_find(dataset, "indptr") ||
            dataset_find(dataset, "col") || dataset_find(dataset, "offsets"));
}

// The format name is three letters, of one or four bytes each.
static bool read_sparse_format(NpzReader *reader, Error *err) {
    ByteSource *source = &reader->zip->source;
    char bytes[3 * CHARACTER_BYTES];
    const int64_t size = source->remaining;
    if (!source->read(source, bytes, size, err))
        return false;
    for (int64_t i = 0, length = 0; i < size && length < 3; i++)
        if (bytes[i] >= 'a' && bytes[i] <= 'z')
            reader->sparse_format[length++] = bytes[i];
    return true;
}

// Assembles the arrays that scipy.sparse.save_npz writes.
static bool assemble_sparse(const NpzReader *reader, Error *err) {
    static const struct {
        const char *format, *indices[2];
        int compressed;
    } layouts[] = {{"csr", {"indptr", "indices"}, 0},
                   {"csc", {"indices", "indptr"}, 1},
                   {"coo", {"row", "col"}, -1}};
    Dataset *dataset = reader->dataset;
    for (int i = 0; i < COUNT_OF(layouts); i++) {
        if (strcmp(reader->sparse_format, layouts[i].format) != 0)
            continue;
        Array *shape = dataset_find(dataset, "shape");
        SparseParts parts = {.values = dataset_find(dataset, "data"),
                             .compressed_axis = layouts[i].compressed,
                             .indices = {dataset_find(dataset, layouts[i].indices[0]),
                                         dataset_find(dataset, layouts[i].indices[1])}};
        if (!shape || array_get_element_count(shape) != 2 || !parts.values || !parts.indices[0] ||
            !parts.indices[1])
            return fail(err, "lacks the arrays of a sparse matrix with two axes");
        dtype_convert(parts.size, DTYPE_I64, shape->data, shape->dtype, 2);
        return sparse_assemble(&parts, dataset, err);
    }
    return fail(err, "is a sparse matrix in the %s format; save it after .tocsr()",
                reader->sparse_format);
}

static bool read_member(NpzReader *reader, Error *err) {
    const char *member = reader->zip->member, *dot = strrchr(member, '.');
    if (!dot || strcmp(dot, suffix) != 0)
        return fail(err, "is a ZIP archive but not an npz: it holds '%s'", member);
    if (dot - member >= MAX_NAME)
        return fail(err, "the name of '%s' is longer than %d characters", member, MAX_NAME - 1);
    char name[MAX_NAME];
    snprintf(name, sizeof name, "%.*s", (int)(dot - member), member);

    NpyHeader header;
    if (!npy_read_header(&reader->zip->source, &header, err)) {
        error_add_location(err, "%s: %s", reader->input->name, member);
        return false;
    }
    if (header.is_numeric)
        return read_array(reader, name, &header, err);
    if (header.kind == 'U' && strcmp(name, meta_name) == 0)
        return read_meta(reader, &header, err);
    if (may_be_sparse(reader) && strcmp(name, "format") == 0 && strchr("SU", header.kind))
        return read_sparse_format(reader, err);
    if (reader->requested_name && strcmp(name, reader->requested_name) == 0)
        return fail(err, "'%s' holds %s; save a plain array, such as float64", name,
                    npy_describe_contents(&header));
    log_warning("%s: '%s' holds %s, and is left out", reader->input->name, name,
                npy_describe_contents(&header));
    return true;
}

static bool find_main(const NpzReader *reader, Error *err) {
    Dataset *dataset = reader->dataset;
    if (dataset->count == 0)
        return fail(err, "holds no array of numbers");
    const Meta *meta = &reader->meta;
    if (meta->json && !meta_apply(meta, reader->input->name, dataset, err))
        return false;
    if (meta->json && dataset->main_index < 0 && !reader->requested_name)
        return fail(err, "has no array '%s', which its meta names as the main one", meta->main);
    if (!meta->json || dataset->main_index < 0)
        dataset->main_index = dataset->count == 1 ? 0 : -1;
    return true;
}

static bool npz_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    NpzReader reader = {.input = input,
                        .requested_name = options->array,
                        .accepts_sparse = options->accepts_sparse,
                        .dataset = dataset,
                        .zip = zip_open(input, err)};
    if (!reader.zip)
        return false;
    bool ok = zip_next_member(reader.zip, err);
    while (ok && reader.zip->member[0])
        ok = read_member(&reader, err) && zip_next_member(reader.zip, err);
    reader.zip->source.destroy(&reader.zip->source);
    const bool is_sparse = reader.sparse_format[0] &&
                           (options->accepts_sparse ||
                            (dataset_find(dataset, "shape") && dataset_find(dataset, "data")));
    ok = ok && (is_sparse ? assemble_sparse : find_main)(&reader, err);
    json_decref(reader.meta.json);
    return ok;
}

static bool begin_member(ZipWriter *zip, const char *name, NpyPrefix prefix, int64_t data_bytes,
                         Error *err) {
    char member[MAX_NAME + sizeof suffix];
    snprintf(member, sizeof member, "%s%s", name, suffix);
    return zip_add_member(zip, member, prefix.length + data_bytes, err) &&
           zip_write(zip, prefix.bytes, prefix.length, err);
}

static bool write_meta(ZipWriter *zip, const Dataset *dataset, Error *err) {
    char *text = meta_encode(dataset, err);
    const int64_t length = text ? (int64_t)strlen(text) : 0, size = length * CHARACTER_BYTES;
    uint32_t *characters = text ? memory_alloc(length, CHARACTER_BYTES, err) : nullptr;
    if (characters)
        dtype_convert(characters, DTYPE_U32, text, DTYPE_U8, length);
    const bool ok =
        characters &&
        begin_member(zip, meta_name, npy_make_prefix('U', length, &(Shape){}), size, err) &&
        zip_write(zip, characters, size, err);
    memory_free(characters);
    free(text);
    return ok;
}

typedef struct {
    ZipWriter *zip;
    int element_size;
} MemberSink;

static bool write_chunk(void *state, const Chunk *chunk, Error *err) {
    const MemberSink *sink = state;
    return zip_write(sink->zip, chunk->data, chunk->count * sink->element_size, err);
}

static bool write_array(ZipWriter *zip, Array *array, Error *err) {
    MemberSink sink = {.zip = zip, .element_size = dtype_get_size(array->dtype)};
    const NpyPrefix prefix =
        npy_make_prefix(dtype_get_kind(array->dtype), sink.element_size, &array->shape);
    return begin_member(zip, array->name, prefix, array_get_byte_count(array), err) &&
           array_stream(array, write_chunk, &sink, err);
}

static bool npz_write(Output *output, const WriteOptions *options, Dataset *dataset, Error *err) {
    (void)options;
    if (dataset_find(dataset, meta_name))
        return fail(err, "has an array named '%s', which gsig's npz keeps for itself; rename it",
                    meta_name);
    ZipWriter zip = {output, .members = memory_alloc(dataset->count + 1, sizeof(ZipMember), err)};
    if (!zip.members)
        return false;
    bool ok = write_meta(&zip, dataset, err);
    for (int i = 0; ok && i < dataset->count; i++)
        ok = write_array(&zip, &dataset->arrays[i], err);
    if (ok)
        ok = zip_finish(&zip, err);
    memory_free(zip.members);
    return ok;
}

const Format npz_format = {
    .name = "npz",
    .supports_non_finite = true,
    .extensions = (const char *const[]){"npz", nullptr},
    .use = USE_ALL,
    .table = TABLE_COLUMNS,
    .probe = is_npz,
    .is_complete = npz_is_complete,
    .read = npz_read,
    .write = npz_write,
};
