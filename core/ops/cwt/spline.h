// B-spline resampling between the samples and a coarser grid, at any ratio.
//
// A point at cell + t, 0 <= t < 1, has `tap_count` weights, for the grid points from cell - taps/2
// + 1. Each pass (spreading or interpolation) multiplies frequency f, in cycles per grid point, by
// sinc(f)^taps, and admits an alias of relative amplitude (f / (1 - f))^taps.
#pragma once

#include <math.h>

#include "core/base/numbers.h"

// The minimum tap counts that keep the alias below each precision's error bound for f <= 0.1.
enum { SPLINE_TAPS_SINGLE = 8, SPLINE_TAPS_DOUBLE = 14, SPLINE_MAX_TAPS = SPLINE_TAPS_DOUBLE };

typedef struct {
    int tap_count;
    // Weight j is sum_p powers[j][p] * (t - 1/2)^p; weight taps - 1 - j is its mirror image.
    double powers[SPLINE_MAX_TAPS / 2][SPLINE_MAX_TAPS];
    // The grid of half the size is half[m] = sum_k halving[k] * grid[2m + k - taps/2].
    double halving[SPLINE_MAX_TAPS + 1];
} Spline;

Spline spline_make(int tap_count);

// Returns the gain of spreading followed by interpolation, at `f` cycles per grid point.
PORTABLE double spline_get_round_trip_gain(int tap_count, double f) {
    const double sinc = f == 0 ? 1 : sin(M_PI * f) / (M_PI * f);
    double gain = 1;
    for (int i = 0; i < tap_count; i++)
        gain *= sinc * sinc;
    return gain;
}

// Evenly spaced points on a grid: point i lies at offset + i * (coarse + fine). `coarse` has so few
// bits that its product is exact; one double would lose the phase of a long signal.
typedef struct {
    double coarse, fine, offset;
    int64_t count;
} Track;

// Returns a track of `count` points with spacing `numerator` / `denominator`.
Track track_make(double numerator, double denominator, double offset, int64_t count);

PORTABLE double track_get_spacing(const Track *track) {
    return track->coarse + track->fine;
}

// Returns the cell of point `i`, and its fractional position in `t`.
PORTABLE double track_get_cell(const Track *track, double i, double *t) {
    const double exact = i * track->coarse, remainder = i * track->fine + track->offset;
    const double cell = floor(exact + remainder);
    *t = (exact - cell) + remainder;
    return cell;
}

PORTABLE int64_t track_locate(const Track *track, int64_t i, double *t) {
    return (int64_t)track_get_cell(track, (double)i, t);
}

// For 2^`grid_bits` cells over `period` samples, returns the first sample in `cell`, and its
// fractional position in `t`.
PORTABLE int64_t cell_get_first_sample(int64_t cell, int grid_bits, int64_t period, double *t) {
    const __uint128_t scaled = (__uint128_t)cell * (uint64_t)period;
    const uint64_t excess = -(uint64_t)scaled & (((uint64_t)1 << grid_bits) - 1);
    *t = (double)(int64_t)excess / (double)period;
    return (int64_t)((scaled + excess) >> grid_bits);
}
