// Row input and output for cpu_tile.simd.c. In a pass that filters x, a line holds the first
// position of each pair, and the second from index HALF_LINE_LENGTH. For cdf53, each Real holds the
// bits of an integer.
#pragma once

#include "core/cpu/vector.h"
#include "core/ops/dwt/cpu.h"
#include "core/ops/dwt/cpu_sums.h"

// A range of a row: its first position, and the element count of each half of the line.
typedef struct {
    const DwtRule *rule;
    const DwtPass *pass;
    int64_t plane, first, count;
} LineWindow;

static Real compute_extended_sample(const LineWindow *window, const void *row, int64_t position) {
    const Extension sum = dwt_get_extension(window->rule->mode, position, window->pass->width);
    const DType dtype = window->pass->image_dtype;
    if (window->rule->scheme == SCHEME_CDF53)
        return load_sample(row, dtype, true, sum.index[0]);
    double value = 0;
    for (int i = 0; i < sum.term_count; i++)
        value += sum.weight[i] * load_sample(row, dtype, false, sum.index[i]);
    return (Real)value;
}

INLINE void read_samples(const LineWindow *window, const void *row, DType dtype, bool is_integer,
                         Real *restrict line) {
    const int64_t first = window->first, count = window->count;
    if (!window->pass->filters_x) {
        for (int64_t i = 0; i < count; i++)
            line[i] = load_sample(row, dtype, is_integer, first + i);
        return;
    }
    const int64_t interior_start = min64(count, max64(0, (1 - first) / 2));
    const int64_t end = max64(interior_start, min64(count, (window->pass->width - first) / 2));
    for (int64_t i = interior_start; i < end; i++) {
        line[i] = load_sample(row, dtype, is_integer, first + 2 * i);
        line[HALF_LINE_LENGTH + i] = load_sample(row, dtype, is_integer, first + 2 * i + 1);
    }
    for (int64_t i = interior_start ? 0 : end; i < count;
         i = i + 1 == interior_start ? end : i + 1) {
        for (int64_t half = 0; half < 2; half++) {
            const int64_t x = first + 2 * i + half, last = window->pass->width - 1;
            const int64_t mirrored = x < 0 ? -x : x > last ? 2 * last - x : x;
            // Fast path for a single reflection, which needs no division.
            const bool is_single_reflection =
                window->rule->mode == MODE_REFLECT && mirrored >= 0 && mirrored <= last;
            line[half * HALF_LINE_LENGTH + i] = is_single_reflection
                                                    ? load_sample(row, dtype, is_integer, mirrored)
                                                    : compute_extended_sample(window, row, x);
        }
    }
}

static void read_image_row(const LineWindow *window, int64_t y, Real *line) {
    const DwtPass *pass = window->pass;
    const DType dtype = pass->image_dtype;
    const bool is_integer = window->rule->scheme == SCHEME_CDF53;
    const void *row = (char *)pass->image +
                      (window->plane * pass->height + y) * pass->width * dtype_get_size(dtype);
    // Constant types, so that each loop vectorises.
    if (dtype == DTYPE_U8)
        is_integer ? read_samples(window, row, DTYPE_U8, true, line)
                   : read_samples(window, row, DTYPE_U8, false, line);
    else if (dtype == DTYPE_U16)
        is_integer ? read_samples(window, row, DTYPE_U16, true, line)
                   : read_samples(window, row, DTYPE_U16, false, line);
    else
        read_samples(window, row, DTYPE_F32, false, line);
}

// Reads row `y` of the extended image into `line`. `scratch` is a second line.
static void read_image(const LineWindow *window, int64_t y, Real *line, Real *scratch) {
    const Extension sum = dwt_get_extension(window->rule->mode, y, window->pass->height);
    if (sum.term_count == 1 && sum.weight[0] == 1) {
        read_image_row(window, sum.index[0], line);
        return;
    }
    memset(line, 0, sizeof *line * 2 * HALF_LINE_LENGTH);
    for (int term = 0; term < sum.term_count; term++) {
        read_image_row(window, sum.index[term], scratch);
        for (int i = 0; i < 2 * HALF_LINE_LENGTH; i++)
            line[i] += (Real)sum.weight[term] * scratch[i];
    }
}

static void write_image(const LineWindow *window, int64_t y, const Real *restrict line) {
    const DwtPass *pass = window->pass;
    if (y < 0 || y >= pass->height)
        return;
    Real *restrict row = (Real *)pass->image + (window->plane * pass->height + y) * pass->width;
    const int64_t first = window->first;
    if (!pass->filters_x) {
        memcpy(row + first, line, window->count * sizeof *line);
        return;
    }
    const int64_t end = min64(window->count, (pass->width - first) / 2);
    if (first < 0)
        row[0] = line[HALF_LINE_LENGTH];
    for (int64_t i = first < 0; i < end; i++) {
        row[first + 2 * i] = line[i];
        row[first + 2 * i + 1] = line[HALF_LINE_LENGTH + i];
    }
    if (end < window->count)
        row[first + 2 * end] = line[end];
}

// The part of a band's row that one half of a line holds.
typedef struct {
    Real *row;
    int64_t width, first; // The row's width, and the index of the half's first element.
    Real scale;
} BandRun;

static BandRun get_band_run(const LineWindow *window, int is_high_y, int64_t index, int half) {
    const DwtPass *pass = window->pass;
    const int high = pass->filters_x && (window->first + half) & 1;
    BandRun run = {.width = pass->band_width[high],
                   .first = pass->filters_x ? (window->first + half) >> 1 : window->first,
                   .scale = 1};
    run.row = (Real *)pass->bands[2 * is_high_y + high] +
              (window->plane * pass->band_height[is_high_y] + index) * run.width;
    if (window->rule->scheme == SCHEME_CDF97)
        run.scale = cdf97_get_band_scale(window->rule->inverse, pass, is_high_y, high);
    return run;
}

// A `scale` of 1 copies the bits unchanged.
static void copy_scaled(Real *restrict to, const Real *restrict from, int64_t count, Real scale) {
    if (scale == 1)
        memcpy(to, from, count * sizeof *to);
    else
        for (int64_t i = 0; i < count; i++)
            to[i] = from[i] * scale;
}

static void read_bands(const LineWindow *window, int64_t y, Real *line) {
    const DwtPass *pass = window->pass;
    const int64_t index = pass->filters_y ? dwt_get_coefficient_index(window->rule, y, pass->height,
                                                                      pass->band_height[0])
                                          : y;
    if (index < 0) {
        memset(line, 0, sizeof *line * 2 * HALF_LINE_LENGTH);
        return;
    }
    for (int half = 0; half <= pass->filters_x; half++, line += HALF_LINE_LENGTH) {
        const BandRun run = get_band_run(window, (int)(y & 1), index, half);
        const int64_t interior_start = min64(window->count, max64(0, -run.first));
        const int64_t end = max64(interior_start, min64(window->count, run.width - run.first));
        if (interior_start < end)
            copy_scaled(line + interior_start, run.row + run.first + interior_start,
                        end - interior_start, run.scale);
        for (int64_t i = interior_start ? 0 : end; i < window->count;
             i = i + 1 == interior_start ? end : i + 1) {
            const int64_t x = dwt_get_coefficient_index(window->rule, window->first + half + 2 * i,
                                                        pass->width, pass->band_width[0]);
            line[i] = x < 0 ? 0 : run.scale == 1 ? run.row[x] : run.row[x] * run.scale;
        }
    }
}

static void write_bands(const LineWindow *window, int64_t y, const Real *line) {
    const DwtPass *pass = window->pass;
    if (y < 0 || y >> 1 >= pass->band_height[y & 1])
        return;
    for (int half = 0; half <= pass->filters_x; half++, line += HALF_LINE_LENGTH) {
        const BandRun run = get_band_run(window, (int)(y & 1), y >> 1, half);
        const int64_t interior_start = run.first < 0,
                      end = min64(window->count, run.width - run.first);
        if (interior_start < end)
            copy_scaled(run.row + run.first + interior_start, line + interior_start,
                        end - interior_start, run.scale);
    }
}

// The addresses that one half of a line accesses for the next pair of rows. Row copies are memory
// bound and lifting is not, so lifting prefetches them.
typedef struct {
    const Real *bands[2];
    const char *image;
    int64_t image_step; // bytes for each element of the half
} PrefetchTargets;

INLINE int64_t clamp_index(int64_t index, int64_t count) {
    return max64(0, min64(index, count - 1));
}

static PrefetchTargets get_prefetch_targets(const LineWindow *image, int64_t image_y,
                                            const LineWindow *bands, int64_t band_y, int half) {
    const DwtPass *pass = image->pass;
    const int64_t size = dtype_get_size(pass->image_dtype);
    const int64_t row = image->plane * pass->height + clamp_index(image_y + half, pass->height);
    PrefetchTargets next = {.image = (char *)pass->image +
                                     (row * pass->width + max64(0, image->first)) * size,
                            .image_step = size << pass->filters_x};
    for (int64_t y = band_y; y < band_y + 2; y++) {
        const BandRun run =
            get_band_run(bands, (int)(y & 1), clamp_index(y >> 1, pass->band_height[y & 1]), half);
        next.bands[y & 1] = run.row + max64(0, run.first);
    }
    return next;
}
