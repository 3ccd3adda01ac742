#include <math.h>
#include <stdlib.h>

#include "core/ops/dwt/dwt.h"
#include "tests/unit/check.h"

// Returns x[i] of the signal extended by `mode`, by applying one reflection or period at a time.
static double get_extended_sample(const double *x, int64_t n, DwtMode mode, int64_t i) {
    if (i >= 0 && i < n)
        return x[i];
    const int64_t edge = i < 0 ? 0 : n - 1, inward = i < 0 ? 1 : -1;
    if (mode == MODE_ZERO)
        return 0;
    if (mode == MODE_SYMMETRIC || mode == MODE_ANTISYMMETRIC)
        return (mode == MODE_SYMMETRIC ? 1 : -1) *
               get_extended_sample(x, n, mode, 2 * edge - i - inward);
    if (mode == MODE_EDGE || n == 1 || (mode == MODE_PERIODIZATION && i == n && n % 2))
        return x[edge];
    if (mode == MODE_PERIODIC || mode == MODE_PERIODIZATION)
        return get_extended_sample(x, n, mode,
                                   i + inward * (mode == MODE_PERIODIC ? n : n + n % 2));
    if (mode == MODE_SMOOTH)
        return x[edge] + (double)llabs(i - edge) * (x[edge] - x[edge + inward]);
    const double mirrored_sample = get_extended_sample(x, n, mode, 2 * edge - i);
    return mode == MODE_REFLECT ? mirrored_sample : 2 * x[edge] - mirrored_sample;
}

static void lift_in_place(DwtScheme scheme, double *x, int64_t n) {
    const double factors[] = {-1.586134342059924, -0.052980118572961, 0.882911075530934,
                              0.443506852043971};
    for (int step = 0; n > 1 && step < (scheme == SCHEME_CDF53 ? 2 : 4); step++)
        for (int64_t i = 1 - step % 2; i < n; i += 2) {
            const double sum = get_extended_sample(x, n, MODE_REFLECT, i - 1) +
                               get_extended_sample(x, n, MODE_REFLECT, i + 1);
            x[i] += scheme == SCHEME_CDF97 ? factors[step] * sum
                    : step                 ? floor((sum + 2) / 4)
                                           : -floor(sum / 2);
        }
    for (int64_t i = 0; n > 1 && scheme == SCHEME_CDF97 && i < n; i++)
        x[i] *= i % 2 ? 1.230174104914001 : 1 / 1.230174104914001;
}

static double compute_coefficient(const DwtLayout *layout, const double *x, int64_t n,
                                  int is_highpass, int64_t k) {
    const DwtWavelet *wavelet = layout->wavelet;
    if (wavelet->scheme != SCHEME_FILTERS)
        return x[2 * k + is_highpass];
    const int64_t centre =
        2 * k + (layout->mode == MODE_PERIODIZATION ? wavelet->tap_count / 2 : 1);
    double sum = 0;
    for (int j = 0; j < wavelet->tap_count; j++)
        sum += get_extended_sample(x, n, layout->mode, centre - j) *
               (is_highpass ? (j % 2 ? 1 : -1) * wavelet->synthesis[j] : wavelet->analysis[j]);
    return sum;
}

static Array compute_subband(const DwtLayout *layout, const Array *data, int axis,
                             int is_highpass) {
    const int64_t n = data->shape.size[axis];
    const bool uses_lifting = layout->wavelet->scheme != SCHEME_FILTERS;
    const int64_t m = uses_lifting ? (n + !is_highpass) / 2
                      : layout->mode == MODE_PERIODIZATION
                          ? (n + 1) / 2
                          : (n + layout->wavelet->tap_count - 1) / 2;
    Shape shape = data->shape;
    shape.size[axis] = m;
    int64_t inner_size = 1;
    for (int later_axis = axis + 1; later_axis < shape.ndim; later_axis++)
        inner_size *= shape.size[later_axis];
    Array subband = allocate_array(DTYPE_F64, shape),
          line = allocate_array(DTYPE_F64, (Shape){1, {n}});
    double *x = line.data;
    if (!data->data)
        abort();
    for (int64_t index = 0; m && index < array_get_element_count(&subband) / m; index++) {
        const int64_t outer_index = index / inner_size, inner_index = index % inner_size;
        for (int64_t i = 0; i < n; i++)
            x[i] = ((double *)data->data)[(outer_index * n + i) * inner_size + inner_index];
        if (uses_lifting)
            lift_in_place(layout->wavelet->scheme, x, n);
        for (int64_t k = 0; k < m; k++)
            ((double *)subband.data)[(outer_index * m + k) * inner_size + inner_index] =
                compute_coefficient(layout, x, n, is_highpass, k);
    }
    array_free(&line);
    return subband;
}

static Dataset compute_reference(const DwtLayout *layout, const Array *data) {
    Dataset bands = {};
    Error err;
    Array approx = copy_array_as(data, DTYPE_F64);
    for (int level = 1; level <= layout->levels; level++) {
        Array subbands[DWT_MAX_BANDS] = {approx};
        for (int axis_index = 0; axis_index < layout->dims; axis_index++)
            for (int64_t code = (1 << axis_index) - 1; code >= 0; code--) {
                Array parent_band = subbands[code];
                for (int is_highpass = 0; is_highpass < 2; is_highpass++)
                    subbands[2 * code + is_highpass] =
                        compute_subband(layout, &parent_band,
                                        data->shape.ndim - layout->dims + axis_index, is_highpass);
                array_free(&parent_band);
            }
        approx = subbands[0];
        for (int code = level < layout->levels; code < 1 << layout->dims; code++)
            array_set_buffer(dataset_add(&bands, dwt_format_band_name(layout, level, code).text,
                                         DTYPE_F64, subbands[code].shape, &err),
                             subbands[code].buffer);
    }
    return bands;
}

static double find_max_magnitude(const Dataset *bands) {
    double max_magnitude = 0;
    for (const Array *band = bands->arrays; band < bands->arrays + bands->count; band++)
        for (int64_t i = 0; i < array_get_element_count(band); i++)
            max_magnitude = fmax(max_magnitude, fabs(((double *)band->data)[i]));
    return max_magnitude;
}

static double compute_band_error(Dataset *actual, const Dataset *expected, double max_magnitude) {
    double error = actual->count == expected->count ? 0 : INFINITY;
    for (int i = 0; i < expected->count; i++) {
        Array *band = dataset_find(actual, expected->arrays[i].name);
        Error err;
        error = fmax(error, band && array_load(band, &err)
                                ? compute_relative_error(band, &expected->arrays[i], max_magnitude)
                                : INFINITY);
    }
    return error;
}

// The inverse is compared with the source. Its error is also relative to the coefficients'
// magnitude, because it undoes their growth. PyWavelets' taps of the symlets and biorthogonal
// wavelets invert only to 1e-10.
static void compare_with_reference(DwtLayout layout) {
    const bool is_integer = layout.wavelet->scheme == SCHEME_CDF53;
    if (layout.wavelet->scheme != SCHEME_FILTERS)
        layout.mode = MODE_REFLECT;
    layout.levels = (int)min64(layout.levels, dwt_get_max_levels(&layout));
    const DwtParams params = {layout.wavelet, layout.levels, true, .mode = layout.mode};
    Array data =
        make_random_array(layout.dtype, layout.shape, 100, layout.dtype == DTYPE_U16 ? 9000 : 60);
    Dataset expected = {};
    for (Backend backend; next_backend(&backend);) {
        if (!expected.count)
            expected = compute_reference(&layout, &data);
        const double max_magnitude = fmax(find_max_magnitude(&expected), 100);
        Dataset dataset = make_dataset(&data);
        Error err = {};
        backend.context.dims = layout.dims;
        bool ok = dwt_run(&params, &dataset, &backend.context, &err);
        const double forward_error =
            ok ? compute_band_error(&dataset, &expected, max_magnitude) : INFINITY;
        ok = ok && idwt_run(&(IdwtParams){}, &dataset, &backend.context, &err) &&
             array_load(dataset_get_main(&dataset), &err);
        const double inverse_error =
            ok ? compute_relative_error(dataset_get_main(&dataset), &data, max_magnitude)
               : INFINITY;
        const double tolerance = is_integer                                      ? 0
                                 : backend.context.precision == PRECISION_DOUBLE ? 1e-11
                                                                                 : 2e-6;
        expect(forward_error <= tolerance &&
                   inverse_error <= (is_integer ? 0 : fmax(tolerance, 1e-9)),
               "%s: errors %.3g and %.3g back for %s, %s, %d levels in %d-D of %s %s %s",
               backend.name, forward_error, inverse_error, layout.wavelet->name,
               dwt_mode_names[layout.mode], layout.levels, layout.dims, dtype_names[layout.dtype],
               format_shape(&layout.shape).text, err.message);
        dataset_free(&dataset);
    }
    dataset_free(&expected);
    array_free(&data);
}

static DwtLayout make_random_layout(const char *wavelet, int dims, double max_length) {
    const DType dtypes[] = {DTYPE_U8, DTYPE_U16, DTYPE_I16, DTYPE_F32};
    DwtLayout layout = {.wavelet = dwt_find_wavelet(wavelet), .dims = dims};
    layout.mode = random_between(MODE_ZERO, MODE_ANTIREFLECT);
    layout.levels = (int)random_between(1, layout.wavelet->scheme == SCHEME_FILTERS ? 3 : 9);
    layout.dtype = dtypes[random_between(0, layout.wavelet->scheme == SCHEME_CDF53 ? 2 : 3)];
    if (random_uniform() < 0.3)
        layout.shape.size[layout.shape.ndim++] = random_between(2, 3);
    for (int axis = 0; axis < dims; axis++)
        layout.shape.size[layout.shape.ndim++] = (int64_t)pow(max_length, random_uniform());
    return layout;
}

static const double max_lengths[] = {0, 20000, 400, 45};

static void test_lifting_on_random_shapes(void) {
    for (int trial = 0; trial < 180; trial++)
        compare_with_reference(make_random_layout(trial % 2 ? "cdf53" : "cdf97", 1 + trial % 3,
                                                  max_lengths[1 + trial % 3]));
}

// The widths are near those of the GPU's strips and the CPU's tiles, and cover each parity of two
// fused levels.
static void test_lifting_at_tile_boundaries(void) {
    const int64_t widths[] = {32,  33,  34,  35,  223, 224,  225,  226,
                              232, 448, 464, 704, 705, 2047, 2050, 4104};
    for (int i = 0; i < 4 * COUNT_OF(widths); i++) {
        DwtLayout layout = make_random_layout(i / 4 % 2 == i % 2 ? "cdf53" : "cdf97", 2, 1);
        layout.shape.size[layout.shape.ndim - 2] = (widths[i / 4] < 300 ? 200 : 32) + i % 4;
        layout.shape.size[layout.shape.ndim - 1] = widths[i / 4];
        compare_with_reference(layout);
    }
    compare_with_reference((DwtLayout){dwt_find_wavelet("cdf53"), .dims = 2, .levels = 2,
                                       .shape = {2, {1, 704}}, DTYPE_U8});
    compare_with_reference((DwtLayout){dwt_find_wavelet("cdf97"), .dims = 2, .levels = 20,
                                       .shape = {2, {140000, 2}}, DTYPE_U8});
    compare_with_reference((DwtLayout){dwt_find_wavelet("cdf53"), .dims = 2, .levels = 3,
                                       .shape = {3, {2500, 9, 8}}, DTYPE_U8});
}

static void test_filter_banks_on_random_shapes(void) {
    const char *const names[] = {"haar", "db2",   "coif1", "db4",  "bior4.4", "coif2",   "db7",
                                 "sym8", "coif3", "db10",  "db11", "db15",    "rbio2.2", "db20"};
    for (int trial = 0; trial < 12 * COUNT_OF(names); trial++) {
        const int dims = trial % 4 ? 1 + trial % 2 : 3;
        DwtLayout layout =
            make_random_layout(names[trial % COUNT_OF(names)], dims, max_lengths[dims] / 2);
        if (dims == 3 && layout.wavelet->tap_count > 12)
            layout.levels = 1;
        compare_with_reference(layout);
    }
    compare_with_reference((DwtLayout){
        dwt_find_wavelet("db4"), MODE_SYMMETRIC, 2, 2, {2, {140, 4111}}, .dtype = DTYPE_F32});
    compare_with_reference((DwtLayout){
        dwt_find_wavelet("db20"), MODE_SMOOTH, 2, 1, {2, {600, 70}}, .dtype = DTYPE_F32});
    compare_with_reference((DwtLayout){
        dwt_find_wavelet("db4"), MODE_REFLECT, 2, 2, {3, {300, 15, 17}}, .dtype = DTYPE_U8});
    compare_with_reference((DwtLayout){
        dwt_find_wavelet("coif17"), MODE_PERIODIZATION, 2, 2, {2, {3, 2101}}, .dtype = DTYPE_F32});
}

// The CPU back end assigns a SIMD lane to each strip of a tall image, each small image, or each
// signal.
static void test_dwt_on_short_rows(void) {
    const char *const names[] = {"cdf97", "cdf53", "haar", "db2", "db4", "bior4.4", "db10"};
    for (int trial = 0; trial < 18 * COUNT_OF(names); trial++) {
        const int kind = trial % 3;
        DwtLayout layout = make_random_layout(names[trial % COUNT_OF(names)], kind == 2 ? 1 : 2, 1);
        const int64_t width = (int64_t)pow(kind == 2 ? 130 : 40, random_uniform());
        const Shape shapes[] = {{3, {random_between(1, 3), random_between(300, 1500), width}},
                                {3, {random_between(8, 35), random_between(2, 30), width}},
                                {2, {random_between(64, 300), width + 1}}};
        layout.shape = shapes[kind];
        compare_with_reference(layout);
    }
}

const Check dwt_checks[] = {
    {"dwt by lifting equals its definition, and inverts", test_lifting_on_random_shapes},
    {"dwt by lifting is right at the seams of its tiles", test_lifting_at_tile_boundaries},
    {"dwt by a filter bank equals its definition, and inverts", test_filter_banks_on_random_shapes},
    {"dwt equals its definition on short rows, and inverts", test_dwt_on_short_rows},
    {0},
};
