#include "core/ops/align/search.h"

#include <math.h>

// The Pearson coefficient is 0 where the overlap is under a quarter, so those lags are excluded.
static Pairs make_pairs(const LagSearch *self, int64_t count, int64_t b_count) {
    const FrameGeometry *geometry = &self->geometry;
    Pairs pairs = {.batch = {1, {count}},
                   .a_batch = {1, {count}},
                   .b_batch = {1, {b_count}},
                   .plane_count = count,
                   .a_plane_count = count,
                   .b_plane_count = b_count,
                   .component_count = 1};
    for (int reverse_index = 0, axis = AXIS_LAST; reverse_index < FRAME_AXES;
         reverse_index++, axis--) {
        const int64_t a = pairs.a[axis] = geometry->a[reverse_index] / self->bin[reverse_index],
                      b = pairs.b[axis] = geometry->b[reverse_index] / self->bin[reverse_index],
                      min_overlap = ceil_div(min64(a, b), 4);
        const int64_t max_lag = (int64_t)fmin(
            0x1p60, ceil(geometry->max_lag[reverse_index] / (double)self->bin[reverse_index]));
        pairs.lag[axis] = max64(min_overlap - b, -max_lag);
        pairs.out[axis] = min64(a - min_overlap, max_lag) + 1 - pairs.lag[axis];
    }
    return pairs;
}

double lag_search_count_lags(const LagSearch *self) {
    const Pairs pairs = make_pairs(self, 1, 1);
    return (double)xcorr_count_elements(pairs.out);
}

static const void *bin_operand(LagSearch *self, int side, const void *frames, int64_t count,
                               Error *err) {
    const Context *context = &self->context;
    BinJob job = {frames, .frame_count = count, .precision = self->correlator.context.precision};
    if (frame_count_elements(self->bin) == 1 && job.precision == context->precision)
        return frames;
    for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++) {
        job.in[reverse_index] = (side ? self->geometry.b : self->geometry.a)[reverse_index];
        job.bin[reverse_index] = self->bin[reverse_index],
        job.out[reverse_index] = job.in[reverse_index] / job.bin[reverse_index];
    }
    job.dst =
        scratch_reserve(&self->binned[side], context->device,
                        count * frame_count_elements(job.out) * get_real_size(job.precision), err);
    return job.dst && FOR_DEVICE(context->device, align_get_cpu_kernels,
                                 align_get_cuda_kernels)(context->precision)
                          ->bin(&job, err)
               ? job.dst
               : nullptr;
}

static bool correlate_frames(LagSearch *self, const FramePairs *frames, bool *needs_double,
                             Error *err) {
    Correlator *correlator = &self->correlator;
    Surfaces *surfaces = &correlator->surfaces;
    Context context = self->context;
    context.precision = self->needs_double ? PRECISION_DOUBLE : context.precision,
    context.logs_methods = false;
    if (surfaces->pairs.plane_count != frames->count ||
        surfaces->pairs.b_plane_count != frames->b_count ||
        correlator->context.precision != context.precision) {
        const Pairs pairs = make_pairs(self, frames->count, frames->b_count);
        if (correlator->kernels)
            correlator_free(correlator);
        *correlator = correlator_make(&pairs, NORMALIZE_PEARSON, METHOD_AUTO, &context);
    }
    const int64_t bytes = frames->count * xcorr_count_elements(surfaces->pairs.out) *
                          get_real_size(context.precision);
    return (surfaces->a = bin_operand(self, 0, frames->a, frames->count, err)) &&
           (surfaces->b = bin_operand(self, 1, frames->b, frames->b_count, err)) &&
           (surfaces->out = scratch_reserve(&self->surfaces, context.device, bytes, err)) &&
           correlator_run(correlator, needs_double, err);
}

bool lag_search_run(LagSearch *self, const FramePairs *frames, CoarsePeak *coarse_peaks,
                    Error *err) {
    Correlator *correlator = &self->correlator;
    const Pairs *pairs = &correlator->surfaces.pairs;
    const int64_t bytes = (frames->count + frames->b_count) * (int64_t)sizeof(Moments);
    bool needs_retry = false;
    SurfacePeak *peaks =
        scratch_reserve(&self->peaks, DEVICE_CPU, frames->count * (int64_t)sizeof *peaks, err);
    Moments *moments = peaks ? scratch_reserve(&self->moments, DEVICE_CPU, bytes, err) : nullptr;
    if (!moments || !correlate_frames(self, frames, &needs_retry, err))
        return false;
    self->needs_double |= needs_retry;
    if ((needs_retry && !correlate_frames(self, frames, &needs_retry, err)) ||
        !correlator->kernels->find_peaks(&correlator->surfaces, frame_count_elements(self->bin) > 1,
                                         peaks, &correlator->work, err) ||
        !device_read(self->context.device, moments, correlator->moments.data, bytes, err))
        return false;
    for (int64_t i = 0; i < frames->count; i++) {
        const Moments *a = &moments[i], *b = &moments[frames->count + i % frames->b_count];
        coarse_peaks[i] = (CoarsePeak){
            .value = peaks[i].value,
            .second_peak = peaks[i].second_peak,
            .means = {a->mean, b->mean},
            .variances = {a->centered_energy / (double)xcorr_count_elements(pairs->a),
                          b->centered_energy / (double)xcorr_count_elements(pairs->b)}};
        for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++)
            coarse_peaks[i].lag[reverse_index] =
                peaks[i].lag[AXIS_LAST - reverse_index] * (double)self->bin[reverse_index];
    }
    return true;
}

void lag_search_free(LagSearch *self) {
    if (self->correlator.kernels)
        correlator_free(&self->correlator);
    scratch_free(&self->binned[0]), scratch_free(&self->binned[1]);
    scratch_free(&self->surfaces), scratch_free(&self->peaks), scratch_free(&self->moments);
}
