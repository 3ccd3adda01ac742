#include "core/ops/stft/frames.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/memory.h"
#include "core/data/array/broadcast.h"
#include "core/data/lazy/region.h"
#include "core/data/lazy/tiling.h"
#include "core/data/missing/find.h"
#include "core/machine.h"

const void *taper_create_on_device(Array *points, Taper taper, int64_t window, double sum,
                                   const Context *context, Error *err) {
    *points = (Array){.dtype = DTYPE_F64, .shape = {1, {window}}};
    if (!array_alloc(points, err))
        return nullptr;
    double *values = points->data, unscaled_sum = 0;
#pragma omp parallel for if (window > 1 << 14)
    for (int64_t i = 0; i < window; i++)
        values[i] = taper_evaluate(taper, window, i);
    for (int64_t i = 0; i < window; i++)
        unscaled_sum += values[i];
    for (int64_t i = 0; i < window; i++)
        values[i] *= sum / unscaled_sum;
    return array_move_to_device(points, precision_get_real_dtype(context->precision),
                                context->device, err);
}

bool require_window(const Dataset *dataset, int64_t window, Error *err) {
    const Array *signal = dataset_get_main(dataset);
    const int64_t sample_count = shape_get_last_size(&signal->shape);
    if (!dataset_require_plain(dataset, err))
        return false;
    if (array_get_element_count(signal) == 0 || sample_count < 2 || signal->shape.ndim == MAX_DIMS)
        return fail(
            err,
            "it needs 2 samples or more along the last of %d axes at most, and the shape is %s",
            MAX_DIMS - 1, format_shape(&signal->shape).text);
    if (window < 2)
        return fail(err, "a window needs 2 samples or more, and --window gives %" PRId64, window);
    return window <= sample_count ||
           fail(err,
                "its %" PRId64 " samples are fewer than the window's %" PRId64
                "; give a shorter --window",
                sample_count, window);
}

bool needs_extra_frame(int64_t sample_count, int64_t window, int64_t hop) {
    const int64_t beyond_center = sample_count - 1 - sample_count / hop * hop;
    const bool covers_last_sample = hop - window / 2 <= beyond_center;
    return hop <= window && beyond_center > window / 4 && covers_last_sample;
}

typedef struct {
    StripProducer maker;
    Context context;
    const StftKernels *kernels;
    AnalysisJob analysis;
    Array signal, taper;
    DType dtype; // Working dtype of the signal.
    bool is_materialized;
    RegionReader reader; // Host reader, for a signal that is not materialized.
    Scratch uploaded;
    MelFilters mel;
    MelSumJob sums;
    Scratch power;
    StftMemory memory;
} FrameProducer;

// The driver cannot check values that are read lazily, so they are checked here. No bin exceeds
// twice the largest sample.
static bool check_overflow(const FrameProducer *self, const void *samples, int64_t count,
                           Error *err) {
    const Precision precision = self->context.precision;
    const double max_magnitude = precision == PRECISION_SINGLE ? 1e18 : 1e152;
    count *= dtype_get_component_count(self->signal.dtype);
    if (!get_overflow_risk() || dtype_is_integer(self->signal.dtype))
        return true;
    for (int64_t i = 0; i < count; i++)
        if (fabs(real_get(samples, precision, i)) > max_magnitude)
            return fail_overflow(precision, err);
    return true;
}

// Sets `job->signal` to the samples that its strip needs.
static bool find_samples(FrameProducer *self, AnalysisJob *job, Error *err) {
    const Framing *framing = &job->framing;
    const Strip *strip = &job->strip;
    const int64_t size = dtype_get_size(self->dtype);
    if (self->is_materialized) {
        const char *samples =
            array_move_to_device(&self->signal, self->dtype, self->context.device, err);
        job->signal = samples ? samples + strip->plane * framing->sample_count * size : nullptr;
        return samples != nullptr;
    }
    const int64_t last = (strip->first_column + strip->column_count) * job->frames_per_column - 1;
    job->first_sample = min64(
        framing->sample_count - 1,
        max64(0, framing->origin + strip->first_column * job->frames_per_column * framing->hop));
    const int64_t count = max64(
        1, min64(framing->sample_count, framing->origin + last * framing->hop + framing->window) -
               job->first_sample);
    const Box box = box_from_range(&self->signal.shape,
                                   strip->plane * framing->sample_count + job->first_sample, count);
    const void *region_data = region_get(&self->reader, &box, err);
    if (!region_data || !check_overflow(self, region_data, count, err))
        return false;
    job->signal =
        device_upload(self->context.device, region_data, count * size, &self->uploaded, err);
    return job->signal != nullptr;
}

static bool analyze_strip(FrameProducer *self, Strip strip, Error *err) {
    AnalysisJob job = self->analysis;
    const int64_t plane_bytes =
        strip.row_count * strip.pitch *
        dtype_get_size(get_float_dtype(job.values == VALUES_COMPLEX, self->context.precision));
    const int64_t end = strip.plane + strip.plane_count;
    strip.plane_count = self->is_materialized ? strip.plane_count : 1;
    for (; strip.plane < end; strip.plane += strip.plane_count) {
        job.strip = strip;
        if (!find_samples(self, &job, err) ||
            !self->kernels->analyze_strip(&job, &self->memory, err))
            return false;
        if (strip.plane + strip.plane_count < end)
            strip.out = (char *)strip.out + plane_bytes;
    }
    return true;
}

static bool compute_strip(StripProducer *maker, const Strip *strip, Error *err) {
    FrameProducer *self = (FrameProducer *)maker;
    if (!self->sums.bands)
        return analyze_strip(self, *strip, err);
    Strip bins = *strip;
    bins.first_row = 0, bins.row_count = self->mel.bin_count, bins.pitch = bins.column_count;
    self->sums.strip = *strip;
    self->sums.power = bins.out =
        scratch_reserve(&self->power, self->context.device,
                        bins.plane_count * bins.row_count * bins.column_count *
                            dtype_get_size(maker->producer.dtype),
                        err);
    return bins.out && analyze_strip(self, bins, err) && self->kernels->sum_bands(&self->sums, err);
}

static void destroy_producer(StripProducer *maker) {
    FrameProducer *self = (FrameProducer *)maker;
    array_free(&self->signal), array_free(&self->taper);
    region_reader_free(&self->reader);
    scratch_free(&self->uploaded);
    mel_filters_free(&self->mel);
    scratch_free(&self->power);
    stft_memory_free(&self->memory);
    memory_free(self);
}

static bool move_filters_to_device(FrameProducer *self, Error *err) {
    const Device device = self->context.device;
    self->sums.row_count = self->mel.bin_count;
    self->sums.weights = array_move_to_device(
        &self->mel.weights, precision_get_real_dtype(self->context.precision), device, err);
    self->sums.bands = self->sums.weights
                           ? array_move_to_device(&self->mel.bands, DTYPE_U8, device, err)
                           : nullptr;
    return self->sums.bands != nullptr;
}

bool frames_attach(const FramesRequest *request, Dataset *dataset, const Context *context,
                   Array *out, Error *err) {
    FrameProducer *self = memory_alloc(1, sizeof *self, err);
    if (!self)
        return false;
    Array *signal = dataset_get_main(dataset);
    const Framing *framing = &request->analysis.framing;
    *self = (FrameProducer){.maker = {.compute_strip = compute_strip,
                                      .destroy = destroy_producer,
                                      .max_column_count = INT64_MAX},
                            .context = *context,
                            .kernels = FOR_DEVICE(context->device, stft_get_cpu_kernels,
                                                  stft_get_cuda_kernels)(context->precision),
                            .analysis = request->analysis,
                            .signal = array_move(signal),
                            .dtype = get_float_dtype(framing->is_complex, context->precision)};
    self->reader = (RegionReader){&self->signal, self->dtype, .device = DEVICE_CPU};
    if (request->mel)
        self->mel = *request->mel, *request->mel = (MelFilters){};
    strips_attach(&self->maker, out, shape_get_size_from_end(&out->shape, 1), context->device);

    const int64_t bytes = array_get_tile_bytes(out), size = dtype_get_size(self->dtype);
    self->is_materialized = !self->signal.producer || !array_has_random_access(&self->signal) ||
                            array_get_byte_count(&self->signal) <= min64(bytes, CPU_TILE_BYTES);
    if (!self->is_materialized)
        self->maker.max_column_count = max64(1, min64(bytes, CPU_TILE_BYTES) / size / framing->hop /
                                                    request->analysis.frames_per_column);
    if (request->mel)
        self->maker.max_column_count =
            min64(self->maker.max_column_count, max64(1, bytes / size / self->mel.bin_count));
    self->analysis.framing.taper = taper_create_on_device(
        &self->taper, request->taper, framing->window, request->taper_sum, context, err);
    return self->analysis.framing.taper && (!request->mel || move_filters_to_device(self, err)) &&
           (!self->is_materialized ||
            array_move_to_device(&self->signal, self->dtype, context->device, err));
}

Cost frames_estimate_cost(int64_t window, int64_t hop, const Dataset *dataset,
                          const Context *context) {
    const Array *signal = dataset_get_main(dataset);
    const double sample_count = (double)max64(0, array_get_element_count(signal)) *
                                context_get_precision_factor(context) *
                                dtype_get_component_count(signal->dtype);
    const double point_count = sample_count * (double)window / (double)max64(1, hop);
    const bool is_written = !context->is_consumed && context->usage != USE_FIGURE;
    const double cpu = point_count * 1.5e-9 / context_get_thread_count(context);
    return (Cost){.cpu = is_written ? fmax(0, cpu - 4 * point_count / machine.file_bytes_per_second)
                                    : cpu,
                  .cuda = point_count * 5e-12,
                  .cuda_transfer = estimate_transfer_seconds(4 * sample_count),
                  .cuda_setup = 0.02};
}
