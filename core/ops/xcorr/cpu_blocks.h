// Fills the blocks of a cross-spectrum on the CPU, and extracts the result from one.
//
// A single real section is folded: the two halves of each row become the real and imaginary parts
// of a complex row, whose point x is multiplied by the twiddle exp(i pi x / (2 width)). The result
// is a negacyclic correlation, whose wrapped terms multiply only zeros.
#pragma once

#include <math.h>

#include "core/cpu/parallel_for.h"
#include "core/cpu/vector.h"
#include "core/ops/xcorr/backend.h"

enum { ROW_RUN_LENGTH = 1 << 10 }; // points that are copied and twiddled at a time

typedef struct {
    const Surfaces *surfaces;
    const Sections *sections;
    int64_t width, strides[2]; // of a padded block: row length, and outer-axis strides
    const Complex *twiddles;   // the first ROW_RUN_LENGTH of a folded row; else nullptr
    int thread_count;
} Blocks;

static void fill_fold_twiddles(Complex twiddles[ROW_RUN_LENGTH], int64_t width) {
    for (int64_t x = 0; x < min64(ROW_RUN_LENGTH, width); x++) {
        const double angle = M_PI_2 * (double)x / (double)width;
        twiddles[x] = (Complex){(Real)cos(angle), (Real)sin(angle)};
    }
}

static void twiddle_run(const Blocks *blocks, Complex *line, int64_t first, int64_t end) {
    const Complex *restrict twiddles = blocks->twiddles;
    for (int64_t x = first; x < end; x++)
        line[x] = times(line[x], twiddles[x - first]);
    if (!first)
        return;
    const double angle = M_PI_2 * (double)first / (double)blocks->width;
    const Complex run_twiddle = {(Real)cos(angle), (Real)sin(angle)};
    for (int64_t x = first; x < end; x++)
        line[x] = times(line[x], run_twiddle);
}

// Returns the points in [`first`, `end`) for which `span` has an element at offset `shift`.
static RowSpan clip_span(RowSpan span, int64_t shift, int64_t first, int64_t end) {
    return (RowSpan){span.start + shift, max64(first, span.first - shift),
                     min64(end, span.end - shift)};
}

// Fills the real or the imaginary part of the points of `span` outside [`first`, `end`).
static void fill_part(Real *part, const Real *data, RowSpan span, int64_t first, int64_t end) {
    for (int64_t x = span.first; x < min64(span.end, first); x++)
        part[2 * x] = data[span.start + x];
    for (int64_t x = max64(span.first, end); x < span.end; x++)
        part[2 * x] = data[span.start + x];
}

static void fill_parts(Complex *line, const Real *data, RowSpan re, RowSpan im) {
    const int64_t first = max64(re.first, im.first), end = max64(first, min64(re.end, im.end));
    for (int64_t x = first; x < end; x++)
        line[x] = (Complex){data[re.start + x], data[im.start + x]};
    fill_part(&line->re, data, re, first, end);
    fill_part(&line->im, data, im, first, end);
}

static Complex *get_block_row(const Blocks *blocks, Complex *block, int64_t z, int64_t y) {
    return block + z * blocks->strides[0] + y * blocks->strides[1];
}

typedef struct {
    const Blocks *blocks;
    SectionCorner first_section, second_section;
    const Real *plane;
    Complex *block;
} GatherJob;

static void gather_run(const void *state, int64_t index, int thread) {
    (void)thread;
    const GatherJob *job = state;
    const Blocks *blocks = job->blocks;
    const Pairs *pairs = &blocks->surfaces->pairs;
    const Sections *sections = blocks->sections;
    const int64_t run_count = ceil_div(blocks->width, ROW_RUN_LENGTH), row = index / run_count;
    const int64_t first = index % run_count * ROW_RUN_LENGTH,
                  end = min64(blocks->width, first + ROW_RUN_LENGTH);
    const int64_t z = row / sections->block[1], y = row % sections->block[1];
    Complex *line = get_block_row(blocks, job->block, z, y);
    memset(line + first, 0, (end - first) * sizeof *line);
    const RowSpan row_span = get_row_from_corner(pairs, sections, &job->first_section, z, y);
    const RowSpan re = clip_span(row_span, 0, first, end);
    if (pairs->component_count > 1) {
        if (re.first < re.end)
            memcpy(line + re.first, job->plane + 2 * (re.start + re.first),
                   (re.end - re.first) * sizeof *line);
    } else if (!blocks->twiddles) {
        const RowSpan second_section =
            get_row_from_corner(pairs, sections, &job->second_section, z, y);
        fill_parts(line, job->plane, re, clip_span(second_section, 0, first, end));
    } else if (row_span.first < row_span.end) {
        fill_parts(line, job->plane, re, clip_span(row_span, blocks->width, first, end));
        twiddle_run(blocks, line, first, end);
    }
}

static void gather_block(const Blocks *blocks, bool is_b, int64_t plane, int64_t step,
                         Complex *block) {
    const Surfaces *surfaces = blocks->surfaces;
    const Pairs *pairs = &surfaces->pairs;
    const int64_t start = is_b ? get_b_plane(pairs, plane) * xcorr_count_elements(pairs->b)
                               : get_a_plane(pairs, plane) * xcorr_count_elements(pairs->a);
    const Real *operand = is_b ? surfaces->b : surfaces->a;
    const int64_t section = pairs->component_count > 1 ? step : 2 * step;
    const GatherJob job = {blocks, get_section_corner(blocks->sections, is_b, section),
                           get_section_corner(blocks->sections, is_b, section + 1),
                           operand + start * pairs->component_count, block};
    const int64_t row_count = blocks->sections->block[0] * blocks->sections->block[1];
    run_parallel_for(blocks->thread_count, row_count * ceil_div(blocks->width, ROW_RUN_LENGTH),
                     gather_run, &job);
}

typedef struct {
    const Blocks *blocks;
    Complex *corner;          // of the result's conjugate, in its block
    int64_t used_point_count; // per row
    Real *out;
} ScatterJob;

static void scatter_run(const void *state, int64_t index, int thread) {
    (void)thread;
    const ScatterJob *job = state;
    const Blocks *blocks = job->blocks;
    const Pairs *pairs = &blocks->surfaces->pairs;
    const int64_t run_count = ceil_div(job->used_point_count, ROW_RUN_LENGTH),
                  row = index / run_count, width = pairs->out[AXIS_LAST];
    const int64_t first = index % run_count * ROW_RUN_LENGTH,
                  end = min64(job->used_point_count, first + ROW_RUN_LENGTH);
    Complex *line = get_block_row(blocks, job->corner, row / pairs->out[1], row % pairs->out[1]);
    Real *out = job->out + row * width * pairs->component_count;
    const Real scale =
        (Real)((blocks->twiddles ? 2 : 1) / (double)xcorr_count_elements(blocks->sections->block));
    if (blocks->twiddles)
        twiddle_run(blocks, line, first, end);
    for (int64_t x = first; pairs->component_count == 1 && x < end; x++)
        out[x] = line[x].re * scale;
    for (int64_t x = first; pairs->component_count > 1 && x < end; x++)
        out[2 * x] = line[x].re * scale, out[2 * x + 1] = -line[x].im * scale;
    for (int64_t x = first; x < min64(end, width - blocks->width); x++)
        out[blocks->width + x] = -line[x].im * scale;
}

static void scatter_block(const Blocks *blocks, Complex *block, Real *out) {
    const Pairs *pairs = &blocks->surfaces->pairs;
    const int64_t *origin = blocks->sections->origin, *lag = pairs->lag, *size = pairs->out;
    Complex *corner = get_block_row(blocks, block, lag[0] - origin[0], lag[1] - origin[1]) +
                      lag[AXIS_LAST] - origin[AXIS_LAST];
    const ScatterJob job = {blocks, corner, min64(size[AXIS_LAST], blocks->width), out};
    run_parallel_for(blocks->thread_count,
                     size[0] * size[1] * ceil_div(job.used_point_count, ROW_RUN_LENGTH),
                     scatter_run, &job);
}
