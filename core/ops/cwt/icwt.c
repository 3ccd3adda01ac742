#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/ops/cwt/cwt.h"
#include "core/ops/cwt/result.h"
#include "core/ops/cwt/row_sum.h"
#include "core/ops/cwt/rows.h"

// The validated inputs of the inverse transform.
typedef struct {
    Array *cfs, *freq, *residual;
    Shape shape; // Shape of the reconstructed signal.
    bool is_complex_signal;
    double constant;
    double l2_gain; // A row's gain times the square root of its frequency; 0 under the L1 norm.
    bool is_real;   // The wavelet is real.
} Coefficients;

static bool find_array(const Dataset *dataset, const char *name, Array **array, Error *err) {
    *array = dataset_find(dataset, name);
    return *array || fail(err, "the array '%s' is missing", name);
}

static bool check_transform(const Dataset *dataset, Coefficients *coefficients, Error *err) {
    if (dataset->kind != &cwt_result)
        return fail(err,
                    "not the coefficients of a cwt; make them with gsig cwt INPUT -o FILE.npz");
    const char *values = nullptr;
    json_int_t step = 0;
    int is_complex_signal = 0;
    json_error_t json_error;
    if (json_unpack_ex(dataset->transform, &json_error, 0, "{s:s, s:I, s:b, s:F}", "values",
                       &values, "step", &step, "complex_input", &is_complex_signal, "constant",
                       &coefficients->constant))
        return fail(err, "the description of the transform is damaged: %s", json_error.text);
    if (!(coefficients->constant > 0))
        return fail(err, "the transform's constant is %g, not positive", coefficients->constant);
    if (strcmp(values, cwt_values_names[VALUES_COMPLEX]) != 0)
        return fail(err, "holds only the %s; an inverse needs --values complex", values);
    if (step != 1)
        return fail(err, "was made with --step %lld; an inverse needs every column", step);
    if (json_is_true(json_object_get(dataset->transform, "listed_rows")) ||
        json_is_array(json_object_get(dataset->transform, "cycles")))
        return fail(err,
                    "was made with --freqs or a range of --cycles, whose rows have no inverse");
    const char *wavelet = json_string_value(json_object_get(dataset->transform, "wavelet"));
    const json_t *gain = json_object_get(dataset->transform, "l2_gain");
    coefficients->l2_gain = json_number_value(gain);
    if (json_object_get(dataset->transform, "norm") && !(coefficients->l2_gain > 0))
        return fail(err, "the description of the transform is damaged: its norm has no 'l2_gain'");
    coefficients->is_real =
        wavelet && strcmp(wavelet, cwt_wavelet_names[WAVELET_MEXH]) == 0 && !is_complex_signal;
    coefficients->is_complex_signal = is_complex_signal;
    return true;
}

static bool check_arrays(const Dataset *dataset, bool is_full_band, Coefficients *coefficients,
                         Error *err) {
    if (!find_array(dataset, "cfs", &coefficients->cfs, err) ||
        !find_array(dataset, "freq", &coefficients->freq, err) ||
        (is_full_band && !find_array(dataset, "residual", &coefficients->residual, err)))
        return false;
    const Shape *shape = &coefficients->cfs->shape;
    const int inner_ndim = coefficients->is_complex_signal ? 3 : 2,
              outer_ndim = shape->ndim - inner_ndim;
    if (coefficients->is_real ? dtype_is_integer(coefficients->cfs->dtype)
                              : !dtype_is_complex(coefficients->cfs->dtype))
        return fail(err, "'cfs' is %s, not %s", dtype_names[coefficients->cfs->dtype],
                    coefficients->is_real ? "floating point" : "complex");
    if (outer_ndim < 0 || (coefficients->is_complex_signal && shape->size[outer_ndim] != 2) ||
        !shape_get_element_count(shape) ||
        shape->size[shape->ndim - 2] != array_get_element_count(coefficients->freq))
        return fail(err, "'cfs' has the shape %s, which does not fit 'freq', %s",
                    format_shape(shape).text, format_shape(&coefficients->freq->shape).text);
    coefficients->shape = *shape;
    coefficients->shape.ndim = outer_ndim + 1;
    coefficients->shape.size[outer_ndim] = shape_get_last_size(shape);
    if (is_full_band && !shape_equal(&coefficients->residual->shape, &coefficients->shape))
        return fail(err, "'residual' has the shape %s, but 'cfs' needs %s",
                    format_shape(&coefficients->residual->shape).text,
                    format_shape(&coefficients->shape).text);
    return true;
}

static bool compute_row_weights(const IcwtParams *params, const Coefficients *coefficients,
                                double *weights, Error *err) {
    Array *freq = coefficients->freq;
    if (!array_cast(freq, DTYPE_F64, err))
        return false;
    const double *frequencies = freq->data;
    const int64_t row_count = array_get_element_count(freq);
    bool has_selected_row = false;
    for (int64_t row = 0; row < row_count; row++) {
        const bool is_selected = cwt_is_in_band(frequencies[row], params->fmin, params->fmax);
        const double gain =
            coefficients->l2_gain > 0 ? coefficients->l2_gain / sqrt(frequencies[row]) : 1;
        weights[row] = is_selected ? 1 / coefficients->constant / gain : 0;
        has_selected_row |= is_selected;
    }
    return has_selected_row || fail(err, "the band holds no row: they run from %.4g to %.4g",
                                    frequencies[row_count - 1], frequencies[0]);
}

static bool add_residual(Array *residual, Array *sum, Error *err) {
    if (!array_cast(residual, sum->dtype, err))
        return false;
    const int64_t count = array_get_byte_count(sum) / (int64_t)sizeof(double);
    for (int64_t i = 0; i < count; i++)
        ((double *)sum->data)[i] += ((const double *)residual->data)[i];
    return true;
}

static bool sum_rows(const IcwtParams *params, const Coefficients *coefficients, double *weights,
                     Array *sum, Error *err) {
    if (!compute_row_weights(params, coefficients, weights, err))
        return false;
    if (!array_alloc_zeroed(sum, array_get_element_count(sum), err))
        return false;
    RowSum rows = {.dtype = coefficients->cfs->dtype,
                   .row_count = array_get_element_count(coefficients->freq),
                   .length = shape_get_last_size(&coefficients->shape),
                   .is_complex_signal = coefficients->is_complex_signal,
                   .weights = weights,
                   .sum = sum->data};
    return array_stream(coefficients->cfs, row_sum_add, &rows, err) &&
           (!coefficients->residual || add_residual(coefficients->residual, sum, err));
}

bool icwt_run(const IcwtParams *params, Dataset *dataset, const Context *context, Error *err) {
    Coefficients coefficients = {};
    const bool is_full_band = params->fmin == 0 && params->fmax == 0;
    if (!check_transform(dataset, &coefficients, err) ||
        !check_arrays(dataset, is_full_band, &coefficients, err))
        return false;

    Dataset result = {};
    Array *data = dataset_add(&result, "data",
                              get_float_dtype(coefficients.is_complex_signal, PRECISION_DOUBLE),
                              coefficients.shape, err);
    double *weights =
        memory_alloc(array_get_element_count(coefficients.freq), sizeof *weights, err);
    const bool ok =
        data && weights && sum_rows(params, &coefficients, weights, data, err) &&
        array_cast(data, get_float_dtype(coefficients.is_complex_signal, context->precision), err);
    if (ok) {
        data->axes = dataset->source.axes;
        dataset_replace(dataset, &result);
    }
    memory_free(weights);
    dataset_free(&result);
    return ok;
}
