#include "core/data/statistics/red_noise.h"

#include <math.h>

#include "core/data/array/reals.h"

RedNoise red_noise_fit(const Array *signal, int64_t channel) {
    const int64_t sample_count = shape_get_last_size(&signal->shape),
                  component_count = dtype_get_component_count(signal->dtype);
    const Precision precision = dtype_get_precision(signal->dtype);
    const void *data =
        (const char *)signal->data + channel * sample_count * dtype_get_size(signal->dtype);
    RedNoise noise = {};
    double scale = 0;
    for (int component = 0; component < component_count; component++) {
        // Sums differences from the first sample, so that the mean of a constant signal is exact.
        const double first = real_get(data, precision, component),
                     weight = 1 / (double)sample_count;
        double sum = 0, max_distance = 0;
#pragma omp simd reduction(+ : sum) reduction(max : max_distance)
        for (int64_t i = 0; i < sample_count; i++) {
            const double value = real_get(data, precision, i * component_count + component) - first;
            sum += value * weight,
                max_distance = fabs(value) > max_distance ? fabs(value) : max_distance;
        }
        noise.mean[component] = first + sum, scale = fmax(scale, max_distance);
    }
    if (!isnormal(scale))
        return noise;
    double square_sum = 0, product_sum = 0, max_square = 0, previous[2] = {};
    for (int64_t i = 0; i < sample_count; i++) {
        double square = 0;
        for (int component = 0; component < component_count; component++) {
            const double value = (real_get(data, precision, i * component_count + component) -
                                  noise.mean[component]) *
                                 (1 / scale);
            square += value * value, product_sum += value * previous[component],
                previous[component] = value;
        }
        square_sum += square, max_square = square > max_square ? square : max_square;
    }
    noise.max_deviation = sqrt(max_square) * scale;
    noise.deviation = sqrt(square_sum / (double)sample_count) * scale,
    noise.lag1 = product_sum / square_sum;
    return noise;
}

double red_noise_get_spectrum(double lag1, double frequency) {
    return (1 - lag1 * lag1) / (1 + lag1 * lag1 - 2 * lag1 * cos(2 * M_PI * frequency));
}

// Returns the next SplitMix64 output, scaled to (0, 1].
static double draw_uniform(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return (double)(((bits ^ bits >> 31) >> 11) + 1) * 0x1p-53;
}

void red_noise_generate(double lag1, uint64_t seed, float *samples, int64_t count) {
    uint64_t state = (uint64_t)(draw_uniform(&seed) * 0x1p63);
    double value = 0, radius = 0, angle = 0;
    for (int64_t i = 0; i < count; i++) {
        if (i % 2 == 0) // the Box-Muller transform yields two values
            radius = sqrt(-2 * log(draw_uniform(&state))), angle = 2 * M_PI * draw_uniform(&state);
        const double white = radius * (i % 2 ? sin(angle) : cos(angle));
        value = i ? lag1 * value + sqrt(1 - lag1 * lag1) * white : white;
        samples[i] = (float)value;
    }
}
