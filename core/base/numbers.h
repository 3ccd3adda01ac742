// Integer helpers for both host and device code.
#pragma once

#include <stdint.h>

#ifdef __CUDACC__
#define PORTABLE static inline __host__ __device__
#else
#define PORTABLE static inline
#endif

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

PORTABLE int64_t min64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

PORTABLE int64_t max64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

// Requires a >= 0 and b > 0.
PORTABLE int64_t ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

PORTABLE int64_t round_up(int64_t a, int64_t multiple) {
    return ceil_div(a, multiple) * multiple;
}

// Requires value > 0.
static inline int floor_log2(int64_t value) {
    return 63 - __builtin_clzll(value);
}

// Returns `index` modulo `period`, in [0, period). The common in-range case avoids the division.
PORTABLE int64_t wrap_index(int64_t index, int64_t period) {
    if (index >= 0 && index < period)
        return index;
    index %= period;
    return index < 0 ? index + period : index;
}
