// The kernels of stft, istft, spectrum, squeezing and coherence.
#include <complex.h>
#include <math.h>

#include "core/data/statistics/decimate.h"
#include "core/ops/coherence/coherence.h"
#include "core/ops/cwt/cwt.h"
#include "core/ops/stft/stft.h"
#include "tests/unit/check.h"

// The GPU has a specialized kernel for powers of two from 512.
static const int64_t windows[] = {2, 37, 256, 512, 1000, 1024, 2048, 4096, 8192};

static double get_tolerance(const Backend *backend) {
    return backend->context.precision == PRECISION_SINGLE ? 2e-6 : 1e-11;
}

static Dataset make_signal_dataset(const Array *array) {
    Dataset dataset = make_dataset(array);
    dataset.arrays->axes = make_signal_axes(array->shape.ndim, make_time_axis(1, "s"));
    return dataset;
}

// Returns one DFT bin of the `window` samples from `start`, with a Hann taper that sums to 1.
static double complex compute_dft_bin(const double complex *x, int64_t sample_count, int64_t start,
                                      int64_t window, int64_t bin) {
    const long double complex step = cexpl(-2 * I * acosl(-1) * bin / window),
                              taper_step = cexpl(2 * I * acosl(-1) / window);
    long double complex sum = 0, twiddle = 1, taper = 1;
    for (int64_t i = start; i < start + window; i++, twiddle *= step, taper *= taper_step)
        if (i >= 0 && i < sample_count)
            sum += x[i] * (1 - creall(taper)) * twiddle;
    return (double complex)(sum / window);
}

static void test_stft_frames_match_dft(void) {
    for (int trial = 0; trial < 2 * COUNT_OF(windows); trial++) {
        const int64_t window = windows[trial / 2], hop = random_between(window / 4 + 1, window);
        const int64_t sample_count = random_between(window, 6 * window);
        // Complex values get another frame if it covers a last sample that is far from any centre.
        const int64_t tail_length = sample_count - 1 - sample_count / hop * hop;
        const bool has_extra_frame =
            trial % 2 == 0 && tail_length > window / 4 && tail_length >= hop - window / 2;
        const int64_t frame_count = 1 + sample_count / hop + has_extra_frame;
        const int64_t row_count = min64(window / 2 + 1, 40), first = window / 2 + 1 - row_count;
        Array signal = make_random_array(DTYPE_F32, (Shape){2, {2, sample_count}}, 0, 1);
        Array double_signal = copy_array_as(&signal, DTYPE_C128);
        Array expected = allocate_array(DTYPE_C128, (Shape){3, {2, row_count, frame_count}});
        for (int64_t i = 0; i < array_get_element_count(&expected); i++) {
            const double complex value =
                2 * compute_dft_bin((double complex *)double_signal.data +
                                        i / frame_count / row_count * sample_count,
                                    sample_count, i % frame_count * hop - window / 2, window,
                                    first + i / frame_count % row_count);
            ((double complex *)expected.data)[i] = trial % 2 ? cabs(value) : value;
        }
        const StftParams params = {window, hop,
                                   .values = trial % 2 ? VALUES_MAGNITUDE : VALUES_COMPLEX,
                                   .fmin = (double)first / (double)window};
        for (Backend backend; next_backend(&backend);) {
            Dataset dataset = make_signal_dataset(&signal);
            Error err;
            const bool ok = stft_run(&params, &dataset, &backend.context, &err);
            expect_result(ok, &err, &dataset, &expected, get_tolerance(&backend), &backend, "stft");
        }
        array_free(&signal), array_free(&double_signal), array_free(&expected);
    }
}

static void test_istft_restores_signal(void) {
    for (int trial = 0; trial < 2 * COUNT_OF(windows); trial++) {
        const int64_t window = windows[trial / 2];
        const Shape shape = {2, {2, random_between(window, 9 * window)}};
        Array signal = make_random_array(trial % 2 ? DTYPE_C64 : DTYPE_F32, shape, 0, 1);
        const StftParams params = {window, max64(1, window / 4), .taper = TAPER_HAMMING};
        for (Backend backend; next_backend(&backend);) {
            Dataset dataset = make_signal_dataset(&signal);
            Error err;
            const bool ok = stft_run(&params, &dataset, &backend.context, &err) &&
                            istft_run(&dataset, &backend.context, &err);
            expect_result(ok, &err, &dataset, &signal, get_tolerance(&backend), &backend, "istft");
        }
        array_free(&signal);
    }
}

// By Parseval's theorem, the density's sum is the mean square under the taper.
static double compute_tapered_variance(const double *x, int64_t sample_count, int64_t window) {
    double sum = 0, weight_sum = 0;
    for (int64_t start = 0; start + window <= sample_count; start += window - window / 2) {
        double mean = 0;
        for (int64_t i = 0; i < window; i++)
            mean += x[start + i] / (double)window;
        for (int64_t i = 0; i < window; i++) {
            const double weight = pow(sin(M_PI * (double)i / (double)window), 4);
            sum += weight * pow(x[start + i] - mean, 2), weight_sum += weight;
        }
    }
    return sum / weight_sum;
}

static void test_spectrum_sums_to_variance(void) {
    for (int trial = 1; trial < COUNT_OF(windows); trial++) {
        const int64_t window = windows[trial], sample_count = random_between(window, 40 * window);
        Array signal = make_random_array(DTYPE_F32, (Shape){1, {sample_count}}, 30, 1);
        Array double_signal = copy_array_as(&signal, DTYPE_F64);
        const double expected = compute_tapered_variance(double_signal.data, sample_count, window);
        for (Backend backend; next_backend(&backend);) {
            Dataset dataset = make_signal_dataset(&signal);
            Error err = {};
            double sum = 0;
            if (spectrum_run(&(SpectrumParams){.window = window}, &dataset, &backend.context,
                             &err) &&
                array_cast(dataset_get_main(&dataset), DTYPE_F64, &err))
                for (int64_t bin = 0; bin <= window / 2; bin++)
                    sum += ((double *)dataset_get_main(&dataset)->data)[bin] / (double)window;
            expect(fabs(sum / expected - 1) < get_tolerance(&backend), "%ld on %s: %g, not %g %s",
                   window, backend.name, sum, expected, err.message);
            dataset_free(&dataset);
        }
        array_free(&signal), array_free(&double_signal);
    }
}

static Array make_cosine(int64_t sample_count, double frequency, double phase) {
    Array signal = allocate_array(DTYPE_F64, (Shape){1, {sample_count}});
    for (int64_t i = 0; i < sample_count; i++)
        ((double *)signal.data)[i] = cos(2 * M_PI * frequency * (double)i + phase);
    return signal;
}

static int64_t find_nearest_row(Dataset *dataset, double frequency) {
    const Array *freq = dataset_find(dataset, "freq");
    const double *frequencies = freq->data;
    int64_t best_row = 0;
    for (int64_t row = 1; row < array_get_element_count(freq); row++)
        if (fabs(log(frequencies[row] / frequency)) < fabs(log(frequencies[best_row] / frequency)))
            best_row = row;
    return best_row;
}

static void test_mel_pixels_peak_at_tone(void) {
    enum { BAND_COUNT = 12, WIDTH = 7 };
    Array signal = make_cosine(30000, 0.27, 0);
    const StftParams params = {512, 100, .values = VALUES_POWER, .mel = BAND_COUNT};
    for (Backend backend; next_backend(&backend);) {
        Dataset dataset = make_signal_dataset(&signal);
        double pixels[BAND_COUNT][WIDTH];
        Error err = {};
        const bool ok = stft_run(&params, &dataset, &backend.context, &err) &&
                        array_decimate(dataset_get_main(&dataset), WIDTH, DECIMATE_MAX_MAGNITUDE,
                                       *pixels, &err);
        const int64_t row = ok ? find_nearest_row(&dataset, 0.27) : 0;
        if (expect(ok, "%s: %s", backend.name, err.message))
            for (int i = 0; i < BAND_COUNT * WIDTH; i++)
                expect(i / WIDTH == row || pixels[i / WIDTH][i % WIDTH] < pixels[row][i % WIDTH],
                       "%s: pixel %d outshines the tone's", backend.name, i);
        dataset_free(&dataset);
    }
    array_free(&signal);
}

// With 40 voices, the rows exceed what the GPU can accumulate in on-chip memory.
static void test_squeezed_cosine_occupies_one_row(void) {
    for (int trial = 0; trial < 4; trial++) {
        const int64_t sample_count = trial % 2 ? 9001 : 700;
        const double frequency = floor((double)sample_count / 16) / (double)sample_count;
        Array signal = make_cosine(sample_count, frequency, 1);
        CwtParams params = CWT_DEFAULTS;
        params.is_squeezed = true, params.boundary = BOUNDARY_PERIODIC;
        params.values = VALUES_MAGNITUDE, params.voices = trial < 2 ? 10 : 40;
        for (Backend backend; next_backend(&backend);) {
            Dataset dataset = make_signal_dataset(&signal);
            Error err;
            const bool ok = cwt_run(&params, &dataset, &backend.context, &err);
            Array expected = allocate_array(DTYPE_F64, dataset_get_main(&dataset)->shape);
            const int64_t row = ok ? find_nearest_row(&dataset, frequency) : 0;
            for (int64_t i = 0; i < array_get_element_count(&expected); i++)
                ((double *)expected.data)[i] = i / sample_count == row;
            expect_result(ok, &err, &dataset, &expected, 1e-4, &backend, "squeezing");
            array_free(&expected);
        }
        array_free(&signal);
    }
}

static void test_scaled_signal_has_unit_coherence(void) {
    for (int trial = 0; trial < 6; trial++) {
        const int64_t sample_count =
            trial % 2 ? random_between(5000, 20000) : random_between(16, 900);
        Array signal = make_random_array(DTYPE_F64, (Shape){2, {2, sample_count}}, 0, 1);
        Array scaled_signal = copy_array_as(&signal, DTYPE_F64);
        for (int64_t i = 0; i < array_get_element_count(&scaled_signal); i++)
            ((double *)scaled_signal.data)[i] *= 3;
        const CoherenceParams params = {&scaled_signal, .voices = random_between(1, 24),
                                        .step = 1 + trial / 2};
        for (Backend backend; next_backend(&backend);) {
            Dataset dataset = make_signal_dataset(&signal);
            Error err;
            const bool ok = coherence_run(&params, &dataset, &backend.context, &err);
            Array ones = make_random_array(DTYPE_F64, dataset_get_main(&dataset)->shape, 1, 0);
            expect_result(ok, &err, &dataset, &ones, 1e-4, &backend, "coherence");
            array_free(&ones);
        }
        array_free(&signal), array_free(&scaled_signal);
    }
}

const Check spectra_checks[] = {
    {"spectra: frames equal the DFT", test_stft_frames_match_dft},
    {"spectra: the inverse returns the signal", test_istft_restores_signal},
    {"spectra: a spectrum holds the variance", test_spectrum_sums_to_variance},
    {"spectra: mel pixels peak at a tone", test_mel_pixels_peak_at_tone},
    {"spectra: a squeezed cosine is 1 in one row", test_squeezed_cosine_occupies_one_row},
    {"spectra: a multiple of a signal is wholly coherent", test_scaled_signal_has_unit_coherence},
    {0},
};
