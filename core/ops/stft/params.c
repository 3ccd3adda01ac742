#include "core/ops/stft/params.h"

#include <math.h>
#include <stddef.h>

const char *const taper_names[] = {"hann", "hamming", "blackman", "rect", nullptr};
const char *const spectrum_values_names[] = {"density", "amplitude", nullptr};

double taper_evaluate(Taper taper, int64_t window, int64_t i) {
    static const double terms[][3] = {{0.5, 0.5}, {0.54, 0.46}, {0.42, 0.5, 0.08}, {1}};
    const double cosine = cos(2 * M_PI * (double)i / (double)window), *coefficients = terms[taper];
    return fmax(0, coefficients[0] - coefficients[1] * cosine +
                       coefficients[2] * (2 * cosine * cosine - 1));
}
