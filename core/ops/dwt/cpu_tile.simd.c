// The CPU kernel for one tile of a pass. Rows stream through a few cached lines and are filtered in
// y and x, so memory is read once and written once.
#include "core/ops/dwt/cpu_lines.h"
#include "core/ops/dwt/cpu_sums.h"

enum { LINE_LENGTH = 2 * HALF_LINE_LENGTH };

// In place; pair m of the result is pair m + steps / 2 of the line.
INLINE void lift_x(bool is_integer, bool inverse, Real *line, int64_t pair_count) {
#pragma GCC unroll 4
    for (int step = 0; step < get_step_count(is_integer); step++) {
        Real *middle = step % 2 ? line + HALF_LINE_LENGTH : line + 1;
        const Real *before = step % 2 ? line : line + HALF_LINE_LENGTH;
        for (int64_t i = 0; i < pair_count; i += LANES)
            vector_store(middle + i,
                         apply_lifting_step(is_integer, inverse, step, vector_load(middle + i),
                                            vector_load(before + i), vector_load(before + i + 1)));
    }
}

// Replaces rows `first` and `second` with the finished rows from get_step_count() positions
// earlier. `state` has one line per step, holding that step's previous row.
INLINE void lift_y(bool is_integer, bool inverse, Real *first, Real *second, Real *state,
                   int64_t count, PrefetchTargets next) {
    for (int64_t i = 0; i < count; i += LANES) {
        __builtin_prefetch(next.bands[0] + i, 0, 2);
        __builtin_prefetch(next.bands[1] + i, 0, 2);
        for (int line = 0; line < 2 * VECTOR_BYTES; line += 64)
            __builtin_prefetch(next.image + i * next.image_step + line, 0, 2);
        Vector middle = vector_load(first + i), after = vector_load(second + i);
#pragma GCC unroll 4
        for (int64_t step = 0; step < get_step_count(is_integer); step++) {
            const Vector before = vector_load(state + step * LINE_LENGTH + i);
            vector_store(state + step * LINE_LENGTH + i, after);
            after = apply_lifting_step(is_integer, inverse, (int)step, middle, before, after);
            middle = before;
        }
        vector_store(first + i, middle);
        vector_store(second + i, after);
    }
}

typedef struct {
    LineWindow in, out;
    FilterTaps taps;
} TileJob;

// Filters `line` in x, and returns the offset of the result in it.
INLINE int64_t filter_x(const TileJob *job, DwtScheme scheme, bool inverse, Real *line) {
    if (!job->in.pass->filters_x)
        return 0;
    if (scheme != SCHEME_FILTERS) {
        lift_x(scheme == SCHEME_CDF53, inverse, line, job->in.count);
        return get_step_count(scheme == SCHEME_CDF53) / 2;
    }
    const Real *inputs[DWT_MAX_TAPS];
    for (int64_t t = 0; t < job->taps.span; t++)
        inputs[t] = line + t % 2 * HALF_LINE_LENGTH + t / 2;
    apply_filter_pair(&job->taps, inputs, job->out.count, line, line + HALF_LINE_LENGTH);
    return 0;
}

// JPEG 2000 fixes the axis order, which affects integer rounding: the forward transform filters y
// first, and the inverse filters y last.
INLINE int64_t read_row(const TileJob *job, DwtScheme scheme, bool inverse, int64_t y, Real *line,
                        Real *scratch) {
    if (!inverse) {
        read_image(&job->in, y, line, scratch);
        return 0;
    }
    read_bands(&job->in, y, line);
    return filter_x(job, scheme, inverse, line);
}

INLINE void write_row(const TileJob *job, DwtScheme scheme, bool inverse, int64_t y, Real *line,
                      int64_t start) {
    if (inverse)
        write_image(&job->out, y, line + start);
    else
        write_bands(&job->out, y, line + filter_x(job, scheme, inverse, line));
}

INLINE void run_scheme(const TileJob *job, DwtScheme scheme, bool inverse, const DwtTile *tile,
                       Real *lines) {
    const DwtRule *rule = job->in.rule;
    Real *first = lines, *second = first + LINE_LENGTH, *scratch = second + LINE_LENGTH,
         *history = scratch + LINE_LENGTH;
    if (!job->in.pass->filters_y) {
        write_row(job, scheme, inverse, 0, first,
                  read_row(job, scheme, inverse, 0, first, scratch));
        return;
    }
    // A filter bank keeps a ring of the span's rows; lifting keeps a row for each step.
    const int64_t warm_up_pairs = rule->span / 2 - 1;
    for (int64_t n = 0; n < tile->end_y - tile->first_y + warm_up_pairs; n++) {
        const int64_t y = 2 * (tile->first_y + n);
        Real *pair = scheme == SCHEME_FILTERS ? history + 2 * n % rule->span * LINE_LENGTH : first;
        const int64_t start = read_row(job, scheme, inverse, y + rule->in_shift, pair, scratch);
        read_row(job, scheme, inverse, y + rule->in_shift + 1, pair + LINE_LENGTH, scratch);
        for (int64_t half = 0; half <= job->in.pass->filters_x; half++) {
            const int64_t offset = half * HALF_LINE_LENGTH;
            if (scheme != SCHEME_FILTERS) {
                const int64_t in = y + 2 + rule->in_shift,
                              out = y + 2 - 2 * warm_up_pairs + rule->out_shift;
                lift_y(scheme == SCHEME_CDF53, inverse, first + offset, second + offset,
                       history + offset, job->in.count,
                       inverse ? get_prefetch_targets(&job->out, out, &job->in, in, (int)half)
                               : get_prefetch_targets(&job->in, in, &job->out, out, (int)half));
            } else if (n >= warm_up_pairs) {
                const Real *inputs[DWT_MAX_TAPS];
                for (int64_t t = 0, slot = (2 * n + 2) % rule->span; t < rule->span; t++, slot++)
                    inputs[t] = history +
                                (slot < rule->span ? slot : slot - rule->span) * LINE_LENGTH +
                                offset;
                apply_filter_pair(&job->taps, inputs, job->in.count, first + offset,
                                  second + offset);
            }
        }
        if (n >= warm_up_pairs) {
            write_row(job, scheme, inverse, y - 2 * warm_up_pairs + rule->out_shift, first, start);
            write_row(job, scheme, inverse, y - 2 * warm_up_pairs + rule->out_shift + 1, second,
                      start);
        }
    }
}

static void run_tile(const DwtPlan *plan, const DwtPass *pass, const DwtTile *tile, void *lines) {
    const DwtRule *rule = &plan->rule;
    TileJob job;
    job.out = job.in =
        (LineWindow){rule, pass, tile->plane, tile->first_x, tile->end_x - tile->first_x};
    if (pass->filters_x) {
        job.in.first = 2 * tile->first_x + rule->in_shift;
        job.in.count += rule->span / 2 - 1;
        job.out.first = 2 * tile->first_x + rule->out_shift;
    }
    taps_fill(&job.taps, plan);

    // Constant arguments specialize each case at compile time.
    if (rule->scheme == SCHEME_FILTERS)
        run_scheme(&job, SCHEME_FILTERS, rule->inverse, tile, lines);
    else if (rule->scheme == SCHEME_CDF53)
        rule->inverse ? run_scheme(&job, SCHEME_CDF53, true, tile, lines)
                      : run_scheme(&job, SCHEME_CDF53, false, tile, lines);
    else
        rule->inverse ? run_scheme(&job, SCHEME_CDF97, true, tile, lines)
                      : run_scheme(&job, SCHEME_CDF97, false, tile, lines);
}

const DwtKernels SIMD_VARIANT(dwt_kernels) = {.run_tile = run_tile};
