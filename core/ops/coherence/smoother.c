#include "core/ops/coherence/smoother.h"

#include <stdlib.h>

#include "core/base/memory.h"
#include "core/data/lazy/region.h"
#include "core/data/lazy/tiling.h"
#include "core/ops/coherence/kernels.h"
#include "core/ops/cwt/coefficients.h"

CwtParams coherence_make_cwt_params(int64_t voices, double fmin, double fmax) {
    return (CwtParams){WAVELET_AMOR,
                       .voices = voices,
                       .fmin = fmin,
                       .fmax = fmax,
                       .boundary = BOUNDARY_SYMMETRIC,
                       .step = 1,
                       .uses_coarse_tolerance = true};
}

typedef struct Smoother Smoother;

typedef struct {
    StripProducer maker;
    Smoother *shared;
} Output;

struct Smoother {
    Output outputs[2]; // Coherence and phase; they share the smoothed grids.
    int reference_count;
    Context context;
    const CoherenceKernels *kernels;
    Array transforms[2], gaussians, radii;
    Scratch nodes[2], grids[MAX_COHERENCE_LEVELS];
    TimeSmoothing time;
    RowSmoothing row_smoothing;
    int level_count;
    // First row of `nodes`, and log2 of their spacing in samples.
    int nodes_first_row, nodes_shift;
    // `covers_signal`: the grids span all samples. `needs_full_planes`: the transforms can only be
    // read in complete planes.
    bool covers_signal, needs_full_planes;
    int64_t plane, plane_count; // The range of planes stored in the grids.
};

// Computes nodes [`first`, `end`), with a spacing of 2^`shift` samples, for `row_count` rows
// starting at the level's first row.
static bool sample_rows(Smoother *self, int row_count, int shift, int64_t first, int64_t end,
                        Error *err) {
    TimeSmoothing *job = &self->time;
    const Region2D region = {self->plane * self->row_smoothing.row_count + job->level.first_row,
                             row_count, first, end - first};
    for (int i = 0; i < 2; i++)
        if (!scratch_reserve(&self->nodes[i], self->context.device,
                             region2d_get_element_count(&region) *
                                 dtype_get_size(self->transforms[i].dtype),
                             err) ||
            !coefficients_sample(&self->transforms[i], &region, (int64_t)1 << shift,
                                 self->nodes[i].data, err))
            return false;
    job->pitch = region.column_count, job->first_node = first;
    self->nodes_first_row = job->level.first_row, self->nodes_shift = shift;
    return true;
}

// Samples the coefficients that the level's points need. On a GPU, launching the coarse levels
// costs more than computing them, so the first coarse level also samples all later ones.
static bool sample_nodes(Smoother *self, Error *err) {
    enum { COARSE_SHIFT = 7 };
    const TimeSmoothing *job = &self->time;
    const CoherenceLevel *level = &job->level;
    const int shift = get_node_shift(level->shift), nodes_per_cell = 1 << (level->shift - shift);
    const int64_t total_count = ((job->sample_count - 1) >> shift) + 1;
    if (self->context.device == DEVICE_CUDA && self->covers_signal && level->shift >= COARSE_SHIFT)
        return (level->first_row > 0 && self->nodes_shift >= get_node_shift(COARSE_SHIFT)) ||
               sample_rows(self, self->row_smoothing.row_count - level->first_row, shift, 0,
                           total_count, err);
    return sample_rows(
        self, level->row_count, shift,
        max64(0, (level->first_point - MAX_GAUSSIAN_RADIUS - 2) * nodes_per_cell),
        min64(total_count,
              (level->first_point + level->point_count + MAX_GAUSSIAN_RADIUS + 2) * nodes_per_cell),
        err);
}

static bool compute_planes(Smoother *self, Error *err) {
    const int64_t row_count = self->row_smoothing.row_count;
    const Region2D region = {self->plane * row_count, self->plane_count * row_count, 0,
                             self->time.sample_count};
    for (int i = 0; i < 2; i++) {
        Array *source = &self->transforms[i];
        RegionReader reader = {source, source->dtype, .device = self->context.device};
        if (!scratch_reserve(&self->nodes[i], self->context.device,
                             region2d_get_element_count(&region) *
                                 dtype_get_size(self->transforms[i].dtype),
                             err) ||
            !region_read_2d(&reader, &region, self->nodes[i].data, err))
            return false;
    }
    self->time.pitch = region.column_count,
    self->time.plane_pitch = row_count * region.column_count;
    return true;
}

static void set_node_pointers(Smoother *self) {
    TimeSmoothing *job = &self->time;
    const int64_t byte_offset = (job->level.first_row - self->nodes_first_row) * job->pitch *
                                dtype_get_size(self->transforms->dtype);
    job->a = (char *)self->nodes[0].data + byte_offset,
    job->b = (char *)self->nodes[1].data + byte_offset;
    job->stride = (int64_t)1 << (get_node_shift(job->level.shift) - self->nodes_shift);
}

// Makes the grid of level `index` cover samples [`first`, `last`], with at least MIN_POINTS points
// to amortize its halo.
static bool ensure_grid_range(Smoother *self, int index, int64_t first, int64_t last, Error *err) {
    enum { MIN_POINTS = 1024 };
    CoherenceLevel *level = &self->row_smoothing.levels[index];
    const int64_t from = (first >> level->shift) - 1, end = (last >> level->shift) + 3;
    const int64_t total_count = ((self->time.sample_count - 1) >> level->shift) + 3;
    if (from >= level->first_point && end <= level->first_point + level->point_count)
        return true;
    level->first_point = self->covers_signal ? -1 : from;
    level->point_count =
        (self->covers_signal ? total_count : min64(total_count, max64(end, from + MIN_POINTS))) -
        level->first_point;
    const int64_t size = PRODUCT_COUNT * (int64_t)get_real_size(self->context.precision);
    level->smoothed =
        scratch_reserve(&self->grids[index], self->context.device,
                        self->plane_count * level->row_count * level->point_count * size, err);
    self->time.level = *level, self->time.plane_count = self->plane_count;
    if (!level->smoothed || (!self->needs_full_planes && !sample_nodes(self, err)))
        return false;
    set_node_pointers(self);
    return self->kernels->smooth_time(&self->time, err);
}

static bool compute_strip(StripProducer *maker, const Strip *strip, Error *err) {
    Smoother *self = ((Output *)maker)->shared;
    RowSmoothing *job = &self->row_smoothing;
    if (strip->plane != self->plane || strip->plane_count != self->plane_count) {
        self->plane = strip->plane, self->plane_count = strip->plane_count;
        for (int i = 0; i < self->level_count; i++)
            job->levels[i].point_count = 0;
        if (self->needs_full_planes && !compute_planes(self, err))
            return false;
    }
    const int64_t first = strip->first_column * job->step,
                  last = first + (strip->column_count - 1) * job->step;
    for (int i = 0; i < self->level_count; i++)
        if (!ensure_grid_range(self, i, first, last, err))
            return false;
    job->strip = *strip, job->outputs_phase = maker == &self->outputs[1].maker;
    return self->kernels->smooth_rows(job, err);
}

static void release_smoother(StripProducer *maker) {
    Smoother *self = ((Output *)maker)->shared;
    if (--self->reference_count > 0)
        return;
    for (int i = 0; i < 2; i++)
        array_free(&self->transforms[i]), scratch_free(&self->nodes[i]);
    for (int i = 0; i < self->level_count; i++)
        scratch_free(&self->grids[i]);
    array_free(&self->gaussians), array_free(&self->radii);
    memory_free(self);
}

// Each of the two spline passes adds a variance of 1/3 cell^2, which the Gaussian omits.
static void plan_row(Smoother *self, int row, double scale) {
    const int shift = scale < 8 ? 0 : floor_log2((int64_t)(scale / 4));
    const double deviation = sqrt(pow(ldexp(scale, -shift), 2) - (shift ? 2.0 / 3 : 0));
    const int radius = ((int *)self->radii.data)[row] =
        (int)fmin(MAX_GAUSSIAN_RADIUS, ceil(6 * deviation));
    float *taps =
        (float *)self->gaussians.data + (int64_t)row * GAUSSIAN_TAP_COUNT + MAX_GAUSSIAN_RADIUS;
    for (int k = -MAX_GAUSSIAN_RADIUS; k <= MAX_GAUSSIAN_RADIUS; k++)
        taps[k] =
            abs(k) > radius
                ? 0
                : (float)(exp(-k * k / (2 * deviation * deviation)) / (deviation * sqrt(2 * M_PI)));
    CoherenceLevel *levels = self->row_smoothing.levels;
    if (row == 0 || levels[self->level_count - 1].shift != shift)
        levels[self->level_count++] = (CoherenceLevel){.first_row = row, .shift = shift};
    levels[self->level_count - 1].row_count++;
}

static bool plan_smoothing(Smoother *self, const CwtRows *rows, Error *err) {
    RowSmoothing *row_smoothing = &self->row_smoothing;
    const double width = 0.3 * rows->voices + 1;
    row_smoothing->row_count = rows->count, row_smoothing->radius = (int)ceil(width - 1e-9) - 1;
    for (int k = -row_smoothing->radius; k <= row_smoothing->radius; k++)
        row_smoothing->weights[k + row_smoothing->radius] = (float)fmin(1, width - abs(k));
    row_smoothing->power_floor = self->context.precision == PRECISION_SINGLE ? 1e-12 : 1e-24;
    self->gaussians = (Array){.dtype = DTYPE_F32, .shape = {2, {rows->count, GAUSSIAN_TAP_COUNT}}};
    self->radii = (Array){.dtype = DTYPE_I32, .shape = {1, {rows->count}}};
    if (!array_alloc(&self->gaussians, err) || !array_alloc(&self->radii, err))
        return false;
    for (int row = 0; row < rows->count; row++)
        plan_row(self, row, AMOR_PEAK / (2 * M_PI * cwt_get_row_frequency(rows, row)));
    return (self->time.gaussians =
                array_move_to_device(&self->gaussians, DTYPE_F32, self->context.device, err)) &&
           (self->time.radii =
                array_move_to_device(&self->radii, DTYPE_I32, self->context.device, err));
}

// Returns the maximum column count of a strip. Grids that cover the entire signal are reused for
// both results.
static int64_t choose_strip_width(Smoother *self, int64_t column_count) {

    const int size = dtype_get_size(self->transforms->dtype);
    self->needs_full_planes = array_get_constraints(&self->transforms[0]).granularity > 0 ||
                              array_get_constraints(&self->transforms[1]).granularity > 0;
    double point_count = 0,
           node_count = self->needs_full_planes ? self->row_smoothing.row_count : 0;
    for (const CoherenceLevel *level = self->row_smoothing.levels;
         level < self->row_smoothing.levels + self->level_count; level++)
        point_count += ldexp(level->row_count, -level->shift),
            node_count = fmax(node_count, ldexp(level->row_count, -get_node_shift(level->shift)));
    const int64_t max_fit_count = (int64_t)((double)array_get_tile_bytes(self->transforms) /
                                            ((point_count + node_count) * 2 * size));
    self->covers_signal = self->needs_full_planes || self->time.sample_count <= 4 * max_fit_count;
    if (self->needs_full_planes)
        return max64(1, max_fit_count / self->time.sample_count) * column_count;
    return self->covers_signal
               ? column_count
               : min64(column_count, max64(1, 2 * max_fit_count / self->row_smoothing.step));
}

bool smoother_attach(Array signals[2], const CwtRows *rows, int64_t step, const Context *context,
                     Array *coherence, Array *phase, Error *err) {
    Smoother *self = memory_alloc(1, sizeof *self, err);
    if (!self)
        return false;
    const int64_t sample_count = shape_get_last_size(&signals->shape),
                  column_count = (sample_count - 1) / step + 1;
    *self = (Smoother){.outputs = {{.shared = self}, {.shared = self}},
                       .reference_count = 1,
                       .context = *context,
                       .kernels = FOR_DEVICE(context->device, coherence_get_cpu_kernels,
                                             coherence_get_cuda_kernels)(context->precision),
                       .time.sample_count = sample_count,
                       .row_smoothing.step = min64(step, sample_count)};
    const CwtParams params = coherence_make_cwt_params((int64_t)rows->voices, 0, 0);
    bool ok = plan_smoothing(self, rows, err);
    for (int i = 0; ok && i < 2; i++)
        ok =
            coefficients_attach(&(CoefficientSource){&params, rows, context, .signal = &signals[i]},
                                &self->transforms[i], nullptr, err);
    if (!ok) {
        release_smoother(&self->outputs->maker);
        return false;
    }
    const int64_t max_columns = choose_strip_width(self, column_count);
    Array *const arrays[] = {coherence, phase, nullptr};
    self->reference_count = phase ? 2 : 1;
    for (int i = 0; arrays[i]; i++) {
        Array *array = arrays[i];
        array->dtype = precision_get_real_dtype(context->precision),
        array->shape = self->transforms->shape;
        array->shape.size[array->shape.ndim - 1] = column_count,
                                              array->axes.ndim = array->shape.ndim;
        self->outputs[i].maker = (StripProducer){.compute_strip = compute_strip,
                                                 .destroy = release_smoother,
                                                 .max_column_count = max_columns,
                                                 .requires_full_planes = self->needs_full_planes};
        strips_attach(&self->outputs[i].maker, array, rows->count, context->device);
    }
    return true;
}
