// Little-endian elements with no header.
#include <inttypes.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/lazy/stream.h"
#include "io/file/output.h"
#include "io/file/stored_array.h"
#include "io/format.h"

static bool check_complete_elements(int64_t bytes, DType dtype, Error *err) {
    return bytes % dtype_get_size(dtype) == 0 ||
           fail(err, "its %" PRId64 " bytes are not a whole number of %s; check --dtype", bytes,
                dtype_names[dtype]);
}

typedef struct {
    Stream stream;
    Input input;
    DType dtype;
    int64_t offset;
} RawStream;

static bool raw_stream_read(Stream *self, void *out, int64_t stride, int64_t requested,
                            int64_t *count, Error *err) {
    (void)stride;
    RawStream *raw = (RawStream *)self;
    const int size = dtype_get_size(raw->dtype);
    int64_t bytes = 0;
    const bool ok = input_read_next(&raw->input, &raw->offset, out, requested * size, &bytes, err);
    *count = bytes / size;
    return ok && check_complete_elements(raw->offset, raw->dtype, err);
}

static void raw_stream_destroy(Stream *self) {
    input_close(&((RawStream *)self)->input);
    memory_free(self);
}

static bool open_pipe_stream(const Input *input, DType dtype, Dataset *dataset, Error *err) {
    RawStream *raw = memory_alloc(1, sizeof *raw, err);
    if (!raw)
        return false;
    *raw = (RawStream){.stream = {.read = raw_stream_read, .destroy = raw_stream_destroy},
                       .dtype = dtype};
    Array *array = input_copy(&raw->input, input, err)
                       ? dataset_add(dataset, "data", dtype, (Shape){1, {UNKNOWN_LENGTH}}, err)
                       : nullptr;
    return stream_attach(&raw->stream, array);
}

// Other signatures are short enough for samples to match them by chance.
static void warn_of_header(const Input *input) {
    const Format *const checked_formats[] = {&wav_format, &aiff_format, &npy_format, &npz_format};
    for (int i = 0; i < COUNT_OF(checked_formats); i++)
        if (checked_formats[i]->probe(input))
            log_warning("%s: it begins as %s does, and --from raw takes that header for samples",
                        input->name, checked_formats[i]->name);
}

static bool raw_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    if (!options->has_dtype)
        return fail_usage(err, "raw input needs --dtype, such as --dtype float32");
    warn_of_header(input);
    Shape shape = options->shape;
    if (input->pipe >= 0 && shape.ndim == 0 && !dtype_is_complex(options->dtype))
        return open_pipe_stream(input, options->dtype, dataset, err);
    if (!input_spool(input, INT64_MAX, err))
        return false;
    if (shape.ndim == 0) {
        if (!check_complete_elements(input->size, options->dtype, err))
            return false;
        shape = (Shape){1, {input->size / dtype_get_size(options->dtype)}};
    }
    Array *array = dataset_add(dataset, "data", options->dtype, shape, err);
    if (!array)
        return false;
    if (array_get_byte_count(array) != input->size)
        return fail(err, "its %" PRId64 " bytes are not %s of %s; check --shape and --dtype",
                    input->size, format_shape(&shape).text, dtype_names[options->dtype]);
    ByteSource *source = byte_source_open(input, err);
    return source && stored_attach(array, (Encoding){}, source, err);
}

typedef struct {
    Output *output;
    int element_size;
} RawSink;

static bool write_block(void *state, const TimeBlock *block, Error *err) {
    const RawSink *sink = state;
    return output_write(sink->output, block->data, block->count * sink->element_size, err);
}

static bool raw_write(Output *output, const WriteOptions *options, Dataset *dataset, Error *err) {
    (void)options;
    Array *array = dataset_get_main(dataset);
    RawSink sink = {.output = output, .element_size = dtype_get_size(array->dtype)};
    if (dataset_get_row_count(dataset) == 1)
        return dataset_stream_blocks(dataset, write_block, &sink, err);
    return stored_write(output, array, err);
}

const Format raw_format = {
    .name = "raw",
    .supports_non_finite = true,
    .extensions = (const char *const[]){"raw", "bin", nullptr},
    .supports_mosaic = true,
    .can_read_pipe = true,
    .can_write_stream = true,
    .read = raw_read,
    .use = USE_ARRAY,
    .table = TABLE_MATRIX,
    .write = raw_write,
};
