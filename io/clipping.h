// The clipping policy of the integer sample writers: overshoot is clipped and counted, and data
// that lie mostly outside the sample range are an error.
#pragma once

#include <stdint.h>

#include "core/base/error.h"

typedef struct {
    double low, high; // the range of a sample
    int64_t sample_count, clipped_count;
    double magnitude_sum; // of the measured samples, before they were clipped
    double excess_sum;    // the part of magnitude_sum outside the range
    bool is_requested;    // --bits is given, which relaxes the limits
    bool is_exact;        // the values are counts or labels, which have no overshoot
} Clipping;

// Adds samples, scaled but not yet clipped, to the two sums. A writer must measure every block in
// which it clips. Blocks that it omits make clipping_check stricter.
void clipping_measure(Clipping *clipping, const double *samples, int64_t count);

// Fails if more than overshoot was clipped, and otherwise warns of any clipped samples.
// `float_advice` is the option that writes floating point, for the message.
[[nodiscard]] bool clipping_check(const Clipping *clipping, const char *output_name,
                                  const char *float_advice, Error *err);
