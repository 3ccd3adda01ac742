// CPU kernels for the strips of a pass. Each SIMD lane holds one strip, so vectors replace scalars:
// any row length vectorizes, and edge handling is shared by all lanes.
#include "core/cpu/transpose.h"
#include "core/ops/dwt/cpu.h"
#include "core/ops/dwt/cpu_sums.h"

// The same position in several lines: base[line * step].
typedef struct {
    Vector *base;
    int64_t step;
} StridedElement;

// A set of lines of the image and of its two bands on one axis. `image_first` and `band_first` are
// the indices of their first stored elements.
typedef struct {
    int64_t line_count, first_pair, pair_count;
    int64_t length, stride;
    const int64_t *band_length;
    StridedElement image, bands[2];
    int64_t image_first, band_first[2];
} StripAxis;

typedef struct {
    const DwtPlan *plan;
    const DwtPass *pass;
    FilterTaps taps;
    // Start of each lane's strip; unused lanes repeat the last one.
    int64_t plane[LANES], y_pair[LANES];
    int64_t image_first, image_rows, band_first[2], band_rows[2]; // For lane 0.
    Vector *image, *halves, *bands[4]; // Packed; `halves` is split in y but not in x.
    Vector *line, zero, discard;
    StridedElement *in, *out;
} StripJob;

INLINE StridedElement get_image_slot(StripJob *job, const StripAxis *axis, bool is_input,
                                     int64_t position) {
    const DwtMode mode = job->plan->rule.mode;
    const int64_t index = is_input && dwt_mode_is_copying(mode)
                              ? dwt_mode_map_index(mode, position, axis->length)
                              : position;
    if (index < 0 || index >= axis->length)
        return (StridedElement){is_input ? &job->zero : &job->discard, 0};
    return (StridedElement){axis->image.base + (index - axis->image_first) * axis->stride,
                            axis->image.step};
}

INLINE StridedElement get_band_slot(StripJob *job, const StripAxis *axis, bool is_input,
                                    int64_t position) {
    const int64_t high = position & 1;
    const int64_t index = is_input ? dwt_get_coefficient_index(&job->plan->rule, position,
                                                               axis->length, axis->band_length[0])
                                   : position >> 1;
    if (index < 0 || index >= axis->band_length[high])
        return (StridedElement){is_input ? &job->zero : &job->discard, 0};
    return (StridedElement){axis->bands[high].base +
                                (index - axis->band_first[high]) * axis->stride,
                            axis->bands[high].step};
}

INLINE Vector *get_element(StridedElement slot, int64_t line) {
    return slot.base + line * slot.step;
}

// As in lift_y, the output lags the input by `step_count` pairs.
INLINE void lift_lines(bool is_integer, bool inverse, const StridedElement *in,
                       const StridedElement *out, int64_t line_count, int64_t pair_count) {
    const int step_count = get_step_count(is_integer);
    for (int64_t line = 0; line < line_count; line++) {
        Vector state[CDF97_STEPS] = {};
        for (int64_t m = 0; m < pair_count + step_count; m++) {
            Vector middle = *get_element(in[2 * m], line),
                   after = *get_element(in[2 * m + 1], line);
#pragma GCC unroll 4
            for (int step = 0; step < step_count; step++) {
                const Vector before = state[step];
                state[step] = after;
                after = apply_lifting_step(is_integer, inverse, step, middle, before, after);
                middle = before;
            }
            if (m >= step_count) {
                *get_element(out[2 * (m - step_count)], line) = middle;
                *get_element(out[2 * (m - step_count) + 1], line) = after;
            }
        }
    }
}

// Computes the samples outside the line, for a mode that does not copy samples.
static void extrapolate_line(const DwtRule *rule, const StripAxis *axis, int64_t line,
                             Vector *first, Vector *second) {
    const Vector *samples = get_element(axis->image, line);
    for (int64_t i = 0; i < 2 * axis->pair_count + rule->span - 2; i++) {
        const int64_t position = 2 * axis->first_pair + rule->in_shift + i;
        if (position >= 0 && position < axis->length)
            continue;
        const Extension sum = dwt_get_extension(rule->mode, position, axis->length);
        Vector value = {};
        for (int term = 0; term < sum.term_count; term++)
            value += samples[sum.index[term] * axis->stride] * (Real)sum.weight[term];
        (i % 2 ? second : first)[i / 2] = value;
    }
}

static void filter_lines(const StripJob *job, const StripAxis *axis) {
    const DwtRule *rule = &job->plan->rule;
    const int64_t line_count = axis->line_count, pair_count = axis->pair_count,
                  count = pair_count + rule->span / 2 - 1;
    const StridedElement *in = job->in, *out = job->out;
    Vector *first = job->line, *second = first + count + 1;
    first[count] = second[count] = (Vector){}; // Padding that apply_filter_pair overruns into.
    const Real *inputs[DWT_MAX_TAPS];
    for (int t = 0; t < job->taps.span; t++)
        inputs[t] = (const Real *)((t % 2 ? second : first) + t / 2);
    for (int64_t line = 0; line < line_count; line++) {
        for (int64_t m = 0; m < count; m++)
            first[m] = *get_element(in[2 * m], line), second[m] = *get_element(in[2 * m + 1], line);
        if (!rule->inverse && !dwt_mode_is_copying(rule->mode))
            extrapolate_line(rule, axis, line, first, second);
        apply_filter_pair(&job->taps, inputs, pair_count * LANES, (Real *)first, (Real *)second);
        for (int64_t m = 0; m < pair_count; m++)
            *get_element(out[2 * m], line) = first[m],
                                     *get_element(out[2 * m + 1], line) = second[m];
    }
}

static void run_axis(StripJob *job, const StripAxis *axis) {
    const DwtRule *rule = &job->plan->rule;
    const int64_t in = 2 * axis->first_pair + rule->in_shift,
                  out = 2 * axis->first_pair + rule->out_shift;
    const int64_t line_count = axis->line_count, pair_count = axis->pair_count;
    for (int64_t i = 0; i < 2 * pair_count + rule->span - 2; i++)
        job->in[i] = rule->inverse ? get_band_slot(job, axis, true, in + i)
                                   : get_image_slot(job, axis, true, in + i);
    for (int64_t i = 0; i < 2 * pair_count; i++)
        job->out[i] = rule->inverse ? get_image_slot(job, axis, false, out + i)
                                    : get_band_slot(job, axis, false, out + i);
    // Constant arguments specialize each case at compile time.
    if (rule->scheme == SCHEME_FILTERS)
        filter_lines(job, axis);
    else if (rule->scheme == SCHEME_CDF53)
        rule->inverse ? lift_lines(true, true, job->in, job->out, line_count, pair_count)
                      : lift_lines(true, false, job->in, job->out, line_count, pair_count);
    else
        rule->inverse ? lift_lines(false, true, job->in, job->out, line_count, pair_count)
                      : lift_lines(false, false, job->in, job->out, line_count, pair_count);
}

static Vector *get_half(const StripJob *job, int is_high_y) {
    return job->halves + is_high_y * job->band_rows[0] * job->pass->width;
}

static void run_y_axis(StripJob *job, int64_t pair_count) {
    const DwtPass *pass = job->pass;
    if (pass->filters_y)
        run_axis(job, &(StripAxis){.line_count = pass->width,
                                   .first_pair = job->y_pair[0],
                                   .pair_count = pair_count,
                                   .length = pass->height,
                                   .stride = pass->width,
                                   .band_length = pass->band_height,
                                   .image = {job->image, 1},
                                   .bands = {{get_half(job, 0), 1}, {get_half(job, 1), 1}},
                                   .image_first = job->image_first,
                                   .band_first = {job->band_first[0], job->band_first[1]}});
}

static void run_x_axis(StripJob *job) {
    const DwtPass *pass = job->pass;
    const int64_t *widths = pass->band_width;
    for (int high = 0; high <= pass->filters_y; high++)
        run_axis(job, &(StripAxis){.line_count = job->band_rows[high],
                                   .pair_count =
                                       dwt_count_pairs(&job->plan->rule, pass->width, widths[0]),
                                   .length = pass->width,
                                   .stride = 1,
                                   .band_length = widths,
                                   .image = {get_half(job, high), pass->width},
                                   .bands = {{job->bands[2 * high], widths[0]},
                                             {job->bands[2 * high + 1], widths[1]}}});
}

static void convert_pixels(const StripJob *job, const void *pixels, int64_t count,
                           Real *restrict out) {
    const DType dtype = job->pass->image_dtype;
    const bool is_integer = job->plan->rule.scheme == SCHEME_CDF53;
    for (int64_t i = 0; i < count; i++)
        out[i] = dtype == DTYPE_U8 ? load_sample(pixels, DTYPE_U8, is_integer, i)
                                   : load_sample(pixels, DTYPE_U16, is_integer, i);
}

// Integer pixels are converted through `scratch`.
static void transfer_image(const StripJob *job, Real *scratch) {
    const DwtPass *pass = job->pass;
    const int64_t count = job->image_rows * pass->width;
    const bool has_pixels = pass->image_dtype == DTYPE_U8 || pass->image_dtype == DTYPE_U16;
    Real *runs[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        const int64_t row = job->plane[lane] * pass->height + job->image_first +
                            2 * (job->y_pair[lane] - job->y_pair[0]);
        void *run = (char *)pass->image + row * pass->width * dtype_get_size(pass->image_dtype);
        runs[lane] = has_pixels ? scratch + lane * count : run;
        if (has_pixels)
            convert_pixels(job, run, count, runs[lane]);
    }
    job->plan->rule.inverse ? transpose_lanes(true, runs, job->image, count)
                            : transpose_lanes(false, runs, job->image, count);
}

static void transfer_band(const StripJob *job, int is_high_y, int high) {
    const DwtPass *pass = job->pass;
    const DwtRule *rule = &job->plan->rule;
    const int64_t width = pass->band_width[high], count = job->band_rows[is_high_y] * width;
    if (!count)
        return;
    Vector *band = job->bands[2 * is_high_y + high];
    Real *runs[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        const int64_t row = job->plane[lane] * pass->band_height[is_high_y] +
                            job->band_first[is_high_y] + job->y_pair[lane] - job->y_pair[0];
        runs[lane] = (Real *)pass->bands[2 * is_high_y + high] + row * width;
    }
    if (rule->inverse)
        transpose_lanes(false, runs, band, count);
    const Real scale = cdf97_get_band_scale(rule->inverse, pass, is_high_y, high);
    for (int64_t i = 0; rule->scheme == SCHEME_CDF97 && i < count; i++)
        band[i] *= scale;
    if (!rule->inverse)
        transpose_lanes(true, runs, band, count);
}

static void transfer_bands(const StripJob *job) {
    for (int code = 0; code < 4; code++)
        transfer_band(job, code / 2, code % 2);
}

static void find_rows(StripJob *job, const DwtStrips *strips) {
    const DwtRule *rule = &job->plan->rule;
    if (strips->first_y == 0) { // Each strip holds entire planes.
        job->image_first = job->band_first[0] = job->band_first[1] = 0;
        job->image_rows = strips->plane_count * job->pass->height;
        for (int high = 0; high < 2; high++)
            job->band_rows[high] = strips->plane_count * job->pass->band_height[high];
        return;
    }
    const int64_t in = 2 * job->y_pair[0] + rule->in_shift,
                  out = 2 * job->y_pair[0] + rule->out_shift;
    const int64_t input_pairs = strips->pair_count + rule->span / 2 - 1;
    job->image_first = rule->inverse ? out : in;
    job->image_rows = 2 * (rule->inverse ? strips->pair_count : input_pairs);
    for (int high = 0; high < 2; high++) {
        job->band_first[high] = ((rule->inverse ? in : out) + 1 - high) / 2;
        job->band_rows[high] = rule->inverse ? input_pairs : strips->pair_count;
    }
}

// The image and the bands are never live at the same time, so they share memory.
static void assign_buffers(StripJob *job, const DwtStrips *strips, Vector *memory) {
    job->halves = memory + strips->cell_count;
    job->image = job->pass->filters_y ? memory : job->halves;
    job->bands[0] = memory;
    for (int code = 0; code < 3; code++)
        job->bands[code + 1] =
            job->bands[code] + job->band_rows[code / 2] * job->pass->band_width[code % 2];
    job->line = job->halves + strips->cell_count;
    job->in = (StridedElement *)(job->line + strips->position_count);
    job->out = job->in + strips->position_count;
}

static void run_strips(const DwtPlan *plan, const DwtPass *pass, const DwtStrips *strips,
                       int64_t first, void *memory) {
    StripJob job;
    job.plan = plan, job.pass = pass, job.zero = (Vector){};
    taps_fill(&job.taps, plan);
    for (int lane = 0; lane < LANES; lane++) {
        const int64_t strip = min64(first + lane, strips->count - 1);
        job.plane[lane] = strip / strips->strips_per_plane * strips->plane_count;
        job.y_pair[lane] = strips->first_y + strip % strips->strips_per_plane * strips->pair_count;
    }
    find_rows(&job, strips);
    assign_buffers(&job, strips, memory);
    Real *scratch = (Real *)(pass->filters_y ? job.halves : job.bands[0]);
    // JPEG 2000 fixes the axis order, which affects integer rounding.
    if (plan->rule.inverse) {
        transfer_bands(&job);
        run_x_axis(&job);
        run_y_axis(&job, strips->pair_count);
        transfer_image(&job, scratch);
    } else {
        transfer_image(&job, scratch);
        run_y_axis(&job, strips->pair_count);
        run_x_axis(&job);
        transfer_bands(&job);
    }
}

const DwtStripKernels SIMD_VARIANT(dwt_strip_kernels) = {LANES, VECTOR_BYTES, run_strips};
