#include "core/ops/cwt/wavelet.h"

// Returns ln of the integral of w^power * exp(-2 w^gamma), minus a term independent of `power`.
static double compute_log_moment(double power, double gamma) {
    return lgamma_r((power + 1) / gamma, &(int){0}) - (power + 1) / gamma * M_LN2;
}

// Returns sqrt(integral of Psi'^2 / integral of Psi^2), with Psi' = Psi * (beta/w - gamma
// w^(gamma-1)).
static double compute_morse_deviation(double beta, double gamma) {
    const double energy = compute_log_moment(2 * beta, gamma);
    return sqrt(beta * beta * exp(compute_log_moment(2 * beta - 2, gamma) - energy) -
                2 * beta * gamma * exp(compute_log_moment(2 * beta + gamma - 2, gamma) - energy) +
                gamma * gamma * exp(compute_log_moment(2 * beta + 2 * gamma - 2, gamma) - energy));
}

static Wavelet make_base_wavelet(const CwtParams *params) {
    if (params->wavelet == WAVELET_AMOR)
        return (Wavelet){.kind = WAVELET_AMOR,
                         .peak = params->cycles[1] > 0 ? params->cycles[1] : AMOR_PEAK,
                         .time_deviation = M_SQRT2,
                         .cutoff = 0.1};
    if (params->wavelet == WAVELET_MEXH)
        return (Wavelet){
            WAVELET_MORSE,  2, 2, .peak = M_SQRT2, .time_deviation = M_SQRT2, .cutoff = 0.1,
            .is_real = true};
    if (params->wavelet == WAVELET_BUMP)
        return (Wavelet){
            .kind = WAVELET_BUMP, .peak = BUMP_PEAK, .time_deviation = 5.8477, .cutoff = 0.1};
    const double gamma = params->gamma > 0 ? params->gamma : 3;
    const double beta = (params->time_bandwidth > 0 ? params->time_bandwidth : 60) / gamma;
    const double peak = pow(beta / gamma, 1 / gamma);
    return (Wavelet){.kind = WAVELET_MORSE,
                     .gamma = gamma,
                     .beta = beta,
                     .peak = peak,
                     .time_deviation = peak * compute_morse_deviation(beta, gamma),
                     .cutoff = 0.5};
}

// Bisects ln v between the peak and `outside`. The gain is monotonic on each side of the peak.
static double find_band_edge(const Wavelet *wavelet, double gain, double outside) {
    double inside = 0;
    for (int i = 0; i < 64; i++) {
        const double middle = (inside + outside) / 2;
        *(wavelet_compute_gain(wavelet, exp(middle)) > gain ? &inside : &outside) = middle;
    }
    return exp(outside);
}

double wavelet_find_lower_edge(const Wavelet *wavelet, double gain) {
    return find_band_edge(wavelet, gain, -64);
}

double wavelet_find_upper_edge(const Wavelet *wavelet, double gain) {
    return find_band_edge(wavelet, gain, 5);
}

// Integrates over ln v, where the integrand vanishes smoothly at both ends. A real wavelet has half
// the gain on each of two sides.
static double compute_energy(const Wavelet *wavelet) {
    enum { STEP_COUNT = 4096 };
    const double low = log(wavelet_find_lower_edge(wavelet, 1e-9));
    const double step = (log(wavelet_find_upper_edge(wavelet, 1e-9)) - low) / STEP_COUNT;
    double sum = 0;
    for (int i = 0; i < STEP_COUNT; i++)
        sum += pow(2 * wavelet_compute_gain(wavelet, exp(low + i * step)), 2) *
               exp(low + i * step) * step;
    return sum * wavelet->peak / (2 * M_PI) / (wavelet->is_real ? 2 : 1);
}

Wavelet wavelet_make(const CwtParams *params) {
    Wavelet wavelet = make_base_wavelet(params);
    wavelet.energy = params->norm == NORM_L2 ? compute_energy(&wavelet) : 0;
    wavelet.is_frequency_weighted = params->is_frequency_weighted;
    return wavelet;
}

// The inverse Fourier integral can be taken along the ray v = r exp(i `angle`), where its integrand
// has the magnitude r^beta exp(beta/gamma (1 - r^gamma cos(gamma angle)) - t r sin(angle)). Returns
// the t, in radians of the peak frequency, that brings it below `tolerance` for every r.
static double estimate_morse_radius(const Wavelet *wavelet, double tolerance, double angle) {
    const double beta = wavelet->beta, gamma = wavelet->gamma, cosine = cos(gamma * angle);
    const double log_tolerance = log(tolerance), lowest = log_tolerance / beta - 1 / gamma;
    enum { STEP_COUNT = 64 };
    double radius = 0;
    for (int i = 1; i <= STEP_COUNT; i++) {
        const double log_r = lowest + (1 - lowest) * i / STEP_COUNT;
        const double exponent = beta * (log_r + (1 - exp(gamma * log_r) * cosine) / gamma);
        radius = fmax(radius, (exponent - log_tolerance) * exp(-log_r));
    }
    return radius / sin(angle);
}

double wavelet_estimate_radius(const Wavelet *wavelet, double tolerance) {
    const double depth = -log(tolerance);
    double radians = INFINITY;
    if (wavelet->is_real) { // The imaginary part has a longer tail, but is not used.
        radians = (sqrt(2 * depth) + 1) * wavelet->peak;
    } else if (wavelet->kind == WAVELET_MORSE) {
        enum { ANGLE_COUNT = 8 };
        for (int i = 1; i <= ANGLE_COUNT; i++) {
            const double angle = M_PI_2 / wavelet->gamma * i / ANGLE_COUNT;
            radians = fmin(radians, estimate_morse_radius(wavelet, tolerance, angle));
        }
    } else if (wavelet->kind == WAVELET_BUMP) {
        radians = depth * depth / BUMP_HALF_WIDTH * BUMP_PEAK; // it decays as exp(-sqrt(0.6 t))
    } else if (wavelet_compute_gain(wavelet, 0) < tolerance) {
        radians = sqrt(2 * depth) * wavelet->peak;
    }
    return radians / (2 * M_PI);
}

double wavelet_compute_admissibility(const Wavelet *wavelet) {
    if (wavelet->kind == WAVELET_MORSE) {
        const double ratio = wavelet->beta / wavelet->gamma;
        return 2 / wavelet->gamma * exp(ratio - ratio * log(ratio) + lgamma_r(ratio, &(int){0}));
    }
    // The amor and bump gains vanish smoothly at the ends of (0, 3), so a Riemann sum converges
    // fast. The exception is amor with few cycles: its constant is approximate, and the residual
    // compensates.
    enum { STEP_COUNT = 4096 };
    double sum = 0;
    for (int i = 1; i <= STEP_COUNT; i++)
        sum += 2 * wavelet_compute_gain(wavelet, 3.0 * i / STEP_COUNT) / i;
    return sum;
}
