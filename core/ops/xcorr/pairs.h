// The geometry of a correlation: for each pair of planes,
//     out[o] = sum_k A[o + lag + k] * conj(B[k])
// with zeros around A.
#pragma once

#include "core/data/array/broadcast.h"

enum { AXES = 3, AXIS_LAST = AXES - 1 }; // unused leading axes have size 1

typedef struct {
    int64_t a[AXES], b[AXES], out[AXES], lag[AXES];
    Shape batch, a_batch, b_batch; // all with the same `ndim`
    int64_t plane_count, a_plane_count, b_plane_count;
    int64_t zero_motion_lag; // the same along each axis
    int component_count;     // per element: 2 for both operands if either is complex, else 1
    bool is_absolute;        // a peak may be negative
} Pairs;

PORTABLE int64_t xcorr_count_elements(const int64_t *sizes) {
    return sizes[0] * sizes[1] * sizes[2];
}

PORTABLE int64_t get_a_plane(const Pairs *pairs, int64_t plane) {
    return pairs->a_plane_count == pairs->plane_count ? plane
           : pairs->a_plane_count == 1
               ? 0
               : broadcast_get_operand_plane(&pairs->batch, &pairs->a_batch, plane);
}

PORTABLE int64_t get_b_plane(const Pairs *pairs, int64_t plane) {
    return pairs->b_plane_count == pairs->plane_count ? plane
           : pairs->b_plane_count == 1
               ? 0
               : broadcast_get_operand_plane(&pairs->batch, &pairs->b_batch, plane);
}

// Returns the number of samples of B that overlap A along `axis`, at output `index`.
PORTABLE int64_t count_axis_overlap(const Pairs *pairs, int axis, int64_t index) {
    const int64_t lag = pairs->lag[axis] + index;
    return min64(pairs->a[axis], lag + pairs->b[axis]) - max64(0, lag);
}

// Returns whether B extends beyond A at any lag.
PORTABLE bool pairs_have_overhang(const Pairs *pairs) {
    bool has_overhang = false;
    for (int axis = 0; axis < AXES; axis++)
        has_overhang |= pairs->lag[axis] < 0 ||
                        pairs->lag[axis] + pairs->out[axis] + pairs->b[axis] - 1 > pairs->a[axis];
    return has_overhang;
}

// Returns the element offset of row (`z`, `y`) in a plane of A, or -1 if it is outside.
PORTABLE int64_t get_a_row_start(const Pairs *pairs, int64_t z, int64_t y) {
    const bool is_inside = z >= 0 && z < pairs->a[0] && y >= 0 && y < pairs->a[1];
    return is_inside ? (z * pairs->a[1] + y) * pairs->a[AXIS_LAST] : -1;
}
