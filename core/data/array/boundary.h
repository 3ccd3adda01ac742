// The boundary conditions that extend data beyond their edges, shared by all operations.
#pragma once

#include "core/base/numbers.h"

typedef enum {
    BOUNDARY_ZERO,
    BOUNDARY_EDGE,
    BOUNDARY_SYMMETRIC, // the edge sample is repeated
    BOUNDARY_REFLECT,   // the edge sample is not repeated
    BOUNDARY_PERIODIC,
} Boundary;

// In Boundary's order, ending in nullptr.
extern const char *const boundary_names[];

// Maps any `index` of the extended data to [0, length), or to -1 if its value is zero.
PORTABLE int64_t boundary_map_index(Boundary boundary, int64_t index, int64_t length) {
    if (index >= 0 && index < length)
        return index;
    if (boundary == BOUNDARY_ZERO)
        return -1;
    if (boundary == BOUNDARY_EDGE || length == 1)
        return index < 0 ? 0 : length - 1;
    if (boundary == BOUNDARY_PERIODIC)
        return wrap_index(index, length);
    const int64_t repeats_edge = boundary == BOUNDARY_SYMMETRIC;
    const int64_t period = 2 * (length - 1 + repeats_edge);
    const int64_t phase = wrap_index(index < 0 ? -index - repeats_edge : index, period);
    return phase < length ? phase : period - repeats_edge - phase;
}

// Copies `count` reals of `element_size` bytes from the extended `line`, starting at index `first`.
// If `line` is nullptr, writes zeros.
void boundary_read_line(void *out, const void *line, int64_t length, Boundary boundary,
                        int64_t first, int64_t count, int element_size);
