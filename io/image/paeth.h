// The predictor of PNG's last filter.
#pragma once

#include <stdint.h>

// Returns the neighbour that is nearest to left + above - upper_left. Uses 16 bits to fill the SIMD
// lanes.
static inline int16_t predict_paeth(int16_t left, int16_t above, int16_t upper_left) {
    const int16_t low = (int16_t)(left < above ? left : above);
    const int16_t high = (int16_t)(left < above ? above : left);
    // `upper_left` is chosen only in the middle third between the other two.
    const int16_t threshold = (int16_t)(3 * upper_left - above - left);
    const int16_t low_or_upper_left = (int16_t)(threshold >= high ? low : upper_left);
    return (int16_t)(threshold <= low ? high : low_or_upper_left);
}
