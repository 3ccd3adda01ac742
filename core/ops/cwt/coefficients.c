#include "core/ops/cwt/coefficients.h"

#include <stddef.h>

#include "core/base/memory.h"
#include "core/base/progress.h"
#include "core/data/lazy/chunks.h"
#include "core/data/lazy/tiling.h"
#include "core/device_memory.h"
#include "core/ops/cwt/cached_plan.h"
#include "core/ops/cwt/cpu_workers.h"
#include "core/ops/cwt/row_sum.h"
#include "core/ops/cwt/short.h"

typedef struct {
    Producer cfs, residual; // Both share the other fields.
    int reference_count;
    CwtCachedPlan *cached;
    bool has_workers;    // Many short planes on the CPU: one plane per thread.
    CwtWorkers *workers; // Created on first use.
    // For batches of short signals on either device; `kernels` is nullptr if unused.
    ShortTransform short_transform;
    Array signal;
    bool uploads_per_channel; // The entire signal is too large for the GPU.
    Scratch channel;          // Device copy of the current channel.
    // Planes of (rows, columns): one per real signal, two per complex signal.
    int64_t plane_count;
    int64_t loaded_plane;   // -1 for none
    int64_t produced_count; // Elements of `cfs` read in order so far.
    // The signal minus the rows read so far, in double. Allocated only if there is a residual.
    Array residual_values;
    RowSum row_sum;
    double *weights; // Row weights of `row_sum`.
} Coefficients;

static const void *move_signal_to_device(Coefficients *self, Error *err) {
    const Device device = self->uploads_per_channel ? DEVICE_CPU : self->cached->context.device;
    return array_move_to_device(&self->signal, self->signal.dtype, device, err);
}

static bool load_plane(Coefficients *self, int64_t plane, Error *err) {
    if (plane == self->loaded_plane)
        return true;
    Array *signal = &self->signal;
    const Device device = self->cached->context.device;
    const int64_t bytes = shape_get_last_size(&signal->shape) * dtype_get_size(signal->dtype);
    const void *signals = move_signal_to_device(self, err);
    if (!signals)
        return false;
    CwtSignal plane_signal = cwt_get_plane_signal(signal, signals, plane);
    if (self->uploads_per_channel) {
        plane_signal.data = device_upload(device, plane_signal.data, bytes, &self->channel, err);
        if (!plane_signal.data)
            return false;
    }
    plane_signal.is_batched = self->plane_count > 1;
    self->loaded_plane = plane;
    return self->cached->engine->load(self->cached->engine, &plane_signal, err);
}

static int64_t get_plane_size(const Coefficients *self) {
    return self->cached->plan.rows.count * self->cached->plan.column_count;
}

static bool fill_short(Coefficients *self, int64_t first, int64_t count, PartialSums sums,
                       void *out, Error *err) {
    Array *signal = &self->signal;
    const char *signals =
        array_move_to_device(signal, signal->dtype, self->cached->context.device, err);
    if (!signals)
        return false;
    const ShortJob job = {.plan = self->short_transform.plan,
                          .signals = signals + first / get_plane_size(self) *
                                                   shape_get_last_size(&signal->shape) *
                                                   dtype_get_size(signal->dtype),
                          .precision = dtype_get_precision(signal->dtype),
                          .count = count / get_plane_size(self),
                          .out = out,
                          .sums = sums};
    return self->short_transform.kernels->run(&job, &self->short_transform.scratch, err);
}

// Each subtotal has few terms, so the working precision is enough for it.
static bool compute_subtotals(Producer *producer, PartialSums *requested, void *out, Error *err) {
    enum { MAX_SUMMED = 48, MIN_PLANES = 512 };
    Coefficients *self = (Coefficients *)producer;
    const CwtValues values = self->cached->plan.values;
    if (!self->short_transform.kernels || requested->inner % get_plane_size(self) ||
        values == VALUES_PHASE || (requested->normalizes_magnitude && values != VALUES_COMPLEX))
        return true;
    const int64_t group_size = max64(16, min64(MAX_SUMMED, self->plane_count / MIN_PLANES));
    requested->group_size =
        round_up(ceil_div(requested->length, ceil_div(requested->length, group_size)), 4);
    PartialSums sums = *requested;
    sums.inner /= get_plane_size(self);
    return !out ||
           fill_short(self, 0,
                      requested->outer * ceil_div(sums.length, sums.group_size) * requested->inner,
                      sums, out, err);
}

static bool fill_by_workers(Coefficients *self, int64_t first, int64_t end, void *out, Error *err) {
    if (!self->workers)
        self->workers = cwt_workers_create(&self->cached->plan, err);
    return self->workers && array_load(&self->signal, err) &&
           cwt_workers_fill(self->workers, &self->signal, first, end, out, err);
}

static bool fill_windows(Coefficients *self, const Region2D *region, int64_t step, void *out,
                         Error *err) {
    const CwtPlan *plan = &self->cached->plan;
    const int64_t row_count = plan->rows.count, end = region->first_row + region->row_count;
    const int64_t row_bytes = region->column_count * dtype_get_size(cwt_plan_get_dtype(plan));
    for (int64_t row = region->first_row, window_rows = 0; row < end; row += window_rows) {
        window_rows = min64(end - row, row_count - row % row_count);
        const CwtWindow window = {(int)(row % row_count), (int)(row % row_count + window_rows),
                                  region->first_column, region->first_column + region->column_count,
                                  step};
        if (!load_plane(self, row / row_count, err) ||
            !self->cached->engine->fill(self->cached->engine, &window,
                                        (char *)out + (row - region->first_row) * row_bytes, err))
            return false;
    }
    return true;
}

static bool compute_region(Coefficients *self, const Region2D *region, void *out, Error *err) {
    const CwtPlan *plan = &self->cached->plan;
    if (self->short_transform.kernels)
        return fill_short(self, region->first_row * plan->column_count,
                          region2d_get_element_count(region), (PartialSums){}, out, err);
    if (self->has_workers)
        return fill_by_workers(self, region->first_row / plan->rows.count,
                               (region->first_row + region->row_count) / plan->rows.count, out,
                               err);
    return fill_windows(self, region, plan->step, out, err);
}

bool coefficients_sample(Array *cfs, const Region2D *region, int64_t step, void *out, Error *err) {
    return fill_windows((Coefficients *)cfs->producer, region, step, out, err);
}

bool coefficients_compute_coarse(Array *cfs, const Region2D *region, void *out,
                                 CwtCoarseRows *coarse_rows, Error *err) {
    Coefficients *self = (Coefficients *)cfs->producer;
    const CwtPlan *plan = &self->cached->plan;
    const int row_count = plan->rows.count;
    coarse_rows->level_count = 0;
    if (self->cfs.constraints.granularity > 0 || region->row_count != row_count ||
        !self->cached->engine->fill_coarse)
        return compute_region(self, region, out, err);
    const CwtWindow window = {0, row_count, region->first_column,
                              region->first_column + region->column_count, plan->step};
    return load_plane(self, region->first_row / row_count, err) &&
           self->cached->engine->fill_coarse(self->cached->engine, &window, out, coarse_rows, err);
}

static bool read_coefficients(Producer *producer, const Box *box, void *out, Error *err) {
    for (int64_t done = 0; done < shape_get_element_count(&box->shape);) {
        const Region2D region = box_get_region2d(box, &producer->shape, done);
        char *destination = (char *)out + done * dtype_get_size(producer->dtype);
        if (!compute_region((Coefficients *)producer, &region, destination, err))
            return false;
        done += region2d_get_element_count(&region);
    }
    return true;
}

// Subtracts the coefficients that are read in order from the residual, so that they are not
// computed again for it.
static bool update_residual(Producer *producer, const Chunk *chunk, Error *err) {
    Coefficients *self = (Coefficients *)producer;
    if (!self->row_sum.sum || chunk->first != self->produced_count)
        return true;
    self->produced_count += chunk->count;
    return row_sum_add(&self->row_sum, chunk, err);
}

static bool compute_max_magnitudes(Producer *producer, int64_t width, double *pixels, Error *err) {
    Coefficients *self = (Coefficients *)producer;
    const int64_t count = self->cached->plan.rows.count * width;
    const int64_t sample_count = self->cached->plan.sample_count;
    CwtEngine *engine = self->cached->engine;
    ProgressCounter *progress = progress_open(self->plane_count * sample_count, "samples");
    bool ok = true;
    for (int64_t plane = 0; ok && plane < self->plane_count; plane++) {
        progress_begin_step(progress, sample_count);
        ok = progress_check(err) && load_plane(self, plane, err) &&
             engine->compute_max_magnitudes(engine, width, pixels + plane * count, err);
        progress_add(progress, sample_count);
    }
    progress_close(progress);
    if (!ok)
        return false;
    if (self->cached->plan.values == VALUES_POWER)
        for (int64_t i = 0; i < self->plane_count * count; i++)
            pixels[i] *= pixels[i];
    return true;
}

static Coefficients *get_residual_owner(Producer *producer) {
    return (Coefficients *)((char *)producer - offsetof(Coefficients, residual));
}

// The residual is computed from the rounded values of `cfs`, so the inverse also cancels their
// rounding error.
static bool read_residual(Producer *producer, const Box *box, void *out, Error *err) {
    Coefficients *self = get_residual_owner(producer);
    Array cfs = {.dtype = self->cfs.dtype, .shape = self->cfs.shape, .producer = &self->cfs};
    ChunkReader reader = {.regions = {.array = &cfs, .dtype = cfs.dtype, .device = DEVICE_CPU},
                          .position = self->produced_count};
    bool ok = true;
    while (ok && reader.position < array_get_element_count(&cfs))
        ok = chunk_read_next(&reader, &(Chunk){}, err);
    chunk_reader_free(&reader);
    if (!ok || !array_cast(&self->residual_values, producer->dtype, err))
        return false;
    return array_read_region(&self->residual_values, box, out, err);
}

static void release_coefficients(Coefficients *self) {
    if (--self->reference_count > 0)
        return;
    cwt_workers_destroy(self->workers);
    cwt_short_free(&self->short_transform);
    scratch_free(&self->channel);
    if (self->cached)
        cwt_cached_plan_release(self->cached);
    array_free(&self->signal);
    array_free(&self->residual_values);
    memory_free(self->weights);
    memory_free(self);
}

static void destroy_coefficients(Producer *producer) {
    release_coefficients((Coefficients *)producer);
}

static void destroy_residual(Producer *producer) {
    release_coefficients(get_residual_owner(producer));
}

static bool start_residual(Coefficients *self, double constant, Error *err) {
    Array *signal = &self->signal;
    const bool is_complex_signal = dtype_is_complex(signal->dtype);
    self->residual_values =
        (Array){.dtype = is_complex_signal ? DTYPE_C128 : DTYPE_F64, .shape = signal->shape};
    if (!array_load(signal, err) || !array_alloc(&self->residual_values, err))
        return false;
    dtype_convert(self->residual_values.data, self->residual_values.dtype, signal->data,
                  signal->dtype, array_get_element_count(signal));
    const CwtPlan *plan = &self->cached->plan;
    double *weights = self->weights = memory_alloc(plan->rows.count, sizeof *weights, err);
    if (!weights)
        return false;
    const Wavelet *wavelet = &plan->response.wavelet;
    for (int row = 0; row < plan->rows.count; row++)
        weights[row] =
            -1 / constant /
            (wavelet->energy > 0
                 ? wavelet_compute_l2_gain(wavelet, cwt_get_row_frequency(&plan->rows, row))
                 : 1);
    self->row_sum = (RowSum){.dtype = cwt_plan_get_dtype(&self->cached->plan),
                             .row_count = self->cached->plan.rows.count,
                             .length = self->cached->plan.sample_count,
                             .is_complex_signal = is_complex_signal,
                             .weights = weights,
                             .sum = self->residual_values.data};
    return true;
}

static bool set_constraints(Coefficients *self, const CoefficientSource *source, Error *err) {
    enum { MIN_BLOCKS_PER_TILE = 8 }; // Each row of a region may waste the FFT of one block.
    const CwtPlan *plan = &self->cached->plan;
    const Device device = source->context->device;
    const bool is_short = cwt_short_is_supported(source->params, &self->signal, source->context);
    const int64_t plane_bytes = get_plane_size(self) * dtype_get_size(cwt_plan_get_dtype(plan));
    int64_t block = 0;
    for (int level = 0; level < plan->level_count; level++)
        block = max64(block, plan->levels[level].block);
    TileConstraints *constraints = &self->cfs.constraints;
    constraints->min_columns = ceil_div(MIN_BLOCKS_PER_TILE * block, plan->step);
    constraints->preferred_bytes = device == DEVICE_CUDA ? GPU_TILE_BYTES : CPU_TILE_BYTES;
    const int64_t tile_bytes = array_get_tile_bytes(&(Array){.producer = &self->cfs});
    self->has_workers =
        !is_short && device == DEVICE_CPU &&
        cwt_workers_are_faster(plan, min64(self->plane_count, tile_bytes / plane_bytes));
    if (is_short || self->has_workers)
        constraints->granularity = get_plane_size(self);
    return !is_short || cwt_short_create(&self->short_transform, plan, device, err);
}

static bool set_shape(const CoefficientSource *source, Array *cfs, Error *err) {
    const bool is_complex = dtype_is_complex(source->signal->dtype);
    Shape shape = source->signal->shape;
    if (shape.ndim + 1 + is_complex > MAX_DIMS)
        return fail(err, "%d axes are too many: the result can have %d", shape.ndim, MAX_DIMS);
    const int64_t sample_count = shape.size[--shape.ndim];
    if (is_complex)
        shape.size[shape.ndim++] = 2;
    shape.size[shape.ndim++] = source->rows->count;
    shape.size[shape.ndim++] = (sample_count - 1) / source->params->step + 1;
    cfs->shape = shape, cfs->axes.ndim = shape.ndim;
    cfs->dtype =
        get_float_dtype(source->params->values == VALUES_COMPLEX, source->context->precision);
    return true;
}

bool coefficients_attach(const CoefficientSource *source, Array *cfs, Array *residual, Error *err) {
    Coefficients *self = set_shape(source, cfs, err) ? memory_alloc(1, sizeof *self, err) : nullptr;
    if (!self)
        return false;
    static const Fusions fusions = {compute_max_magnitudes, compute_subtotals, update_residual};
    const bool is_phase = source->params->values == VALUES_PHASE;
    *self = (Coefficients){
        .cfs = {.read_region = read_coefficients,
                .destroy = destroy_coefficients,
                .device = source->context->device,
                .is_computed = true,
                .fusions = is_phase ? nullptr : &fusions},
        .residual = {.read_region = read_residual, .destroy = destroy_residual},
        .reference_count = residual ? 2 : 1,
        .signal = array_move(source->signal),
        .plane_count =
            array_get_element_count(cfs) / shape_get_last_size(&cfs->shape) / source->rows->count,
        .loaded_plane = -1,
    };
    array_set_producer(cfs, &self->cfs);
    if (residual)
        array_set_producer(residual, &self->residual);
    self->cached =
        cwt_cached_plan_acquire(source->params, source->rows,
                                shape_get_last_size(&self->signal.shape), source->context, err);
    const Array *signal = &self->signal;
    const Device device = source->context->device;
    if (!self->cached || !set_constraints(self, source, err) ||
        (residual && !start_residual(self, source->constant, err)))
        return false;
    self->uploads_per_channel =
        array_get_device(signal) != device &&
        array_get_element_count(signal) > shape_get_last_size(&signal->shape) &&
        array_get_byte_count(signal) > device_get_available_bytes(device) / 8;
    // Under a memory limit, the engine allocates its grids first, and the consumer's tiles get the
    // remainder.
    if (memory_get_limit() && !self->cfs.constraints.granularity)
        return load_plane(self, 0, err);
    return move_signal_to_device(self, err) != nullptr;
}
