// Subpixel interpolation of a peak's position.
#pragma once

#include <math.h>

#include "core/base/numbers.h"

// Returns the offset from `center` to the maximum of a Gaussian through the three samples, or of a
// parabola unless all are positive. Returns 0 if the samples are not concave.
PORTABLE double estimate_subpixel_offset(double before, double center, double after) {
    const bool is_gaussian = before > 0 && center > 0 && after > 0;
    const double left_drop = is_gaussian ? log(center / before) : center - before;
    const double right_drop = is_gaussian ? log(center / after) : center - after;
    return left_drop + right_drop > 0 ? (left_drop - right_drop) / (2 * (left_drop + right_drop))
                                      : 0;
}
