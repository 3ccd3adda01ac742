// The arithmetic of pearson along one row of lags, which both back ends include.
#pragma once

#include "core/ops/xcorr/formulas.h"

// The rows of a prefix-sum table whose signed sum gives the prefix sums along a box's rows. A row
// outside the table has sign 0.
typedef struct {
    const RunningSums *rows[4];
    double signs[4];
    int count;
} Corners;

// Returns the corners of the box [`first`, `end`) along the first two axes.
PORTABLE Corners get_corners(const RunningSums *plane, const int64_t *size, const int64_t *first,
                             const int64_t *end) {
    Corners corners = {{plane, plane, plane, plane}, {0, 0, 0, 0}, first[0] ? 4 : first[1] ? 2 : 1};
    for (int i = 0; i < 4; i++) {
        const int64_t z = (i / 2 ? first[0] : end[0]) - 1, y = (i % 2 ? first[1] : end[1]) - 1;
        if (z >= 0 && y >= 0) {
            corners.rows[i] = plane + (z * size[1] + y) * size[AXIS_LAST];
            corners.signs[i] = i / 2 == i % 2 ? 1 : -1;
        }
    }
    return corners;
}

PORTABLE RunningSums compute_box_sums(const Corners *corners, int64_t first, int64_t end) {
    RunningSums sums = {0, 0};
    for (int i = 0; i < 4; i++) {
        if (i >= corners->count)
            break;
        const RunningSums last = corners->rows[i][end - 1], empty = {0, 0};
        const RunningSums before = first ? corners->rows[i][first - 1] : empty;
        sums.sum += corners->signs[i] * (last.sum - before.sum);
        sums.squares += corners->signs[i] * (last.squares - before.squares);
    }
    return sums;
}

typedef struct {
    Corners a, b;
    int64_t start;                     // in the surfaces
    double outer_overlap;              // the overlap along the other axes
    double min_count;                  // the minimum overlap that gives a result
    double a_zero_bound, b_zero_bound; // centred energies up to these are rounding error
    double inexact_bound;              // on the product of both centred energies
} OverlapRow;

// Returns an upper bound on the centred energy of `count` elements of a plane.
PORTABLE double get_max_centered_energy(const Moments *moments, int64_t count) {
    const double range = fmax(moments->high - moments->mean, moments->mean - moments->low);
    return fmin(moments->centered_energy, range * range * (double)count);
}

PORTABLE OverlapRow prepare_overlap_row(const Surfaces *surfaces, const Overlaps *overlaps,
                                        int64_t row) {
    const Pairs *pairs = &surfaces->pairs;
    const int64_t lag_index[2] = {row / pairs->out[1] % pairs->out[0], row % pairs->out[1]};
    const int64_t plane = row / pairs->out[1] / pairs->out[0];
    const int64_t a_plane = get_a_plane(pairs, plane), b_plane = get_b_plane(pairs, plane);
    int64_t first[2][2], end[2][2]; // in A, and in B
    double max_overlap = 1;
    OverlapRow out;
    out.start = row * pairs->out[AXIS_LAST], out.outer_overlap = 1;
    for (int axis = 0; axis < AXES; axis++)
        max_overlap *= (double)min64(pairs->a[axis], pairs->b[axis]);
    for (int axis = 0; axis < AXIS_LAST; axis++) {
        const int64_t lag = pairs->lag[axis] + lag_index[axis],
                      count = count_axis_overlap(pairs, axis, lag_index[axis]);
        first[0][axis] = max64(0, lag), first[1][axis] = max64(0, -lag);
        end[0][axis] = first[0][axis] + count, end[1][axis] = first[1][axis] + count;
        out.outer_overlap *= (double)count;
    }
    const RunningSums *a = overlaps->a.table, *b = overlaps->b.table;
    const Corners empty = {{0, 0, 0, 0}, {0, 0, 0, 0}, 0};
    out.a =
        a ? get_corners(a + a_plane * xcorr_count_elements(pairs->a), pairs->a, first[0], end[0])
          : empty;
    out.b =
        b ? get_corners(b + b_plane * xcorr_count_elements(pairs->b), pairs->b, first[1], end[1])
          : empty;

    const double relative_error = 1e-11; // of double sums, relative to a plane's energy
    const Moments *a_moments = &surfaces->a_moments[a_plane],
                  *b_moments = &surfaces->b_moments[b_plane];
    out.min_count =
        (overlaps->counts ? rint(overlaps->count_moments[plane].high) : max_overlap) / 4;
    out.a_zero_bound = relative_error * a_moments->centered_energy,
    out.b_zero_bound = relative_error * b_moments->centered_energy;
    out.inexact_bound = overlaps->tolerance * overlaps->tolerance *
                        get_max_centered_energy(a_moments, xcorr_count_elements(pairs->b)) *
                        get_max_centered_energy(b_moments, xcorr_count_elements(pairs->a));
    return out;
}

REAL_GENERIC RunningSums read_surface_sums(const Real *sums, const void *squares, int64_t index) {
    const RunningSums result = {sums[index], ((const Real *)squares)[index]};
    return result;
}

// Replaces the product at lag `x` of `row` with the coefficient. Returns true if it may be inexact.
REAL_GENERIC bool divide_overlap(const Pairs *pairs, const Overlaps *overlaps,
                                 const OverlapRow *row, int64_t x, Real *out) {
    const int64_t index = row->start + x, lag = pairs->lag[AXIS_LAST] + x,
                  width = count_axis_overlap(pairs, AXIS_LAST, x);
    const double count = overlaps->counts ? rint((double)((const Real *)overlaps->counts)[index])
                                          : row->outer_overlap * (double)width;
    if (count < row->min_count || count < 2) {
        out[index] = 0;
        return false;
    }
    const RunningSums a =
        overlaps->a.table
            ? compute_box_sums(&row->a, max64(0, lag), max64(0, lag) + width)
            : read_surface_sums((const Real *)overlaps->a.sums, overlaps->a.squares, index);
    const RunningSums b =
        overlaps->b.table
            ? compute_box_sums(&row->b, max64(0, -lag), max64(0, -lag) + width)
            : read_surface_sums((const Real *)overlaps->b.sums, overlaps->b.squares, index);
    // All terms are scaled by `count`, which avoids a division.
    const double a_energy = count * a.squares - a.sum * a.sum,
                 b_energy = count * b.squares - b.sum * b.sum;
    const bool is_constant =
        a_energy <= count * row->a_zero_bound || b_energy <= count * row->b_zero_bound;
    const double energy_product = a_energy * b_energy, product = count * out[index] - a.sum * b.sum;
    out[index] = is_constant ? 0 : (Real)clamp_to_unit(product / sqrt(energy_product));
    return !is_constant && energy_product < count * count * row->inexact_bound;
}
