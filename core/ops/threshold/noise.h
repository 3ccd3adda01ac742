// Noise estimation for one channel. Borders, masks and saturated areas have no noise, and are
// excluded.
#pragma once

#include "core/context.h"
#include "core/ops/threshold/ranks.h"

enum { NOISE_AXES = 3 };

typedef struct {
    double sigma;          // Standard deviation of the weighted values.
    double noisy_fraction; // Fraction of the data that is not flat.
} Noise;

// The geometry shared by the finest detail bands of a channel.
typedef struct {
    int64_t size[NOISE_AXES]; // from the last axis; 1 beyond those that are transformed
    int64_t edge_width;       // Adjacent coefficients that one edge of the source affects.
    int64_t min_edge_width;   // The same, excluding the small outer taps of a long filter.
    double rounding; // Rounding error of a detail in a flat area, relative to the approximation.
} DetailGeometry;

[[nodiscard]] bool noise_measure(const Population *finest, const Values *approximation,
                                 const DetailGeometry *geometry, const Context *context,
                                 Noise *noise, Error *err);

// Estimates `sigma` of floating-point values that are not bands, as their median magnitude /
// 0.6745.
[[nodiscard]] bool noise_measure_samples(const ThresholdKernels *kernels, const Values *values,
                                         Device device, double *sigma, Error *err);
