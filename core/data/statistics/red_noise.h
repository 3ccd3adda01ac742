// The AR(1) null model of significance tests: x[n] = lag1 * x[n - 1] + white noise.
#pragma once

#include "core/data/array/array.h"

typedef struct {
    double mean[2];       // of the real and imaginary components
    double max_deviation; // the largest distance from the mean
    double deviation, lag1;
} RedNoise;

// Fits one `channel` of `signal`, a floating-point host array, along its last axis.
RedNoise red_noise_fit(const Array *signal, int64_t channel);

// Returns the power at `frequency` (cycles per sample), relative to white noise of equal variance.
double red_noise_get_spectrum(double lag1, double frequency);

// Fills `samples` with red noise of unit variance, determined by `seed`.
void red_noise_generate(double lag1, uint64_t seed, float *samples, int64_t count);
