// The denominator of zncc on the CPU. A task holds the column sums over the window's rows in double
// precision, slides them down a strip, and slides the window along them for each row.
#pragma once

#include <omp.h>

#include "core/cpu/vector.h"
#include "core/ops/xcorr/formulas.h"
#include "core/ops/xcorr/strips.h"

enum { STRIP_COLUMNS = 512, STRIP_ROWS = 128 }; // the sums fit in L1, and restart often

static void slide_rows(const Pairs *pairs, const WindowStrip *strip, const Real *a, int64_t y,
                       double sign, double *restrict sums, double *restrict squares) {
    const int64_t first = max64(0, -strip->left),
                  end = min64(strip->span, pairs->a[2] - strip->left);
    for (int64_t kz = 0; kz < pairs->b[0]; kz++) {
        const int64_t row =
            get_a_row_start(pairs, strip->z + pairs->lag[0] + kz, y + pairs->lag[1]);
        for (int64_t x = first; row >= 0 && x < end; x++) {
            const double value = a[row + strip->left + x];
            sums[x] += sign * value, squares[x] += sign * value * value;
        }
    }
}

// `memory` is scratch for 4 * `strip->span` values. Returns the number of outputs marked as NaN.
static int64_t divide_strip(const Surfaces *surfaces, const WindowStrip *strip, double tolerance,
                            double *memory) {
    const Pairs *pairs = &surfaces->pairs;
    const Real *a = (const Real *)surfaces->a +
                    get_a_plane(pairs, strip->plane) * xcorr_count_elements(pairs->a);
    const WindowScale scale = compute_window_scale(surfaces, strip->plane, tolerance);
    const int64_t width = pairs->b[AXIS_LAST], column_count = strip->column_count;
    double *restrict sums = memory, *restrict squares = sums + strip->span;
    double *restrict window_sums = squares + strip->span, *restrict window_squares =
                                                              window_sums + strip->span;
    memset(memory, 0, 2 * strip->span * sizeof *memory);
    for (int64_t ky = 0; ky < pairs->b[1] - 1; ky++)
        slide_rows(pairs, strip, a, strip->y + ky, 1, sums, squares);
    int64_t inexact_count = 0;
    Real *out = (Real *)surfaces->out + strip->start;
    for (int64_t y = strip->y; y < strip->y + strip->row_count; y++, out += pairs->out[AXIS_LAST]) {
        slide_rows(pairs, strip, a, y + pairs->b[1] - 1, 1, sums, squares);
        double sum = 0, square = 0;
#pragma omp simd reduction(+ : sum, square)
        for (int64_t x = 0; x < width; x++)
            sum += sums[x], square += squares[x];
        window_sums[0] = sum, window_squares[0] = square;
        for (int64_t x = 1; x < column_count; x++) {
            window_sums[x] = sum += sums[x + width - 1] - sums[x - 1];
            window_squares[x] = square += squares[x + width - 1] - squares[x - 1];
        }
#pragma omp simd reduction(+ : inexact_count)
        for (int64_t x = 0; x < column_count; x++) {
            const double value = compute_zncc(out[x], window_sums[x], window_squares[x], &scale);
            out[x] = (Real)value;
            inexact_count += value != value;
        }
        slide_rows(pairs, strip, a, y, -1, sums, squares);
    }
    return inexact_count;
}

static bool divide_windows(const Surfaces *surfaces, double tolerance, int64_t *inexact_count,
                           XcorrWorkspace *work, Error *err) {
    const StripGrid strips = plan_strips(&surfaces->pairs, STRIP_ROWS, STRIP_COLUMNS);
    const int64_t thread_count = min64(strips.count, omp_get_max_threads()),
                  values_per_thread = round_up(4 * strips.span, 8);
    double *memory =
        scratch_reserve(&work->scratch, DEVICE_CPU,
                        thread_count * values_per_thread * (int64_t)sizeof *memory, err);
    int64_t count = 0;
#pragma omp parallel for num_threads(thread_count) reduction(+ : count)
    for (int64_t i = 0; i < (memory ? strips.count : 0); i++) {
        const WindowStrip strip = get_strip(&surfaces->pairs, &strips, i);
        count += divide_strip(surfaces, &strip, tolerance,
                              memory + omp_get_thread_num() * values_per_thread);
    }
    *inexact_count = count;
    return memory != nullptr;
}

static bool recompute_inexact(const Surfaces *surfaces, Error *err) {
    (void)err;
    Real *out = surfaces->out;
#pragma omp parallel for schedule(dynamic, 4096)
    for (int64_t i = 0; i < surfaces->pairs.plane_count * xcorr_count_elements(surfaces->pairs.out);
         i++)
        if (isnan(out[i]))
            out[i] = (Real)compute_exact_zncc(surfaces, i,
                                              compute_exact_sums(surfaces, surfaces->a, i, 0, 1));
    return true;
}
