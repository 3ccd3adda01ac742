// Compares batched FFTs with the DFT's definition.
#include "core/fft/fft.h"

#include <complex.h>
#include <math.h>

#include "core/device_memory.h"
#include "tests/unit/check.h"

static FftShape make_random_shape(Precision precision, bool is_real) {
    FftShape shape = {.rank = (int)random_between(1, FFT_MAX_RANK),
                      .batch = random_between(1, 5),
                      .precision = precision,
                      .is_real = is_real,
                      .is_interleaved = !is_real && random_between(0, 2) == 0};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.size[axis] = random_between(2, shape.rank == 1 ? 70 : 7);
    return shape;
}

static int64_t get_element_offset(const FftShape *shape, bool is_spectrum, int64_t transform,
                                  int64_t point) {
    return shape->is_interleaved ? point * shape->batch + transform
                                 : transform * fft_count_points(shape, is_spectrum) + point;
}

static double compute_phase_turns(const FftShape *shape, int64_t sample, int64_t bin) {
    double turns = 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        const int64_t size = shape->size[axis];
        const int64_t bin_count = shape->is_real && axis == shape->rank - 1 ? size / 2 + 1 : size;
        turns += (double)(sample % size * (bin % bin_count) % size) / (double)size;
        sample /= size, bin /= bin_count;
    }
    return turns;
}

static Array compute_reference_spectra(const FftShape *shape, const Array *samples) {
    const int64_t point_count = fft_count_points(shape, false),
                  bin_count = fft_count_points(shape, true);
    Array exact = copy_array_as(samples, DTYPE_C128);
    Array spectra = allocate_array(DTYPE_C128, (Shape){1, {shape->batch * bin_count}});
    for (int64_t i = 0; i < shape->batch * bin_count; i++) {
        double complex sum = 0;
        for (int64_t n = 0; n < point_count; n++)
            sum +=
                ((double complex *)exact.data)[get_element_offset(shape, false, i / bin_count, n)] *
                cexp(-2 * M_PI * I * compute_phase_turns(shape, n, i % bin_count));
        ((double complex *)
             spectra.data)[get_element_offset(shape, true, i / bin_count, i % bin_count)] = sum;
    }
    array_free(&exact);
    return spectra;
}

static void expect_transform(const Backend *backend, const FftShape *shape, FftDirection direction,
                             const Array *input, const Array *expected) {
    const Device device = backend->context.device;
    const DType complex_type = precision_get_complex_dtype(shape->precision);
    const DType sample_type =
        shape->is_real ? precision_get_real_dtype(shape->precision) : complex_type;
    const bool is_forward = direction == FFT_FORWARD,
               in_place = !shape->is_real && random_between(0, 1);
    Array in = copy_array_as(input, is_forward ? sample_type : complex_type);
    Array out = {.dtype = is_forward ? complex_type : sample_type, .shape = expected->shape};
    Array *result = in_place ? &in : &out;

    Error err = {};
    Fft *fft = fft_plan(shape, direction, device, &err);
    void *source = array_make_writable_on(&in, in.dtype, device, &err);
    void *destination = in_place ? source : array_alloc_on(&out, device, &err);
    if (expect(fft && source && destination && fft->run(fft, source, destination, &err) &&
                   array_load(result, &err),
               "%s", err.message)) {
        const double error = compute_relative_error(result, expected, 0);
        expect(error < (shape->precision == PRECISION_DOUBLE ? 1e-13 : 2e-6),
               "%s: rank %d, real %d, direction %d is off by %g", backend->name, shape->rank,
               shape->is_real, direction, error);
    }
    if (fft)
        fft->destroy(fft);
    array_free(&in), array_free(&out);
}

static void test_fft_matches_dft(void) {
    for (int trial = 0; trial < 24; trial++)
        for (Backend backend; next_backend(&backend);) {
            const FftShape shape = make_random_shape(backend.context.precision, trial % 2);
            const int64_t point_count = fft_count_points(&shape, false);
            Array samples = make_random_array(shape.is_real ? DTYPE_F64 : DTYPE_C128,
                                              (Shape){1, {shape.batch * point_count}}, 0, 1);
            Array spectra = compute_reference_spectra(&shape, &samples);
            expect_transform(&backend, &shape, FFT_FORWARD, &samples, &spectra);
            for (int64_t i = 0; i < array_get_element_count(&spectra); i++)
                ((double complex *)spectra.data)[i] /= (double)point_count;
            expect_transform(&backend, &shape, FFT_INVERSE, &spectra, &samples);
            array_free(&samples), array_free(&spectra);
        }
}

const Check fft_checks[] = {{"ffts equal the sums that define them", test_fft_matches_dft}, {0}};
