#include "core/ops/kernels/fir.h"

#include <math.h>

// Kaiser's formulas miss the target attenuation by up to 4 dB where the ripples of two edges add.
static const double DESIGN_DECIBELS = 86;
static const double NYQUIST = 0.5;

// The series is exact to rounding up to x = 11, which is a window for 108 dB.
static double compute_bessel_i0(double x) {
    enum { TERM_COUNT = 24 };
    double sum = 1;
#pragma GCC unroll 24
    for (int k = TERM_COUNT; k > 0; k--)
        sum = 1 + sum * (x * x * (0.25 / (k * k)));
    return sum;
}

// Returns a fifth of the lowest cut-off, limited by the width of the band above the highest cut-off
// and by half the distance between two cut-offs.
static double choose_transition_width(double low, double high) {
    const double low_cutoff = low > 0 ? low : high, high_cutoff = high < NYQUIST ? high : low;
    const double width = fmin(low_cutoff / 5, NYQUIST - high_cutoff);
    return low_cutoff < high_cutoff ? fmin(width, (high_cutoff - low_cutoff) / 2) : width;
}

double kaiser_estimate_order(double decibels, double transition) {
    return (decibels - 7.95) / (2.285 * 2 * M_PI * transition);
}

double kaiser_evaluate_window(double decibels, double position) {
    return compute_bessel_i0(0.1102 * (decibels - 8.7) * sqrt(1 - position * position));
}

double fir_compute_ideal_lowpass(double cutoff, double offset) {
    const double angle = M_PI * offset;
    return offset == 0 ? 2 * cutoff : sin(2 * cutoff * angle) / angle;
}

bool fir_choose_radius(double low, double high, int64_t *radius, Error *err) {
    const double order = kaiser_estimate_order(DESIGN_DECIBELS, choose_transition_width(low, high));
    if (order >= KERNEL_MAX_TAPS)
        return fail(err,
                    "the filter would have %.3g taps, and the limit is %d; move the cut-off "
                    "further from 0 and from half the rate",
                    order, KERNEL_MAX_TAPS);
    *radius = (int64_t)ceil(order / 2);
    return true;
}

void fir_fill_lowpass(double cutoff, int64_t radius, double *taps) {
    double gain = 0;
    for (int64_t i = -radius; i <= radius; i++) {
        const double window = kaiser_evaluate_window(DESIGN_DECIBELS, (double)i / (double)radius);
        const bool is_zero_crossing = cutoff == NYQUIST && i != 0;
        taps[radius + i] =
            is_zero_crossing ? 0 : window * fir_compute_ideal_lowpass(cutoff, (double)i);
        gain += taps[radius + i];
    }
    for (int64_t i = 0; i <= 2 * radius; i++)
        taps[i] /= gain;
}

bool fir_design(double low, double high, int dims, Array *taps, Error *err) {
    int64_t radius = 0;
    if (!fir_choose_radius(low, high, &radius, err))
        return false;
    *taps = (Array){.dtype = DTYPE_F64, .shape.ndim = dims};
    for (int axis = 0; axis < dims; axis++)
        taps->shape.size[axis] = axis == dims - 1 ? 2 * radius + 1 : 1;
    if (!array_alloc(taps, err))
        return false;

    // The band is the difference of two low-pass filters, each normalized to a DC gain of 1.
    double *centre = (double *)taps->data + radius, low_gain = 0, high_gain = 0;
    for (int64_t i = 0; i <= radius; i++) {
        centre[i] = kaiser_evaluate_window(DESIGN_DECIBELS, (double)i / (double)radius);
        low_gain += (i ? 2 : 1) * centre[i] * fir_compute_ideal_lowpass(low, (double)i);
        high_gain += (i ? 2 : 1) * centre[i] * fir_compute_ideal_lowpass(high, (double)i);
    }
    for (int64_t i = 0; i <= radius; i++) {
        const double low_tap = low > 0 ? fir_compute_ideal_lowpass(low, (double)i) / low_gain : 0;
        centre[i] *= fir_compute_ideal_lowpass(high, (double)i) / high_gain - low_tap;
        centre[-i] = centre[i];
    }
    return true;
}

// The imaginary part is the ideal band's Hilbert transform, under the same window.
bool fir_design_analytic(double low, double high, int dims, Array *taps, Error *err) {
    if (!fir_design(low, high, dims, taps, err) || !array_cast(taps, DTYPE_C128, err))
        return false;
    const int64_t radius = array_get_element_count(taps) / 2;
    double *centre = (double *)taps->data + 2 * radius + 1;
    for (int64_t i = 1; i <= radius; i++) {
        const double angle = M_PI * (double)i;
        centre[2 * i] = kaiser_evaluate_window(DESIGN_DECIBELS, (double)i / (double)radius) /
                        kaiser_evaluate_window(DESIGN_DECIBELS, 0) *
                        (cos(2 * low * angle) - cos(2 * high * angle)) / angle;
        centre[-2 * i] = -centre[2 * i];
    }
    return true;
}
