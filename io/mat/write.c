// A dataset as the variables of a version 5 file.
#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/axes/time_axis.h"
#include "io/file/fd_path.h"
#include "io/file/output.h"
#include "io/mat/library.h"
#include "io/mat/listing.h"
#include "io/mat/mat.h"
#include "io/mat/order.h"
#include "io/meta/meta.h"

// MATLAB cannot load a version 5 variable of 2 GiB or more, including its name and shape.
static const int64_t max_variable_bytes = INT32_MAX - 256;

typedef struct {
    Output *output;
    mat_t *mat;
    Dataset *dataset;
    int dims; // from --dims
} Writer;

// Returns the number of trailing axes of `array` that come first in the MAT variable.
static int count_leading_axes(const Dataset *dataset, const Array *array, int dims) {
    const Axes *source = dataset_get_source_axes(dataset);
    const json_int_t transform_dims =
        json_integer_value(json_object_get(dataset->transform, "dims"));
    if (axes_are_spatial_grid(source))
        return 2;
    if (transform_dims > 0)
        return (int)min64(transform_dims, MAX_DIMS);
    if (dataset->kind && !dataset->column_count)
        return axes_count_operation_dims(&array->axes);
    if (dims)
        return dims;
    if (axes_count_operation_dims(source) < source->ndim)
        return axes_count_operation_dims(source);
    return dataset_get_sample_axis(dataset)->role == ROLE_TIME ? 1 : MAX_DIMS;
}

static MatOrder get_axis_order(const Writer *writer, const Array *array) {
    return order_make_batch_last(array->shape.ndim,
                                 count_leading_axes(writer->dataset, array, writer->dims));
}

static bool is_identifier(const char *name) {
    for (const char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && *letter != '_')
            return false;
    return isalpha((unsigned char)*name);
}

static bool check_array(const Array *array, Error *err) {
    if (strcmp(array->name, "meta") == 0)
        return fail(err, "has an array named 'meta', which gsig keeps for itself; rename it");
    if (!is_identifier(array->name))
        return fail(err, "MATLAB takes no variable named '%s'; rename the array", array->name);
    return array_get_byte_count(array) <= max_variable_bytes ||
           fail(err, "'%s' takes %s, and a variable of a MAT file holds under 2 GiB; write npz",
                array->name, format_size(array_get_byte_count(array)).text);
}

// matio ignores most write errors, so this checks errno, which the caller must have cleared.
static bool check_written(const Writer *writer, bool ok, Error *err) {
    if (ok && errno != ENOSPC && errno != EDQUOT && errno != EFBIG && errno != EIO)
        return true;
    errno = errno ? errno : EIO;
    return output_fail(writer->output, err);
}

static bool write_variable(const Writer *writer, const char *name, MatType type, const Shape *sizes,
                           void *const components[2], Error *err) {
    size_t dims[MAX_DIMS] = {1, 1};
    for (int axis = 0; axis < sizes->ndim; axis++)
        dims[axis] = sizes->size[axis];
    mat_complex_split_t split = {components[0], components[1]};
    errno = 0;
    matvar_t *variable =
        matio.Mat_VarCreate(name, type.class_type, type.data_type, (int)max64(sizes->ndim, 2), dims,
                            components[1] ? &split : components[0],
                            MAT_F_DONT_COPY_DATA | (components[1] ? MAT_F_COMPLEX : 0));
    const bool ok = check_written(
        writer, variable && matio.Mat_VarWrite(writer->mat, variable, MAT_COMPRESSION_NONE) == 0,
        err);
    matio.Mat_VarFree(variable);
    return ok;
}

typedef struct {
    const Array *array;
    ColumnMajorData columns;
} GatherState;

static bool gather_chunk(void *state, const Chunk *chunk, Error *err) {
    (void)err;
    const GatherState *gather = state;
    columns_write_chunk(&gather->columns, gather->array, chunk);
    return true;
}

static bool write_array(const Writer *writer, Array *array, Error *err) {
    char *values = memory_alloc(array_get_byte_count(array), 1, err);
    if (!values)
        return false;
    char *imaginary =
        dtype_is_complex(array->dtype) ? values + array_get_byte_count(array) / 2 : nullptr;
    GatherState gather = {array, {get_axis_order(writer, array), {values, imaginary}}};
    Shape sizes = {.ndim = array->shape.ndim};
    for (int axis = 0; axis < sizes.ndim; axis++)
        sizes.size[axis] = array->shape.size[gather.columns.order.axes[axis]];
    const bool ok = array_stream(array, gather_chunk, &gather, err) &&
                    write_variable(writer, array->name, mat_get_type(array->dtype), &sizes,
                                   gather.columns.components, err);
    memory_free(values);
    return ok;
}

static bool write_meta(const Writer *writer, Error *err) {
    const Dataset *dataset = writer->dataset;
    json_t *orders = json_object();
    for (int i = 0; i < dataset->count; i++) {
        const MatOrder order = get_axis_order(writer, &dataset->arrays[i]);
        json_object_set_new(orders, dataset->arrays[i].name, order_to_json(&order));
    }
    char *text = meta_encode_with_key(dataset, MAT_AXES_KEY, orders, err);
    json_decref(orders);
    const int64_t length = text ? (int64_t)strlen(text) : 0;
    uint16_t *characters = text ? memory_alloc(length, sizeof *characters, err) : nullptr;
    if (characters)
        dtype_convert(characters, DTYPE_U16, text, DTYPE_U8, length);
    const bool ok =
        characters && write_variable(writer, "meta", (MatType){MAT_C_CHAR, MAT_T_UINT16},
                                     &(Shape){2, {1, length}}, (void *[2]){characters}, err);
    memory_free(characters);
    free(text);
    return ok;
}

// An undetected write error leaves the file shorter than its tags declare.
static bool verify_output(const Writer *writer, Error *err) {
    Input written = {.fd = writer->output->fd, .size = lseek(writer->output->fd, 0, SEEK_END)};
    Listing listing = {};
    errno = 0;
    bool ok = input_read(&written, 0, written.head, MAT_HEADER_BYTES, err) &&
              input_has_magic(&written, 0, MAT_GSIG_HEADER) &&
              listing_scan(&listing, &written, err);
    for (int i = 0; ok && i < listing.count; i++)
        ok = listing_check_values(&listing, &listing.variables[i], &written,
                                  listing.variables[i].offset, err);
    free(listing.variables);
    return check_written(writer, ok, err);
}

bool mat_write(Output *output, const WriteOptions *options, Dataset *dataset, Error *err) {
    for (int i = 0; i < dataset->count; i++)
        if (!check_array(&dataset->arrays[i], err))
            return false;
    if (!matio_load(err))
        return output_locate(output, err);
    if (!output_make_seekable(output, err))
        return false;
    double rate = axis_get_rate(dataset_get_sample_axis(dataset));
    const bool writes_rate =
        dataset_get_sample_axis(dataset)->unit[0] && !dataset_find(dataset, "fs");
    char header[MAT_HEADER_BYTES];
    snprintf(header, sizeof header, MAT_GSIG_HEADER "%d", dataset->count + 1 + writes_rate);
    errno = 0;
    const Writer writer = {
        .output = output,
        .mat = matio.Mat_CreateVer(get_fd_path(output->fd).text, header, MAT_FT_MAT5),
        .dataset = dataset,
        .dims = options->dims};
    if (!writer.mat)
        return check_written(&writer, false, err);
    bool ok = write_meta(&writer, err) &&
              (!writes_rate || write_variable(&writer, "fs", mat_get_type(DTYPE_F64), &(Shape){},
                                              (void *[2]){&rate}, err));
    for (int i = 0; ok && i < dataset->count; i++)
        ok = write_array(&writer, &dataset->arrays[i], err);
    errno = 0;
    const bool is_closed = matio.Mat_Close(writer.mat) == 0;
    return ok && check_written(&writer, is_closed, err) && verify_output(&writer, err);
}
