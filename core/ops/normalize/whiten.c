// All steps use double precision, since the spectral density may span twenty orders of magnitude.
#include "core/ops/normalize/whiten.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/array/gather.h"
#include "core/data/missing/missing.h"
#include "core/fft/fft.h"
#include "core/fft/sizes.h"
#include "core/ops/calc/evaluate.h"
#include "core/ops/reduce/reducer.h"

// Replaces an array of (rows, size) with the spectra of its rows, or the reverse, by `direction`.
static bool transform_rows(Array *array, int64_t size, FftDirection direction, Device device,
                           Error *err) {
    const int64_t row_count = array->shape.size[0];
    const bool is_forward = direction == FFT_FORWARD;
    FftShape shape = fft_make_1d_shape(size, row_count, PRECISION_DOUBLE);
    shape.is_real = true;
    Array out = {.dtype = is_forward ? DTYPE_C128 : DTYPE_F64,
                 .shape = {2, {row_count, is_forward ? size / 2 + 1 : size}}};
    void *input = array_make_writable_on(array, array->dtype, device, err);
    void *output = input ? array_alloc_on(&out, device, err) : nullptr;
    const bool ok = output && fft_run_once(&shape, direction, device, input, output, err);
    array_free(array);
    *array = out;
    return ok;
}

// Evaluates `text`, in which `m` is the mean of each row and `i` is the column index.
static bool taper_rows(Array *array, const char *text, const Context *context, Error *err) {
    const Shape means = {2, {array->shape.size[0], 1}};
    Reducer reducer = {.statistic = STATISTIC_MEAN, .context = *context};
    bool ok = reducer_add(&reducer, array, (Lines){means.size[0], array->shape.size[1], 1}, err);
    Variable variables[] = {{.name = "m", .view = view_broadcast(&array->shape, &means)},
                            {.name = "i", .view = view_from_axis(&array->shape, 1), .step = 1}};
    if (ok)
        variables->array = reducer_move_result(&reducer.result, means);
    reducer_free(&reducer);
    return ok && array_evaluate(array, &(Formula){text, variables, 2, true}, context, err);
}

// Sets `spectrum` to the root mean square of each bin, (rows, window / 2 + 1), on the host.
static bool measure_spectrum(Array *signal, int64_t window, const Context *context, Array *spectrum,
                             Error *err) {
    const int64_t row_count = signal->shape.size[0], length = signal->shape.size[1];
    const int64_t hop = window - window / 2, count = (length - window) / hop + 1;
    View view = view_from_offset(0);
    view_add_axis(&view, window, 1, err), view_add_axis(&view, count, hop, err),
        view_add_axis(&view, row_count, length, err);
    Array frames = {.dtype = DTYPE_F64, .shape = {2, {row_count * count, window}}};
    Reducer reducer = {.statistic = STATISTIC_RMS, .context = *context};
    char hann[64];
    snprintf(hann, sizeof hann, "(a-m)*sin(pi*i/%" PRId64 ")^2", window);
    bool ok = array_gather(signal, &view, &frames, err) &&
              taper_rows(&frames, hann, context, err) &&
              transform_rows(&frames, window, FFT_FORWARD, context->device, err) &&
              array_apply_expression(&frames, "abs(a)", context, err) &&
              reducer_add(&reducer, &frames, (Lines){row_count, count, window / 2 + 1}, err);
    if (ok)
        *spectrum = reducer_move_result(&reducer.result, (Shape){2, {row_count, window / 2 + 1}});
    reducer_free(&reducer);
    array_free(&frames);
    return ok && array_load(spectrum, err);
}

// The density is interpolated between its bins. Removing the mean zeroes bin 0, so bin 1 replaces
// it. The squares of a Hann window sum to 3/8 of its length.
static bool make_gains(const Array *spectrum, int64_t window, int64_t size, Array *gains,
                       Error *err) {
    const int64_t bin_count = spectrum->shape.size[1], point_count = size / 2 + 1;
    *gains = (Array){.dtype = DTYPE_F64, .shape = {2, {spectrum->shape.size[0], point_count}}};
    if (!array_alloc(gains, err))
        return false;
    const double scale = sqrt(0.375 * (double)window) / (double)size;
#pragma omp parallel for if (array_get_element_count(gains) > 1 << 16)
    for (int64_t i = 0; i < array_get_element_count(gains); i++) {
        const double *row = (const double *)spectrum->data + i / point_count * bin_count;
        const double position = fmax(1, (double)(i % point_count) * (double)window / (double)size);
        const int64_t below = min64((int64_t)position, bin_count - 1),
                      above = min64(below + 1, bin_count - 1);
        const double fraction = position - floor(position);
        const double amplitude =
            hypot(sqrt(1 - fraction) * row[below], sqrt(fraction) * row[above]);
        ((double *)gains->data)[i] = amplitude > 0 && i % point_count ? scale / amplitude : 0;
    }
    return true;
}

// Pads each row with zeros to `size`, an efficient FFT size.
static bool pad_rows(Array *signal, int64_t size, const Context *context, Error *err) {
    const int64_t row_count = signal->shape.size[0], length = signal->shape.size[1];
    if (size == length)
        return true;
    Array padded = {.dtype = DTYPE_F64, .shape = {2, {row_count, size}}};
    bool ok = array_load(signal, err) && array_alloc_zeroed(&padded, row_count * size, err);
    for (int64_t row = 0; ok && row < row_count; row++)
        memcpy((double *)padded.data + row * size, (double *)signal->data + row * length,
               length * sizeof(double));
    array_free(signal);
    *signal = padded;
    return ok && array_move_to_device(signal, DTYPE_F64, context->device, err);
}

static bool whiten_rows(Array *signal, int64_t window, const Context *context, Error *err) {
    const Shape shape = signal->shape;
    const int64_t size = fft_get_smooth_size(shape.size[1]);
    char tukey[128];
    snprintf(tukey, sizeof tukey, "(a-m)*sin(pi/2*min(min(i, %" PRId64 "-i)*4/%" PRId64 ", 1))^2",
             shape.size[1] - 1, window);
    Array spectrum = {};
    Variable gains = {.name = "g"};
    bool ok = array_move_to_device(signal, DTYPE_F64, context->device, err) &&
              measure_spectrum(signal, window, context, &spectrum, err) &&
              taper_rows(signal, tukey, context, err) && pad_rows(signal, size, context, err) &&
              transform_rows(signal, size, FFT_FORWARD, context->device, err) &&
              make_gains(&spectrum, window, size, &gains.array, err);
    array_free(&spectrum);
    gains.view = view_broadcast(&signal->shape, &signal->shape);
    ok = ok && array_evaluate(signal, &(Formula){"a*g", &gains, 1, true}, context, err) &&
         transform_rows(signal, size, FFT_INVERSE, context->device, err);
    const View unpadded = view_from_box(&(Box){.shape = shape}, &signal->shape);
    return ok && array_rearrange(signal, &unpadded, shape, err);
}

bool whiten_axis(Array *array, int axis_index, Measure window, const Context *context, Error *err) {
    enum { MIN_WINDOW_LENGTH = 8 };
    const int last = array->shape.ndim - 1;
    const int64_t length = array->shape.size[axis_index];
    double window_length = 0;
    if (!axis_convert_length(&array->axes.items[axis_index], window, &window_length, err) ||
        !missing_count_values(array, &(int64_t){0}, err))
        return false;
    if (array->has_missing_values || dtype_is_complex(array->dtype))
        return fail(err, "--whiten takes a real signal with no missing values");
    if (!(round(window_length) >= MIN_WINDOW_LENGTH && round(window_length) <= (double)length))
        return fail(err, "--whiten %g%s is %.6g samples; give from %d to its length, %" PRId64,
                    window.value, window.unit, window_length, MIN_WINDOW_LENGTH, length);
    if (!array_move_axis(array, axis_index, last, err))
        return false;
    Context double_context = *context;
    double_context.precision = PRECISION_DOUBLE;
    const Shape shape = array->shape;
    Array rows = array_move(array);
    rows.shape = (Shape){2, {array_get_element_count(array) / length, length}};
    const bool ok = whiten_rows(&rows, llround(window_length), &double_context, err);
    array_move_elements(array, &rows);
    array->shape = shape;
    array->axes.values = (ValueAxis){.labels = array->axes.values.labels};
    return ok && array_apply_expression(array, "a", context, err) &&
           array_move_axis(array, last, axis_index, err);
}
