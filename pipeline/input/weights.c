#include "pipeline/input/weights.h"

#include <complex.h>

#include "core/base/numbers.h"
#include "core/data/missing/find.h"
#include "io/formats.h"
#include "io/io.h"

// The largest sum, relative to the sum of magnitudes, that single-precision rounding leaves when
// weights cancel.
static const double ZERO_SUM_TOLERANCE = 1e-6;

// A CSV file with a time column is an impulse response. Any other file is read with `options`.
static bool read_kernel(Input *file, const ReadOptions *options, Dataset *kernel,
                        const Format **format, Error *err) {
    *format = format_detect(file, err);
    if (!*format)
        return false;
    if (options->dims == 1 && *format == &csv_format) {
        ReadOptions signal_options = *options;
        signal_options.time_column = nullptr;
        signal_options.is_matrix = false;
        if (!io_read_input(file, &signal_options, kernel, format, err))
            return false;
        if (kernel_is_impulse_response(dataset_get_main(kernel)))
            return true;
        dataset_free(kernel);
    }
    return io_read_input(file, options, kernel, format, err);
}

static bool read_file(const char *path, const ReadOptions *read_options, const Dataset *input,
                      int dims, Dataset *kernel, const Format **format, Error *err) {
    if (format_find_by_extension(path) == &raw_format)
        return fail(err, "a kernel cannot be raw; make it an npy with gsig convert");
    // Reading a CSV as a matrix with no time column retains every row and column. MAT shapes follow
    // `dims`.
    const ReadOptions options = {.time_column = "none",
                                 .encoding = read_options->encoding,
                                 .decimal = read_options->decimal,
                                 .separator = read_options->separator,
                                 .dims = dims,
                                 .is_matrix = true,
                                 .is_volume = axes_are_volume(&dataset_get_main(input)->axes),
                                 .allows_missing = true};
    Input file;
    bool ok = input_open(&file, path, err);
    if (ok)
        ok = read_kernel(&file, &options, kernel, format, err);
    input_close(&file);
    return ok;
}

static bool load_weights(const OperandRequest *request, const ReadOptions *read_options,
                         const Dataset *input, int dims, Dataset *kernel, const Format **format,
                         Error *err) {
    if (request->origin == ORIGIN_NAMED) {
        Array *weights = dataset_add(kernel, "", DTYPE_F64, (Shape){}, err);
        return weights && named_kernel_build(&request->named, dims, input, weights, err);
    }
    const bool ok = request->dataset
                        ? dataset_shallow_copy(request->dataset, kernel, err)
                        : read_file(request->text, read_options, input, dims, kernel, format, err);
    if (!ok || !dataset_require_plain(kernel, err))
        return false;
    Array *weights = dataset_get_main(kernel);
    if (array_get_element_count(weights) == 0)
        return fail(err, "is empty: its shape is %s", format_shape(&weights->shape).text);
    return array_make_writable_on(
        weights, dtype_is_complex(weights->dtype) ? DTYPE_C128 : DTYPE_F64, DEVICE_CPU, err);
}

bool weights_load(const OperandRequest *request, const ReadOptions *read_options,
                  const Dataset *input, int dims, Dataset *kernel, const Format **format,
                  Error *err) {
    *format = nullptr;
    if (!load_weights(request, read_options, input, dims, kernel, format, err))
        return false;
    const Array *weights = dataset_get_main(kernel);
    if (request->origin == ORIGIN_NAMED &&
        named_kernel_is_in_lines(&request->named, &weights->shape))
        return true;
    const int64_t count = array_get_element_count(weights);
    const int64_t missing_index = find_missing(make_reals(weights->data, weights->dtype), 0, count);
    return missing_index == count ||
           fail(err, "weight %s of the kernel is empty, NaN or infinite",
                format_element_index(&weights->shape, missing_index).text);
}

bool weights_fit(Array *weights, bool is_text, const Shape *input, int dims, Error *err) {
    Shape *shape = &weights->shape;
    const AxisFamily family = axes_get_family(&weights->axes);
    is_text &= !kernel_is_impulse_response(weights);
    if (is_text && dims == 1 && (shape->size[0] == 1 || shape->size[1] == 1))
        *shape = (Shape){1, {shape_get_element_count(shape)}};
    if (is_text && dims == 1 && shape->ndim == 2)
        return fail(err,
                    "a CSV kernel for a signal is one row or one column, not %s; for one on each "
                    "channel, use npy or audio",
                    format_shape(shape).text);
    const int declared_dims = family != FAMILY_UNNAMED ? axes_count_operation_dims(&weights->axes)
                              : is_text                ? 2
                                                       : dims;
    const int kernel_dims = (int)min64(shape->ndim, declared_dims);
    const int batch_dims = shape->ndim - kernel_dims;
    if (kernel_dims > dims ||
        ((family != FAMILY_TIME || dims > 1) && batch_dims + dims > input->ndim))
        return fail(err, "the kernel, %s, has more axes than the input, %s, convolved along %d",
                    format_shape(shape).text, format_shape(input).text, dims);
    if (batch_dims + dims > MAX_DIMS)
        return fail(err, "its shape, %s, has too many axes", format_shape(shape).text);
    Shape fitted = {.ndim = batch_dims + dims};
    for (int axis = 0; axis < fitted.ndim; axis++)
        fitted.size[axis] = axis < batch_dims ? shape->size[axis]
                            : axis < fitted.ndim - kernel_dims
                                ? 1
                                : shape->size[axis - (dims - kernel_dims)];
    *shape = fitted;
    return true;
}

static double complex get_weight(const Array *weights, int64_t index) {
    return dtype_is_complex(weights->dtype) ? ((double complex *)weights->data)[index]
                                            : ((double *)weights->data)[index];
}

bool weights_scale_to_unit_sum(const OperandRequest *request, int dims, Array *weights,
                               Error *err) {
    // A Laplacian's sum differs from zero only by truncation error.
    const bool is_laplacian = request->origin == ORIGIN_NAMED && request->named.kind == KERNEL_LOG;
    int64_t channel_size = 1;
    for (int axis = weights->shape.ndim - dims; axis < weights->shape.ndim; axis++)
        channel_size *= weights->shape.size[axis];
    for (int64_t first = 0; first < array_get_element_count(weights); first += channel_size) {
        double complex sum = 0;
        double magnitude_sum = 0;
        for (int64_t i = first; i < first + channel_size; i++) {
            sum += get_weight(weights, i);
            magnitude_sum += cabs(get_weight(weights, i));
        }
        if (is_laplacian || cabs(sum) <= ZERO_SUM_TOLERANCE * magnitude_sum)
            return fail(err, "the kernel sums to zero; leave out --normalize-kernel");
        for (int64_t i = first; i < first + channel_size; i++) {
            if (dtype_is_complex(weights->dtype))
                ((double complex *)weights->data)[i] /= sum;
            else
                ((double *)weights->data)[i] /= creal(sum);
        }
    }
    return true;
}
