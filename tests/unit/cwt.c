#include <complex.h>
#include <fftw3.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/ops/cwt/cwt.h"
#include "core/ops/reduce/reduce.h"
#include "tests/unit/check.h"

static double evaluate_wavelet_spectrum(const CwtParams *params, double frequency,
                                        double row_frequency) {
    if (params->wavelet == WAVELET_MORSE) {
        const double gamma = params->gamma ? params->gamma : 3;
        const double beta = (params->time_bandwidth ? params->time_bandwidth : 60) / gamma;
        const double peak = pow(beta / gamma, 1 / gamma), w = peak * frequency / row_frequency;
        return 2 * exp(beta * log(w / peak) - pow(w, gamma) + pow(peak, gamma));
    }
    if (params->wavelet == WAVELET_AMOR)
        return 2 * exp(-pow(6 * frequency / row_frequency - 6, 2) / 2);
    const double u = (5 * frequency / row_frequency - 5) / 0.6;
    return fabs(u) < 1 ? 2 * exp(1 - 1 / (1 - u * u)) : 0;
}

// Computes the CWT by its definition, with one full-length inverse DFT per row. The result's shape
// is (planes, rows, samples), or (rows, samples) for a real signal.
static Array compute_reference(const CwtParams *params, const Array *signal, const Array *freq) {
    const int64_t n = array_get_element_count(signal), row_count = array_get_element_count(freq);
    const int64_t period = params->boundary == BOUNDARY_PERIODIC ? n : 2 * n;
    const int plane_count = dtype_is_complex(signal->dtype) ? 2 : 1;
    Array samples = copy_array_as(signal, DTYPE_C128);
    const double complex *x = samples.data;
    double complex *spectrum = fftw_alloc_complex(period), *row = fftw_alloc_complex(period);
    fftw_plan forward = fftw_plan_dft_1d((int)period, spectrum, spectrum, -1, FFTW_ESTIMATE);
    fftw_plan inverse = fftw_plan_dft_1d((int)period, row, row, 1, FFTW_ESTIMATE);
    // Subtracting x[0] affects no row, and keeps a large DC offset from reducing the reference's
    // precision.
    for (int64_t i = 0; i < period; i++)
        spectrum[i] = (i < n                               ? x[i]
                       : params->boundary == BOUNDARY_ZERO ? 0
                                                           : x[period - 1 - i]) -
                      x[0];
    fftw_execute(forward);

    Array coefficients = allocate_array(DTYPE_C128, plane_count == 2 ? (Shape){3, {2, row_count, n}}
                                                                     : (Shape){2, {row_count, n}});
    for (int64_t j = 0; j < plane_count * row_count; j++) {
        for (int64_t k = 0; k < period; k++)
            row[k] = 0;
        for (int64_t k = 1; k <= period / 2; k++) {
            const int64_t bin = j < row_count ? k : period - k;
            const double gain = evaluate_wavelet_spectrum(params, (double)k / (double)period,
                                                          ((double *)freq->data)[j % row_count]);
            row[bin] = spectrum[bin] * (gain / (double)(plane_count * period));
        }
        fftw_execute(inverse);
        for (int64_t i = 0; i < n; i++)
            ((double complex *)coefficients.data)[j * n + i] = row[i];
    }
    fftw_destroy_plan(forward), fftw_destroy_plan(inverse);
    fftw_free(spectrum), fftw_free(row);
    array_free(&samples);
    return coefficients;
}

// Applies --step and --values. Phases stay complex: `convert_for_comparison` combines an actual
// phase with the expected magnitude.
static Array select_values(const CwtParams *params, const Array *coefficients) {
    const int64_t n = shape_get_last_size(&coefficients->shape),
                  column_count = ceil_div(n, params->step);
    Array selected = copy_array_as(coefficients, DTYPE_C128);
    selected.shape.size[selected.shape.ndim - 1] = column_count;
    double complex *z = selected.data;
    for (int64_t i = 0; i < array_get_element_count(&selected); i++) {
        z[i] = z[i / column_count * n + i % column_count * params->step];
        if (params->values == VALUES_MAGNITUDE || params->values == VALUES_POWER)
            z[i] = cabs(z[i]);
    }
    return selected;
}

// Converts powers to magnitudes and phases to complex values, to which the error bound applies.
static void convert_for_comparison(CwtValues values, Array *actual, const Array *expected) {
    Error err;
    if (values < VALUES_POWER || !shape_equal(&actual->shape, &expected->shape) ||
        !array_cast(actual, DTYPE_C128, &err))
        return;
    double complex *z = actual->data;
    for (int64_t i = 0; i < array_get_element_count(actual); i++)
        z[i] = values == VALUES_POWER
                   ? sqrt(creal(z[i]))
                   : cabs(((double complex *)expected->data)[i]) * cexp(I * z[i]);
}

static bool run_cwt(const CwtParams *params, const Array *signal, const Backend *backend,
                    Dataset *dataset) {
    Error err;
    *dataset = make_dataset(signal);
    Context context = backend->context;
    context.usage = USE_ARRAY;
    const bool ok = cwt_check(params, &err) && cwt_run(params, dataset, &context, &err);
    return expect(ok, "%s: %s", backend->name, ok ? "" : err.message);
}

static void compare_with_reference(CwtParams params, const Array *signal, int64_t memory_headroom) {
    Array expected = {};
    params.voices = params.voices ? params.voices : 3;
    params.step = params.step ? params.step : 1;
    for (Backend backend; next_backend(&backend);) {
        Dataset dataset;
        Error err;
        if (run_cwt(&params, signal, &backend, &dataset)) {
            if (!expected.data) {
                Array full = compute_reference(&params, signal, dataset_find(&dataset, "freq"));
                expected = select_values(&params, &full);
                array_free(&full);
            }
            Array *coefficients = dataset_get_main(&dataset);
            set_memory_headroom(
                memory_headroom ? array_get_byte_count(coefficients) + memory_headroom : 0);
            const bool is_loaded = array_load(coefficients, &err);
            set_memory_headroom(0);
            if (expect(is_loaded, "%s: %s", backend.name, is_loaded ? "" : err.message)) {
                convert_for_comparison(params.values, coefficients, &expected);
                // A very short signal may have no bin in the band, so its error is relative to the
                // input's scale.
                const double error = compute_relative_error(coefficients, &expected,
                                                            array_get_element_count(signal) < 8);
                expect(error <= (backend.context.precision == PRECISION_DOUBLE ? 1e-11 : 2e-6),
                       "%s: error %.3g for %s %g/%g, %s, %ld %s, step %ld, %s", backend.name, error,
                       cwt_wavelet_names[params.wavelet], params.gamma, params.time_bandwidth,
                       boundary_names[params.boundary], array_get_element_count(signal),
                       dtype_names[signal->dtype], params.step, cwt_values_names[params.values]);
            }
        }
        dataset_free(&dataset);
    }
    array_free(&expected);
}

static void compare_on_noise(CwtParams params, DType dtype, int64_t sample_count) {
    Array signal = make_random_array(dtype, (Shape){1, {sample_count}}, 0, 1);
    compare_with_reference(params, &signal, 0);
    array_free(&signal);
}

static const Boundary boundaries[] = {BOUNDARY_SYMMETRIC, BOUNDARY_PERIODIC, BOUNDARY_ZERO};

static void test_cwt_on_edge_case_lengths(void) {
    const int64_t lengths[] = {4, 5, 17, 90, 256, 449, 1000, 1021, 2048, 4096, 8191, 20011};
    for (WaveletKind wavelet = WAVELET_MORSE; wavelet <= WAVELET_BUMP; wavelet++)
        for (int b = 0; b < COUNT_OF(boundaries); b++)
            for (int i = 0; i < COUNT_OF(lengths); i++)
                compare_on_noise((CwtParams){.wavelet = wavelet, .boundary = boundaries[b]},
                                 DTYPE_F32, lengths[i]);
}

static void test_cwt_with_random_options(void) {
    for (int trial = 0; trial < 60; trial++) {
        const int64_t sample_count = (int64_t)(100 * pow(200, random_uniform()));
        CwtParams params = {.wavelet = trial % 2 ? WAVELET_MORSE : random_between(0, 2)};
        params.boundary = boundaries[random_between(0, 2)];
        params.values = random_between(VALUES_COMPLEX, VALUES_PHASE);
        params.voices = random_between(1, 6);
        params.step = trial % 3 ? 1 : (int64_t)pow(2e4, random_uniform());
        params.fmax = trial % 5 == 0 ? 0.5 : trial % 5 == 1 ? 0.15 + random_uniform() / 4 : 0;
        if (params.wavelet == WAVELET_MORSE) {
            params.gamma = 1 + 5 * random_uniform();
            params.time_bandwidth = params.gamma * pow(40, random_uniform());
        }
        compare_on_noise(params, random_between(DTYPE_F32, DTYPE_C128), sample_count);
    }
}

// The length requires several blocks on several grids, and gains that are not tabulated.
static void test_cwt_on_long_signals(void) {
    for (WaveletKind wavelet = WAVELET_MORSE; wavelet <= WAVELET_BUMP; wavelet++)
        compare_on_noise(
            (CwtParams){.wavelet = wavelet, .boundary = BOUNDARY_SYMMETRIC, .voices = 1}, DTYPE_F32,
            150000);
}

static void test_cwt_with_many_voices(void) {
    compare_on_noise((CwtParams){.boundary = BOUNDARY_PERIODIC, .voices = 48}, DTYPE_F32, 9000);
}

static void test_cwt_in_small_chunks(void) {
    Array signal = make_random_array(DTYPE_C64, (Shape){1, {300000}}, 0, 1);
    compare_with_reference((CwtParams){.boundary = BOUNDARY_ZERO, .voices = 1, .fmin = 1e-3},
                           &signal, 16 << 20);
    array_free(&signal);
}

static void test_cwt_on_offsets_and_extreme_magnitudes(void) {
    const struct {
        DType dtype;
        double mean, deviation;
    } cases[] = {{DTYPE_F32, 1e4, 1}, {DTYPE_F64, 1e9, 1},   {DTYPE_I32, 1e9, 10},
                 {DTYPE_U8, 128, 30}, {DTYPE_F32, 0, 1e-30}, {DTYPE_F32, 0, 1e37}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Array signal = make_random_array(cases[i].dtype, (Shape){1, {5000}}, cases[i].mean,
                                         cases[i].deviation);
        compare_with_reference(
            (CwtParams){.boundary = BOUNDARY_SYMMETRIC, .values = VALUES_MAGNITUDE}, &signal, 0);
        array_free(&signal);
    }
}

// Tones are the worst case for aliasing, an impulse for truncated tails, and the Nyquist bin for
// the cut-off.
static void test_cwt_on_tones_and_impulse(void) {
    enum { SAMPLE_COUNT = 12000 };
    const double frequencies[] = {0.5, 0.4999, 0.47, 0.3, 0.06, 0.031, 0.02, 0.004, 0};
    Array signal = make_random_array(DTYPE_F64, (Shape){1, {SAMPLE_COUNT}}, 0, 0);
    for (int f = 0; f < COUNT_OF(frequencies); f++) {
        for (int i = 0; i < SAMPLE_COUNT; i++)
            ((double *)signal.data)[i] =
                frequencies[f] ? cos(2 * M_PI * frequencies[f] * i) : i == 7001;
        compare_with_reference((CwtParams){.boundary = BOUNDARY_PERIODIC, .voices = 10}, &signal,
                               0);
    }
    array_free(&signal);
}

// Returns an empty array on failure.
static Array compute_coefficients(const CwtParams *params, const Array *signal,
                                  const Backend *backend, int64_t memory_headroom) {
    Dataset dataset;
    Array copy = {};
    if (run_cwt(params, signal, backend, &dataset)) {
        Array *coefficients = dataset_get_main(&dataset);
        Error err = {};
        set_memory_headroom(memory_headroom ? array_get_byte_count(coefficients) + memory_headroom
                                            : 0);
        const bool is_loaded = array_load(coefficients, &err);
        set_memory_headroom(0);
        if (expect(is_loaded, "%s: %s", backend->name, err.message))
            copy = copy_array_as(coefficients, coefficients->dtype);
    }
    dataset_free(&dataset);
    return copy;
}

// Sums `count` planes of `size` elements. With `is_itc`, computes the inter-trial coherence
// instead.
static void sum_planes(const double complex *planes, int64_t size, int64_t count, bool is_itc,
                       double complex *sums) {
    for (int64_t i = 0; i < size; i++) {
        sums[i] = 0;
        for (int64_t plane = 0; plane < count; plane++) {
            const double complex value = planes[plane * size + i];
            sums[i] += is_itc ? value / cabs(value) : value;
        }
        sums[i] = is_itc ? cabs(sums[i]) / (double)count : sums[i];
    }
}

// The shape of `signals` is (trials, channels, samples).
static Array compute_batch_reference(const CwtParams *params, const Array *signals,
                                     Dataset *result) {
    const int64_t sample_count = shape_get_last_size(&signals->shape),
                  count = array_get_element_count(signals) / sample_count;
    Array batch = allocate_array(DTYPE_C128, dataset_get_main(result)->shape);
    for (int64_t i = 0; i < count; i++) {
        const Array signal = {.dtype = signals->dtype,
                              .shape = {1, {sample_count}},
                              .data = (char *)signals->data +
                                      i * (array_get_byte_count(signals) / count)};
        Array full = compute_reference(params, &signal, dataset_find(result, "freq")),
              selected = select_values(params, &full);
        memcpy((char *)batch.data + i * array_get_byte_count(&selected), selected.data,
               array_get_byte_count(&selected));
        array_free(&full), array_free(&selected);
    }
    return batch;
}

// A coefficient's error moves its sign in inverse proportion to its magnitude. Returns the largest
// error of an ITC, divided by that amplification. `trials` holds the expected coefficients.
static double measure_itc_error(const Array *actual, const Array *expected, const Array *trials) {
    if (!shape_equal(&actual->shape, &expected->shape))
        return INFINITY;
    const double complex *coefficients = trials->data;
    double max_magnitude = 0;
    for (int64_t i = 0; i < array_get_element_count(trials); i++)
        max_magnitude = fmax(max_magnitude, cabs(coefficients[i]));
    Array widened = copy_array_as(actual, DTYPE_C128);
    const int64_t cell_count = array_get_element_count(expected);
    const int64_t trial_count = trials->shape.size[0];
    double max_error = 0;
    for (int64_t cell = 0; cell < cell_count; cell++) {
        double amplification = 0;
        for (int64_t trial = 0; trial < trial_count; trial++)
            amplification += max_magnitude / cabs(coefficients[trial * cell_count + cell]);
        const double difference =
            cabs(((double complex *)widened.data)[cell] - ((double complex *)expected->data)[cell]);
        max_error = isnan(difference)
                        ? INFINITY
                        : fmax(max_error, difference * (double)trial_count / amplification);
    }
    array_free(&widened);
    return max_error;
}

static void compare_sums(const CwtParams *params, const Array *signals, const Array *per_trial,
                         const Backend *backend) {
    const bool is_itc = params->values == VALUES_COMPLEX && params->wavelet == WAVELET_MORSE;
    Array squares = copy_array_as(per_trial, DTYPE_C128),
          expected = allocate_array(DTYPE_C128,
                                    (Shape){3,
                                            {per_trial->shape.size[1], per_trial->shape.size[2],
                                             per_trial->shape.size[3]}});
    for (int64_t i = 0; params->values == VALUES_POWER && i < array_get_element_count(per_trial);
         i++)
        ((double complex *)squares.data)[i] *= ((double complex *)per_trial->data)[i];
    sum_planes(squares.data, array_get_element_count(&expected), per_trial->shape.size[0], is_itc,
               expected.data);
    Dataset dataset;
    Error err = {};
    const ReduceParams sum = {.steps = {{is_itc ? STATISTIC_ITC : STATISTIC_SUM, "0"}}, .count = 1};
    Context context = backend->context;
    context.uses_partial_sums = true;
    const bool ok = run_cwt(params, signals, backend, &dataset) &&
                    reduce_run(&sum, &dataset, &context, &err) &&
                    array_load(dataset_get_main(&dataset), &err);
    const double tolerance = backend->context.precision == PRECISION_DOUBLE ? 1e-11 : 2e-6;
    double error = INFINITY;
    if (ok && is_itc)
        error = measure_itc_error(dataset_get_main(&dataset), &expected, &squares);
    else if (ok)
        error = compute_relative_error(dataset_get_main(&dataset), &expected, 0);
    expect(error <= tolerance, "%s: sums of %s, %s: %s", backend->name,
           format_shape(&signals->shape).text, cwt_values_names[params->values], err.message);
    dataset_free(&dataset);
    array_free(&squares), array_free(&expected);
}

static void test_cwt_on_many_short_channels(void) {
    const int64_t lengths[] = {16, 75, 256, 384, 512, 449, 1024, 1000, 2048, 1500, 4096, 2100, 129};
    for (int trial = 0; trial < 3 * COUNT_OF(lengths); trial++) {
        const int64_t sample_count = lengths[trial % COUNT_OF(lengths)];
        const CwtParams params = {.wavelet = trial % 3,
                                  .voices = 1 + trial % 2,
                                  .boundary = boundaries[trial % 7 == 6 ? 2 : trial % 5 == 4],
                                  .values = trial / 3 % 2 ? VALUES_COMPLEX : (CwtValues)(trial % 4),
                                  .step = trial % 4 == 1 ? 3 : 1};
        Array signals = make_random_array(trial == 8  ? DTYPE_C64
                                          : trial % 3 ? DTYPE_F32
                                                      : DTYPE_F64,
                                          (Shape){3, {19, 1 + trial % 2, sample_count}},
                                          trial % 2 ? 1e3 : 0, 1);
        Array expected = {};
        for (Backend backend; next_backend(&backend);) {
            Dataset dataset;
            Error err = {};
            if (run_cwt(&params, &signals, &backend, &dataset)) {
                expected =
                    expected.data ? expected : compute_batch_reference(&params, &signals, &dataset);
                Array *coefficients = dataset_get_main(&dataset);
                const bool ok = array_load(coefficients, &err);
                convert_for_comparison(params.values, coefficients, &expected);
                const double error =
                    ok ? compute_relative_error(coefficients, &expected, 0) : INFINITY;
                expect(error <= (backend.context.precision == PRECISION_DOUBLE ? 1e-11 : 2e-6),
                       "%s: error %.3g in trial %d: %s", backend.name, error, trial, err.message);
                if (params.values != VALUES_PHASE && trial != 8)
                    compare_sums(&params, &signals, &expected, &backend);
            }
            dataset_free(&dataset);
        }
        array_free(&signals), array_free(&expected);
    }
}

// Returns the maximum relative error in units of machine epsilon, or infinity if a sign is wrong,
// including that of a zero.
static double measure_phase_error(const Array *phases, const Array *coefficients) {
    const double epsilon = phases->dtype == DTYPE_F64 ? 0x1p-52 : 0x1p-23;
    Array angles = copy_array_as(phases, DTYPE_F64),
          values = copy_array_as(coefficients, DTYPE_C128);
    double max_error = 0;
    for (int64_t i = 0; i < array_get_element_count(&angles); i++) {
        const double angle = ((double *)angles.data)[i];
        const double exact = carg(((double complex *)values.data)[i]);
        if (isnan(angle) || !signbit(angle) != !signbit(exact))
            max_error = INFINITY;
        else if (angle != exact)
            max_error = fmax(max_error, fabs(angle / exact - 1) / epsilon);
    }
    array_free(&angles), array_free(&values);
    return max_error;
}

// An all-zero signal gives zero coefficients, which are negated in the negative-frequency plane.
static void test_cwt_phases_match_coefficients(void) {
    for (int trial = 0; trial < 3; trial++) {
        Array signal = make_random_array(DTYPE_C64, (Shape){1, {9000}}, 0, trial < 2);
        for (Backend backend; next_backend(&backend);) {
            if (backend.context.device != DEVICE_CPU)
                continue;
            CwtParams params = {.boundary = BOUNDARY_SYMMETRIC, .voices = 3, .step = 1 + trial % 2};
            Array coefficients = compute_coefficients(&params, &signal, &backend, 0);
            params.values = VALUES_PHASE;
            Array angles = compute_coefficients(&params, &signal, &backend, 0);
            const double error = coefficients.data && angles.data
                                     ? measure_phase_error(&angles, &coefficients)
                                     : INFINITY;
            expect(error <= 2.5, "%s: a phase is off by %.3g roundings", backend.name, error);
            array_free(&coefficients), array_free(&angles);
        }
        array_free(&signal);
    }
}

static double find_max_magnitude(const double complex *row, int64_t first, int64_t end) {
    double max_magnitude = 0;
    for (int64_t i = first; i < end; i++)
        max_magnitude = fmax(max_magnitude, cabs(row[i]));
    return max_magnitude;
}

// Rows on a grid are sampled at intervals, so a pixel may miss a value within one interval of its
// edge.
static void check_pixels(const Backend *backend, const double *pixels, const Array *coefficients,
                         int64_t width) {
    const int64_t n = shape_get_last_size(&coefficients->shape), margin = n / width / 8 + 1;
    int64_t mismatch_count = 0;
    for (int64_t i = 0; i < array_get_element_count(coefficients) / n * width; i++) {
        const double complex *row = (double complex *)coefficients->data + i / width * n;
        const int64_t first = i % width * n / width, end = (i % width + 1) * n / width;
        const double lower_bound = find_max_magnitude(row, first + margin, end - margin);
        const double upper_bound = find_max_magnitude(row, max64(0, first - 1), min64(n, end + 1));
        const bool is_exact = n < 4 * width;
        mismatch_count += is_exact ? !(fabs(pixels[i] - find_max_magnitude(row, first, end)) < 1e-5)
                                   : !(pixels[i] > 0.99 * lower_bound - 1e-6 &&
                                       pixels[i] < 1.01 * upper_bound + 1e-6);
    }
    expect(mismatch_count == 0, "%s: %ld pixels are wrong, at %ld for %ld samples", backend->name,
           mismatch_count, width, n);
}

static void test_cwt_decimation_keeps_maxima(void) {
    const int64_t sizes[][2] = {{50, 50},     {1000, 333}, {3000, 40},   {700, 9},
                                {40000, 224}, {40000, 3},  {33333, 1100}};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        const CwtParams params = {.wavelet = i == 6 ? WAVELET_BUMP : WAVELET_MORSE,
                                  .boundary = BOUNDARY_SYMMETRIC,
                                  .voices = 2,
                                  .step = 1};
        const int64_t width = sizes[i][1];
        Array signal =
            make_random_array(i % 2 ? DTYPE_C64 : DTYPE_F32, (Shape){1, {sizes[i][0]}}, 0, 1);
        Array expected = {};
        for (Backend backend; next_backend(&backend);) {
            Dataset dataset;
            Error err;
            if (run_cwt(&params, &signal, &backend, &dataset)) {
                if (!expected.data)
                    expected = compute_reference(&params, &signal, dataset_find(&dataset, "freq"));
                Producer *coefficients = dataset_get_main(&dataset)->producer;
                double *pixels = calloc(array_get_element_count(&expected) / sizes[i][0] * width,
                                        sizeof *pixels);
                if (expect(coefficients->fusions->decimate_max_magnitude(coefficients, width,
                                                                         pixels, &err),
                           "%s failed", backend.name))
                    check_pixels(&backend, pixels, &expected, width);
                free(pixels);
            }
            dataset_free(&dataset);
        }
        array_free(&signal);
        array_free(&expected);
    }
}

const Check cwt_checks[] = {
    {"cwt equals its definition at awkward lengths", test_cwt_on_edge_case_lengths},
    {"cwt equals its definition under random options", test_cwt_with_random_options},
    {"cwt equals its definition on long signals", test_cwt_on_long_signals},
    {"cwt equals its definition with many voices", test_cwt_with_many_voices},
    {"cwt equals its definition in pieces shorter than a row", test_cwt_in_small_chunks},
    {"cwt equals its definition on tones and a click", test_cwt_on_tones_and_impulse},
    {"cwt is not hurt by an offset or by extreme sizes",
     test_cwt_on_offsets_and_extreme_magnitudes},
    {"cwt of many short channels, and their sum, equal the definition",
     test_cwt_on_many_short_channels},
    {"cwt phases are the angles of its coefficients", test_cwt_phases_match_coefficients},
    {"cwt pixels hold the largest magnitude that they cover", test_cwt_decimation_keeps_maxima},
    {0},
};
