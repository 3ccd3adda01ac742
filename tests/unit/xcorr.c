#include <complex.h>
#include <math.h>
#include <string.h>

#include "core/fft/sizes.h"
#include "core/ops/xcorr/correlator.h"
#include "core/ops/xcorr/problem.h"
#include "core/ops/xcorr/xcorr.h"
#include "tests/unit/check.h"

typedef struct {
    XcorrParams params;
    int dims;
    Array a, b; // float32 or complex64, so that both precisions start from the same numbers
} Case;

// One pair of planes, as complex128.
typedef struct {
    const double complex *a, *b;
    int64_t n[3], k[3];
} Pair;

static void unravel_index(int64_t index, const int64_t size[3], int64_t position[3]) {
    position[0] = index / size[2] / size[1], position[1] = index / size[2] % size[1],
    position[2] = index % size[2];
}

// Copies the samples of A that B overlaps at `lag` to `window`, zero-padded. Returns how many are
// inside A.
static int64_t extract_window(const Pair *pair, const int64_t lag[3], double complex *window) {
    int64_t overlap_count = 0;
    for (int64_t z = lag[0]; z < lag[0] + pair->k[0]; z++)
        for (int64_t y = lag[1]; y < lag[1] + pair->k[1]; y++)
            for (int64_t x = lag[2]; x < lag[2] + pair->k[2]; x++) {
                const bool is_inside =
                    (z | y | x) >= 0 && z < pair->n[0] && y < pair->n[1] && x < pair->n[2];
                *window++ = is_inside ? pair->a[(z * pair->n[1] + y) * pair->n[2] + x] : 0;
                overlap_count += is_inside;
            }
    return overlap_count;
}

static double complex compute_dot_product(const double complex *a, const double complex *b,
                                          int64_t count) {
    double re = 0, im = 0;
    for (int64_t i = 0; i < count; i++) {
        re += creal(a[i]) * creal(b[i]) + cimag(a[i]) * cimag(b[i]);
        im += cimag(a[i]) * creal(b[i]) - creal(a[i]) * cimag(b[i]);
    }
    return re + im * I;
}

static double compute_pearson(const double complex *a, const double complex *b, int64_t count) {
    double mean_a = 0, mean_b = 0, covariance = 0, variance_a = 0, variance_b = 0;
    for (int64_t i = 0; i < count; i++)
        mean_a += creal(a[i]), mean_b += creal(b[i]);
    for (int64_t i = 0; i < count; i++) {
        const double x = creal(a[i]) - mean_a / (double)count,
                     y = creal(b[i]) - mean_b / (double)count;
        covariance += x * y, variance_a += x * x, variance_b += y * y;
    }
    return variance_a * variance_b > 0 ? covariance / sqrt(variance_a * variance_b) : 0;
}

static double complex compute_twiddle(const int64_t bin[3], const int64_t position[3],
                                      const int64_t period[3]) {
    double turns = 0;
    for (int axis = 0; axis < 3; axis++)
        turns += (double)(bin[axis] * position[axis] % period[axis]) / (double)period[axis];
    return cexp(2 * M_PI * I * turns);
}

static double complex compute_dft_bin(const double complex *values, const int64_t size[3],
                                      const int64_t bin[3], const int64_t period[3]) {
    double complex sum = 0;
    for (int64_t i = 0, position[3]; i < xcorr_count_elements(size); i++) {
        unravel_index(i, size, position);
        sum += values[i] * conj(compute_twiddle(bin, position, period));
    }
    return sum;
}

static void compute_reference_phat(const Pair *pair, const int64_t first[3], const int64_t count[3],
                                   double complex *out) {
    int64_t period[3], bin[3], lag[3];
    for (int axis = 0; axis < 3; axis++)
        period[axis] = fft_get_smooth_size(pair->n[axis] + pair->k[axis] - 1);
    memset(out, 0, xcorr_count_elements(count) * sizeof *out);
    for (int64_t f = 0; f < xcorr_count_elements(period); f++) {
        unravel_index(f, period, bin);
        const double complex cross = compute_dft_bin(pair->a, pair->n, bin, period) *
                                     conj(compute_dft_bin(pair->b, pair->k, bin, period));
        for (int64_t i = 0; i < xcorr_count_elements(count); i++) {
            unravel_index(i, count, lag);
            for (int axis = 0; axis < 3; axis++)
                lag[axis] += first[axis];
            out[i] += cross / cabs(cross) * compute_twiddle(bin, lag, period) /
                      (double)xcorr_count_elements(period);
        }
    }
}

static void compute_reference_sums(const Pair *pair, Normalization normalization,
                                   const int64_t first[3], const int64_t count[3],
                                   double complex *out) {
    const int64_t tap_count = xcorr_count_elements(pair->k);
    Array window = allocate_array(DTYPE_C128, (Shape){1, {tap_count}});
    double divisor =
        normalization != NORMALIZE_COEFF
            ? 1
            : sqrt(creal(compute_dot_product(pair->a, pair->a, xcorr_count_elements(pair->n))) *
                   creal(compute_dot_product(pair->b, pair->b, tap_count)));
    for (int axis = 0; normalization == NORMALIZE_BIASED && axis < 3; axis++)
        divisor *= (double)max64(pair->n[axis], pair->k[axis]);
    for (int64_t i = 0, lag[3]; i < xcorr_count_elements(count); i++) {
        unravel_index(i, count, lag);
        for (int axis = 0; axis < 3; axis++)
            lag[axis] += first[axis];
        const int64_t overlap = extract_window(pair, lag, window.data);
        out[i] = normalization == NORMALIZE_ZNCC
                     ? compute_pearson(window.data, pair->b, tap_count)
                     : compute_dot_product(window.data, pair->b, tap_count) /
                           (normalization == NORMALIZE_UNBIASED ? (double)overlap : divisor);
    }
    array_free(&window);
}

// Both operands have two batch axes.
static Array compute_reference(const Case *c) {
    Array a = copy_array_as(&c->a, DTYPE_C128), b = copy_array_as(&c->b, DTYPE_C128);
    Pair pair = {.n = {1, 1, 1}, .k = {1, 1, 1}};
    int64_t first[3] = {}, count[3] = {1, 1, 1};
    const int64_t *a_sizes = a.shape.size, *b_sizes = b.shape.size;
    Shape shape = {2, {max64(a_sizes[0], b_sizes[0]), max64(a_sizes[1], b_sizes[1])}};
    for (int axis = 3 - c->dims; axis < 3; axis++) {
        const int64_t n = pair.n[axis] = a_sizes[shape.ndim],
                      k = pair.k[axis] = b_sizes[shape.ndim];
        const ConvMode mode = c->params.mode;
        const int64_t skipped_count = mode == CONV_FULL   ? 0
                                      : mode == CONV_SAME ? (k - 1) / 2
                                                          : min64(n, k) - 1;
        const int64_t output_count = mode == CONV_SAME ? n : n + k - 1 - 2 * skipped_count;
        const int64_t max_lag =
            c->params.has_max_lag ? (int64_t)c->params.max_lag.value : INT32_MAX;
        first[axis] = max64(1 - k + skipped_count, -max_lag);
        count[axis] = shape.size[shape.ndim++] =
            min64(skipped_count + output_count - k, max_lag) - first[axis] + 1;
    }
    Array out = allocate_array(DTYPE_C128, shape);
    for (int64_t plane = 0; plane < shape.size[0] * shape.size[1]; plane++) {
        const int64_t i = plane / shape.size[1], j = plane % shape.size[1];
        pair.a = (double complex *)a.data +
                 (i % a_sizes[0] * a_sizes[1] + j % a_sizes[1]) * xcorr_count_elements(pair.n);
        pair.b = (double complex *)b.data +
                 (i % b_sizes[0] * b_sizes[1] + j % b_sizes[1]) * xcorr_count_elements(pair.k);
        double complex *destination =
            (double complex *)out.data + plane * xcorr_count_elements(count);
        if (c->params.normalization == NORMALIZE_PHAT)
            compute_reference_phat(&pair, first, count, destination);
        else
            compute_reference_sums(&pair, c->params.normalization, first, count, destination);
    }
    array_free(&a), array_free(&b);
    return out;
}

static void expect_close(const Case *c, const Backend *backend, const char *method_name,
                         const Array *actual, const Array *expected) {
    const bool is_zncc = c->params.normalization == NORMALIZE_ZNCC;
    const double tolerance = backend->context.precision == PRECISION_DOUBLE ? is_zncc ? 1e-5 : 1e-11
                             : is_zncc                                      ? 1e-4
                                                                            : 1e-5;
    // At a few lags, the correlations of noise may all be small relative to their terms.
    const double min_scale = c->params.normalization == NORMALIZE_NONE || is_zncc ? 1 : 0.02;
    const double error = compute_relative_error(actual, expected, min_scale);
    expect(error <= tolerance, "%s, %s: error %.2g for %s %s with %s %s, %s, %s, lags to %ld",
           backend->name, method_name, error, dtype_names[c->a.dtype],
           format_shape(&c->a.shape).text, dtype_names[c->b.dtype], format_shape(&c->b.shape).text,
           conv_mode_names[c->params.mode], normalization_names[c->params.normalization],
           c->params.has_max_lag ? (int64_t)c->params.max_lag.value : -1);
}

static void check_stage(Case *c, Backend *backend, const Array *expected) {
    Dataset dataset = make_dataset(&c->a);
    Error err = {};
    if (expect(xcorr_run(&c->params, &dataset, &backend->context, &err) &&
                   array_load(dataset_get_main(&dataset), &err),
               "%s: %s", backend->name, err.message))
        expect_close(c, backend, conv_method_names[c->params.method], dataset_get_main(&dataset),
                     expected);
    dataset_free(&dataset);
}

// Overrides the plan, because the planner selects only one engine, and usually one section.
static void check_sections(Case *c, Backend *backend, const Array *expected) {
    Dataset dataset = make_dataset(&c->a);
    const Context *context = &backend->context;
    Error err = {};
    XcorrProblem problem;
    xcorr_problem_make(&problem, &c->params, &dataset, context, &err);
    const Pairs *pairs = &problem.pairs;
    Correlator correlator = correlator_make(pairs, c->params.normalization, METHOD_FFT, context);
    Sections *sections = &correlator.method.sections;
    correlator.method.engine = random_between(0, 3) ? ENGINE_SPECTRA : ENGINE_CONV;
    for (int axis = 0; axis < AXES; axis++)
        if (random_between(0, 1)) {
            sections->length[axis] = random_between(1, pairs->b[axis] / 3 + 1);
            sections->count[axis] = ceil_div(pairs->b[axis], sections->length[axis]);
            sections->block[axis] =
                fft_get_smooth_size(sections->length[axis] + pairs->out[axis] - 1);
        }
    sections->step_count =
        ceil_div(xcorr_count_elements(sections->count), 2 / pairs->component_count);
    const DType dtype = (pairs->component_count > 1 ? precision_get_complex_dtype
                                                    : precision_get_real_dtype)(context->precision);
    Array b = copy_array_as(&c->b, dtype), out = {.dtype = dtype, .shape = expected->shape};
    correlator.surfaces.a =
        array_move_to_device(dataset_get_main(&dataset), dtype, context->device, &err);
    correlator.surfaces.b = array_move_to_device(&b, dtype, context->device, &err);
    correlator.surfaces.out = array_alloc_on(&out, context->device, &err);
    bool needs_double = false;
    if (expect(correlator_run(&correlator, &needs_double, &err) && !needs_double &&
                   array_load(&out, &err),
               "%s: %s", backend->name, err.message))
        expect_close(c, backend, "sections", &out, expected);
    correlator_free(&correlator);
    array_free(&b), array_free(&out);
    dataset_free(&dataset);
}

static void check_case(Case *c, bool use_sections) {
    c->params.other = &c->b, c->params.other_name = "b";
    const bool is_phat = c->params.normalization == NORMALIZE_PHAT;
    Array expected = {};
    for (Backend backend; next_backend(&backend);) {
        if (!expected.data)
            expected = compute_reference(c);
        backend.context.dims = c->dims;
        for (ConvMethod method = is_phat ? METHOD_FFT : METHOD_DIRECT; method <= METHOD_FFT;
             method++) {
            c->params.method = method;
            check_stage(c, &backend, &expected);
        }
        if (use_sections && !is_phat && c->params.normalization != NORMALIZE_UNBIASED)
            check_sections(c, &backend, &expected);
    }
    array_free(&expected), array_free(&c->a), array_free(&c->b);
}

static Case make_random_case(int trial) {
    Case c = {.dims = 1 + trial % 3,
              .params = {.normalization = trial / 3 % 6, .mode = random_between(0, 2)}};
    const Normalization normalization = c.params.normalization;
    const int64_t max_length = normalization == NORMALIZE_PHAT
                                   ? (int64_t[]){60, 8, 4}[c.dims - 1]
                                   : (int64_t[]){200, 18, 7}[c.dims - 1];
    const int64_t batch[2] = {random_between(1, 2),
                              random_between(1, normalization == NORMALIZE_PHAT ? 2 : 10)};
    Shape a = {2 + c.dims, {0}}, b = a;
    for (int axis = 0; axis < 2; axis++) {
        a.size[axis] = random_between(0, 2) ? batch[axis] : 1;
        b.size[axis] = random_between(0, 2) ? batch[axis] : 1;
    }
    const bool is_b_larger = normalization != NORMALIZE_ZNCC && random_between(0, 3) == 0;
    for (int axis = 2; axis < a.ndim; axis++) {
        const int64_t larger = random_between(1, max_length), smaller = random_between(1, larger);
        a.size[axis] = is_b_larger ? smaller : larger,
        b.size[axis] = is_b_larger ? larger : smaller;
    }
    c.params.has_max_lag =
        random_between(0, 2) == 0 && !(is_b_larger && c.params.mode == CONV_SAME);
    c.params.max_lag.value = (double)random_between(0, 9);
    const int64_t complex_mask =
        normalization == NORMALIZE_ZNCC ? 0 : max64(0, random_between(-4, 3));
    c.a = make_random_array(complex_mask & 1 ? DTYPE_C64 : DTYPE_F32, a, 0.3, 1);
    c.b = make_random_array(complex_mask & 2 ? DTYPE_C64 : DTYPE_F32, b, 0.3, 1);
    return c;
}

static void test_xcorr_on_random_pairs(void) {
    for (int trial = 0; trial < 180; trial++) {
        Case c = make_random_case(trial);
        check_case(&c, true);
    }
}

static Case make_noise_case(XcorrParams params, Shape a, Shape b) {
    return (Case){params, a.ndim - 2, make_random_array(DTYPE_F32, a, 0, 1),
                  make_random_array(DTYPE_F32, b, 0, 1)};
}

static void test_xcorr_on_large_pairs(void) {
    const XcorrParams valid = {.mode = CONV_VALID},
                      lag_limited = {.mode = CONV_FULL, .has_max_lag = true, .max_lag.value = 6},
                      zncc = {.mode = CONV_VALID, .normalization = NORMALIZE_ZNCC};
    const struct {
        XcorrParams params;
        Shape a, b;
    } cases[] = {
        {valid, {4, {1, 5000, 10, 10}}, {4, {1, 5000, 8, 8}}},
        {valid, {4, {1, 37, 26, 26}}, {4, {1, 37, 20, 20}}},
        {valid, {4, {1, 3, 70, 90}}, {4, {1, 3, 5, 9}}},
        {valid, {3, {1, 40, 2010}}, {3, {1, 40, 2000}}},
        {lag_limited, {3, {1, 1, 300000}}, {3, {1, 2, 290001}}},
        {lag_limited, {4, {1, 1, 200, 150}}, {4, {1, 1, 190, 160}}},
        {{.mode = CONV_FULL, .normalization = NORMALIZE_UNBIASED},
         {3, {1, 1, 3000}},
         {3, {1, 1, 2500}}},
        {{.mode = CONV_SAME, .normalization = NORMALIZE_COEFF},
         {3, {1, 2, 40000}},
         {3, {1, 1, 33}}},
        {zncc, {4, {1, 9, 64, 64}}, {4, {1, 9, 32, 32}}},
        {zncc, {4, {1, 1, 150, 1400}}, {4, {1, 1, 4, 7}}},
        {zncc, {3, {1, 1, 5000}}, {3, {1, 1, 1500}}},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Case c = make_noise_case(cases[i].params, cases[i].a, cases[i].b);
        check_case(&c, false);
    }
}

// The scene is a low-amplitude texture on a large step, with a constant region. The template is a
// smooth ramp.
static void test_zncc_with_large_dc_offset(void) {
    for (int trial = 0; trial < 6; trial++) {
        const int64_t size = trial % 2 ? 130 : 40;
        Case c = make_noise_case((XcorrParams){.mode = trial / 2, .normalization = NORMALIZE_ZNCC},
                                 (Shape){4, {1, 1, size, size}}, (Shape){4, {1, 1, 12, 13}});
        float *scene = c.a.data, *template_values = c.b.data;
        for (int64_t i = 0; i < size * size; i++) {
            const int64_t y = i / size, x = i % size;
            scene[i] =
                y < 20 && x < 20 ? 65535 : roundf(scene[i]) + (x > size / 2 ? 60000.0F : 10.0F);
        }
        for (int64_t i = 0; i < array_get_element_count(&c.b); i++)
            template_values[i] = roundf(template_values[i]) + (float)(50000 + i);
        check_case(&c, false);
    }
}

static const double *get_column(const Dataset *table, const char *name) {
    return dataset_find(table, name)->data;
}

// A Gaussian correlated with one sample is itself, so the three-point fit is exact.
static void test_xcorr_peak_finds_gaussian_centre(void) {
    enum { PLANE_COUNT = 3, HEIGHT = 140, WIDTH = 151 };
    for (Backend backend; next_backend(&backend);) {
        const DType dtype = random_between(0, 1) ? DTYPE_C128 : DTYPE_F64;
        Array a = allocate_array(DTYPE_F64, (Shape){3, {PLANE_COUNT, HEIGHT, WIDTH}});
        Array impulse = make_random_array(dtype, (Shape){2, {1, 1}}, 1, 0);
        double y[PLANE_COUNT], x[PLANE_COUNT], *destination = a.data;
        for (int plane = 0; plane < PLANE_COUNT; plane++) {
            y[plane] = 2 + 130 * random_uniform(), x[plane] = 2 + 140 * random_uniform();
            for (int row = 0; row < HEIGHT; row++)
                for (int column = 0; column < WIDTH; column++)
                    *destination++ = exp(-(pow(row - y[plane], 2) + pow(column - x[plane], 2)) / 5);
        }
        Dataset dataset = make_dataset(&a);
        backend.context.dims = 2;
        Error err = {};
        const XcorrParams params = {
            .other = &impulse, .other_name = "one", .mode = CONV_FULL, .finds_peak = true};
        const bool ok =
            expect(xcorr_run(&params, &dataset, &backend.context, &err), "%s", err.message);
        for (int i = 0; ok && i < PLANE_COUNT; i++)
            expect(hypot(get_column(&dataset, "dy")[i] - y[i],
                         get_column(&dataset, "dx")[i] - x[i]) < 1e-4,
                   "%s: the peak at (%g, %g) is misplaced", backend.name, y[i], x[i]);
        dataset_free(&dataset);
        array_free(&a), array_free(&impulse);
    }
}

static void compute_shear(double y, double x, double motion[2]) {
    motion[0] = -2.3 + 0.02 * x, motion[1] = 3.6 - 0.04 * y;
}

static void add_particle(Array *frame, double y, double x) {
    const int64_t height = frame->shape.size[0], width = frame->shape.size[1];
    for (int64_t row = max64(0, (int64_t)y - 4); row < min64(height, (int64_t)y + 5); row++)
        for (int64_t column = max64(0, (int64_t)x - 4); column < min64(width, (int64_t)x + 5);
             column++)
            ((double *)frame->data)[row * width + column] +=
                200 * exp(-(pow((double)row - y, 2) + pow((double)column - x, 2)) / 1.5);
}

static void test_flow_recovers_shear(void) {
    const Shape shape = {2, {141, 170}};
    Array a = make_random_array(DTYPE_F64, shape, 10, 0),
          b = make_random_array(DTYPE_F64, shape, 10, 0);
    for (int i = 0; i < 1700; i++) {
        const double y = 160 * random_uniform() - 10, x = 190 * random_uniform() - 10;
        double motion[2];
        compute_shear(y, x, motion);
        add_particle(&a, y, x), add_particle(&b, y + motion[0], x + motion[1]);
    }
    for (ConvMethod method = METHOD_DIRECT; method <= METHOD_FFT; method++)
        for (Backend backend; next_backend(&backend);) {
            Dataset dataset = make_dataset(&a);
            Error err = {};
            const XcorrParams params = {.other = &b,
                                        .other_name = "b",
                                        .method = method,
                                        .flow = {24, 41, 12, .pass_count = 3}};
            const bool ok = xcorr_run(&params, &dataset, &backend.context, &err) &&
                            array_get_element_count(dataset.arrays) == (int64_t)9 * 11;
            double max_error = ok ? 0 : INFINITY, motion[2];
            for (int64_t i = 0; ok && i < array_get_element_count(dataset.arrays); i++) {
                compute_shear(get_column(&dataset, "y")[i], get_column(&dataset, "x")[i], motion);
                const double distance = hypot(get_column(&dataset, "dy")[i] - motion[0],
                                              get_column(&dataset, "dx")[i] - motion[1]);
                const bool is_found = !isnan(distance) && get_column(&dataset, "ratio")[i] > 1.5;
                max_error = is_found ? fmax(max_error, distance) : INFINITY;
            }
            expect(max_error < 0.08, "%s: off by %g pixels %s", backend.name, max_error,
                   err.message);
            dataset_free(&dataset);
        }
    array_free(&a), array_free(&b);
}

const Check xcorr_checks[] = {
    {"xcorr of random pairs equals the definition, by every method", test_xcorr_on_random_pairs},
    {"xcorr of large pairs and batches equals the definition", test_xcorr_on_large_pairs},
    {"xcorr's zncc survives a large offset and flat windows", test_zncc_with_large_dc_offset},
    {"xcorr's peak is the top of a Gaussian", test_xcorr_peak_finds_gaussian_centre},
    {"xcorr's displacement field follows sheared particles", test_flow_recovers_shear},
    {0},
};
