#include "io/clipping.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/log.h"

// A zero-mean result, such as a derivative, loses half of its magnitude in unsigned samples.
static const double max_excess_fraction = 1.0 / 3;
// Ringing beside a saturated region clips many samples, but each by a few percent at most.
static const double frequent_fraction = 0.25, max_frequent_excess_fraction = 0.05;
// Clipping more than this fraction of the samples is an error even with --bits.
static const double max_requested_fraction = 0.9;

void clipping_measure(Clipping *clipping, const double *samples, int64_t count) {
    const double low = clipping->low - 0.5, high = clipping->high + 0.5;
    double magnitude_sum = 0, excess_sum = 0;
#pragma omp simd reduction(+ : magnitude_sum, excess_sum)
    for (int64_t i = 0; i < count; i++) {
        magnitude_sum += fabs(samples[i]);
        excess_sum += samples[i] < low ? low - samples[i] : 0;
        excess_sum += samples[i] > high ? samples[i] - high : 0;
    }
    clipping->magnitude_sum += magnitude_sum;
    clipping->excess_sum += excess_sum;
}

static bool exceeds_overshoot(const Clipping *clipping) {
    const double clipped_fraction =
        (double)clipping->clipped_count / (double)clipping->sample_count;
    const double excess_fraction = clipping->excess_sum / clipping->magnitude_sum;
    const bool is_marginal = excess_fraction <= max_frequent_excess_fraction;
    if (clipping->is_requested)
        return clipped_fraction > max_requested_fraction && !is_marginal;
    if (clipping->is_exact || excess_fraction > max_excess_fraction)
        return true;
    return clipped_fraction > frequent_fraction && !is_marginal;
}

bool clipping_check(const Clipping *clipping, const char *output_name, const char *float_advice,
                    Error *err) {
    if (clipping->clipped_count == 0)
        return true;
    if (!exceeds_overshoot(clipping)) {
        log_warning("%s: %" PRId64 " of %" PRId64
                    " samples clipped; --rescale fits them, and %s keeps them",
                    output_name, clipping->clipped_count, clipping->sample_count, float_advice);
        return true;
    }
    error_set(err, ERROR_FAILURE,
              "%" PRId64 " of %" PRId64 " samples would be clipped to the range %.0f to %.0f, "
              "losing %.0f%% of their magnitude; --rescale fits them, and %s keeps them",
              clipping->clipped_count, clipping->sample_count, clipping->low, clipping->high,
              100 * clipping->excess_sum / clipping->magnitude_sum, float_advice);
    error_add_location(err, "%s", output_name);
    return false;
}
