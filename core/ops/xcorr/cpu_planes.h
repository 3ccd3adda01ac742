// Passes over entire planes on the CPU: moments, normalization and peak search.
#pragma once

#include "core/cpu/vector.h"
#include "core/ops/xcorr/formulas.h"

// Elements in a task. It is fixed, so that sums do not depend on the number of threads.
enum { PART_SIZE = 1 << 14 };

// Returns the maximum of `values` times `sign`.
INLINE Real find_max_value(const Real *values, int64_t count, Real sign) {
    Real lanes[4 * LANES];
    for (int k = 0; k < COUNT_OF(lanes); k++)
        lanes[k] = sign * values[0];
    int64_t i = 0;
    for (; i + COUNT_OF(lanes) <= count; i += COUNT_OF(lanes))
#pragma omp simd
        for (int k = 0; k < COUNT_OF(lanes); k++)
            lanes[k] = sign * values[i + k] > lanes[k] ? sign * values[i + k] : lanes[k];
    Real max_value = lanes[0];
    for (int k = 1; i && k < COUNT_OF(lanes); k++)
        max_value = lanes[k] > max_value ? lanes[k] : max_value;
    for (; i < count; i++)
        max_value = sign * values[i] > max_value ? sign * values[i] : max_value;
    return max_value;
}

static Sums sum_part(const Real *values, int64_t count, double first) {
    double differences = 0, squares = 0, energy = 0;
#pragma omp simd reduction(+ : differences, squares, energy) simdlen(2 * LANES)
    for (int64_t i = 0; i < count; i++) {
        const double value = values[i], difference = value - first;
        differences += difference, squares += difference * difference, energy += value * value;
    }
    return (Sums){differences, squares, energy, -find_max_value(values, count, -1),
                  find_max_value(values, count, 1)};
}

static bool compute_moments(const Planes *planes, Moments *moments, XcorrWorkspace *work,
                            Error *err) {
    const Real *data = planes->data;
    const int64_t size = planes->size, part_count = ceil_div(size, PART_SIZE),
                  task_count = planes->count * part_count;
    Sums *sums =
        scratch_reserve(&work->scratch, DEVICE_CPU, task_count * (int64_t)sizeof *sums, err);
    if (!sums)
        return false;
#pragma omp parallel for if (planes->count * size > PART_SIZE)
    for (int64_t task = 0; task < task_count; task++) {
        const Real *plane = data + task / part_count * size;
        const int64_t first = task % part_count * PART_SIZE;
        sums[task] = sum_part(plane + first, min64(PART_SIZE, size - first), plane[0]);
    }
    for (int64_t plane = 0; plane < planes->count; plane++, sums += part_count) {
        for (int64_t part = 1; part < part_count; part++)
            sums[0] = merge_sums(sums[0], sums[part]);
        moments[plane] = moments_from_sums(sums[0], data[plane * size], size);
    }
    return true;
}

static bool subtract_means(const Planes *planes, const Moments *moments, void *out, Error *err) {
    (void)err;
    const int64_t size = planes->size, part_count = ceil_div(size, PART_SIZE);
#pragma omp parallel for if (planes->count * size > PART_SIZE)
    for (int64_t task = 0; task < planes->count * part_count; task++) {
        const int64_t first = task % part_count * PART_SIZE,
                      start = task / part_count * size + first;
        const double mean = moments[task / part_count].mean;
        for (int64_t i = start; i < start + min64(PART_SIZE, size - first); i++)
            ((Real *)out)[i] = (Real)(((const Real *)planes->data)[i] - mean);
    }
    return true;
}

static bool divide_surfaces(const Surfaces *surfaces, Divisor divisor, Error *err) {
    (void)err;
    const Pairs *pairs = &surfaces->pairs;
    const int64_t row_count = pairs->plane_count * pairs->out[0] * pairs->out[1],
                  width = pairs->out[AXIS_LAST] * pairs->component_count,
                  part_count = ceil_div(width, PART_SIZE);
#pragma omp parallel for if (row_count * width > PART_SIZE)
    for (int64_t task = 0; task < row_count * part_count; task++) {
        Real *row = (Real *)surfaces->out + task / part_count * width;
        const double gain = compute_row_gain(surfaces, divisor, task / part_count);
        const int64_t first = task % part_count * PART_SIZE, end = min64(width, first + PART_SIZE);
        for (int64_t i = first; i < end; i++)
            row[i] = (Real)(row[i] *
                            (divisor == DIVIDE_BY_OVERLAP
                                 ? gain / (double)count_axis_overlap(
                                              pairs, AXIS_LAST, i >> (pairs->component_count - 1))
                                 : gain));
    }
    return true;
}

// Returns the maximum of `sign * surface[i]` over [`first`, `end`), with its index if
// `needs_index`.
INLINE Maximum find_real_maximum(const Real *surface, int64_t first, int64_t end, Real sign,
                                 bool needs_index) {
    Maximum maximum = {find_max_value(surface + first, end - first, sign), first};
    while (needs_index && maximum.index + 1 < end &&
           sign * surface[maximum.index] != maximum.height)
        maximum.index++;
    return maximum;
}

static Extremes find_part_extremes(const Pairs *pairs, const Real *surface, bool needs_minimum,
                                   int64_t first, int64_t end) {
    Extremes extremes = {{-INFINITY, first}, {-INFINITY, first}};
    if (pairs->component_count == 1)
        extremes.top = find_real_maximum(surface, first, end, 1, true);
    if (pairs->component_count == 1 && needs_minimum)
        extremes.bottom = find_real_maximum(surface, first, end, -1, pairs->is_absolute);
    for (int64_t i = first; pairs->component_count > 1 && i < end; i++)
        extremes.top = merge_maxima(extremes.top,
                                    (Maximum){get_height(surface, pairs->component_count, i), i});
    return extremes;
}

static double find_second_peak(const Pairs *pairs, const Real *surface, int64_t peak_index) {
    Real best = 0;
    for (int i = 0, count = (int)xcorr_count_elements(pairs->out); i < count; i++)
        if (surface[i] > best && i != peak_index && is_local_maximum(pairs, surface, i))
            best = surface[i];
    return best;
}

static bool find_peaks(const Surfaces *surfaces, bool finds_second_peak, SurfacePeak *peaks,
                       XcorrWorkspace *work, Error *err) {
    const Pairs *pairs = &surfaces->pairs;
    const Real *surface_data = surfaces->out;
    const int64_t size = xcorr_count_elements(pairs->out), part_count = ceil_div(size, PART_SIZE),
                  task_count = pairs->plane_count * part_count;
    Extremes *part_extremes = scratch_reserve(&work->scratch, DEVICE_CPU,
                                              task_count * (int64_t)sizeof *part_extremes, err);
    if (!part_extremes)
        return false;
#pragma omp parallel if (pairs->plane_count * size > PART_SIZE)
    {
#pragma omp for
        for (int64_t task = 0; task < task_count; task++) {
            const int64_t first = task % part_count * PART_SIZE;
            part_extremes[task] = find_part_extremes(
                pairs, surface_data + task / part_count * size * pairs->component_count,
                !finds_second_peak, first, min64(size, first + PART_SIZE));
        }
#pragma omp for nowait
        for (int64_t plane = 0; plane < pairs->plane_count; plane++) {
            const Real *surface = surface_data + plane * size * pairs->component_count;
            Extremes extremes = part_extremes[plane * part_count];
            for (int64_t part = 1; part < part_count; part++)
                extremes = merge_extremes(extremes, part_extremes[plane * part_count + part]);
            int64_t peak_index = 0;
            peaks[plane] = fit_best_peak(pairs, surface, extremes, &peak_index);
            peaks[plane].second_peak =
                finds_second_peak ? find_second_peak(pairs, surface, peak_index) : 0;
        }
    }
    return true;
}
