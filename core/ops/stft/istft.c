#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/array/broadcast.h"
#include "core/data/lazy/region.h"
#include "core/data/lazy/tiling.h"
#include "core/ops/stft/frames.h"
#include "core/ops/stft/stft.h"

static bool read_framing(const Dataset *dataset, Framing *framing, Taper *taper, double *bin_width,
                         Error *err) {
    if (dataset->kind != &stft_result)
        return fail(err,
                    "not the coefficients of an stft, with all their rows; make them with gsig "
                    "stft INPUT -o FILE.npz");
    const char *values = nullptr, *name = nullptr;
    json_int_t window = 0, hop = 0, samples = 0;
    int is_complex = 0;
    json_error_t json_error;
    if (json_unpack_ex(dataset->transform, &json_error, 0, "{sI sI ss ss sI sb sF}", "window",
                       &window, "hop", &hop, "taper", &name, "values", &values, "samples", &samples,
                       "complex_input", &is_complex, "bin_width", bin_width))
        return fail(err, "the description of the transform is damaged: %s", json_error.text);
    for (*taper = 0; taper_names[*taper] && strcmp(name, taper_names[*taper]) != 0;)
        ++*taper;
    const int64_t max_length = (int64_t)1 << 40;
    if (!taper_names[*taper] || window < 2 || hop < 1 || samples < 1 ||
        max64(window, max64(hop, samples)) > max_length || !(*bin_width > 0))
        return fail(err, "the description of the transform is damaged: it gives no such frames");
    *framing = (Framing){samples, window, hop, -(window / 2), .is_complex = is_complex};
    return strcmp(values, cwt_values_names[VALUES_COMPLEX]) == 0 ||
           fail(err, "holds only the %s; an inverse needs --values complex, and no --mel", values);
}

static bool check_arrays(Dataset *dataset, double bin_width, Framing *framing, Error *err) {
    Array *cfs = dataset_find(dataset, "cfs"), *freq = dataset_find(dataset, "freq");
    if (!cfs || !freq)
        return fail(err, "the array '%s' is missing", cfs ? "freq" : "cfs");
    if (!dtype_is_complex(cfs->dtype))
        return fail(err, "'cfs' is %s, not complex", dtype_names[cfs->dtype]);
    const int64_t row_count = array_get_element_count(freq);
    framing->frame_count = shape_get_last_size(&cfs->shape);
    if (cfs->shape.ndim < 2 || !array_get_element_count(cfs) ||
        shape_get_size_from_end(&cfs->shape, 1) != row_count ||
        framing->frame_count < 1 + (framing->sample_count - 1) / framing->hop ||
        framing->frame_count > 2 + framing->sample_count / framing->hop)
        return fail(err,
                    "'cfs' has the shape %s, which does not fit %" PRId64
                    " frequencies and %" PRId64 " samples",
                    format_shape(&cfs->shape).text, row_count, framing->sample_count);
    if (!array_cast(freq, DTYPE_F64, err))
        return false;
    const double *frequencies = freq->data, first = round(frequencies[0] / bin_width);
    const int64_t lowest_bin = framing->is_complex ? -(framing->window / 2) : 0;
    bool are_bins_valid =
        first >= (double)lowest_bin &&
        first + (double)row_count <= (double)(lowest_bin + framing_count_bins(framing));
    for (int64_t row = 0; are_bins_valid && row < row_count; row++)
        are_bins_valid = round(frequencies[row] / bin_width) == first + (double)row;
    framing->first_bin = are_bins_valid ? (int64_t)first : 0;
    dataset->main_index = (int)(cfs - dataset->arrays);
    return are_bins_valid || fail(err, "'freq' does not list consecutive bins of its window");
}

// Returns the minimum root-sum-square taper weight of any sample, and that sample in `min_sample`.
// The interior is periodic in the hop, so most of it is skipped.
static double find_min_weight(const Framing *framing, const double *taper, int64_t *min_sample) {
    const int64_t edge = framing->window + framing->hop;
    double min_weight = INFINITY;
    for (int64_t sample = 0; sample < framing->sample_count && min_weight > 0; sample++) {
        sample = sample == edge ? max64(edge, framing->sample_count - edge) : sample;
        double sum = 0;
        int64_t frame = 0, end = 0;
        for (framing_find_covering_frames(framing, sample, sample + 1, &frame, &end);
             frame < end && sum < 0.25; frame++)
            sum += pow(taper[sample - framing->origin - frame * framing->hop], 2);
        if (sum < min_weight)
            min_weight = sum, *min_sample = sample;
    }
    return sqrt(min_weight);
}

static bool check_overlap(const Framing *framing, Taper taper, const Context *context, Error *err) {
    double *points = memory_alloc(framing->window, sizeof *points, err);
    if (!points)
        return false;
    for (int64_t i = 0; i < framing->window; i++)
        points[i] = taper_evaluate(taper, framing->window, i);
    int64_t sample = 0;
    const double min_weight = find_min_weight(framing, points, &sample);
    memory_free(points);
    if (min_weight < 1e-12)
        return fail(err,
                    "a hop of %" PRId64 " leaves sample %" PRId64 " under no %s window of %" PRId64
                    ", so it is lost; make the stft with --hop %" PRId64,
                    framing->hop, sample, taper_names[taper], framing->window,
                    max64(1, framing->window / 4));
    if (min_weight < (context->precision == PRECISION_SINGLE ? 1e-3 : 1e-9))
        context_log_warning(
            context,
            "the windows keep only %.1g of sample %" PRId64
            ", which magnifies its rounding and any edit; a shorter --hop avoids that",
            min_weight, sample);
    return true;
}

typedef struct {
    StripProducer maker;
    Context context;
    Framing framing;
    Array cfs, taper;
    RegionReader reader;
    StftMemory memory;
} InverseProducer;

static bool compute_strip(StripProducer *maker, const Strip *strip, Error *err) {
    InverseProducer *self = (InverseProducer *)maker;
    const Device device = self->context.device;
    SynthesisJob job = {.framing = self->framing,
                        .row_count = shape_get_size_from_end(&self->cfs.shape, 1),
                        .first_sample = strip->first_column,
                        .count = strip->column_count};
    framing_find_covering_frames(&job.framing, job.first_sample, job.first_sample + job.count,
                                 &job.first_frame, &job.frame_count);
    job.frame_count -= job.first_frame;
    for (int64_t i = 0; i < strip->plane_count; i++) {
        const Region2D region = {(strip->plane + i) * job.row_count, job.row_count, job.first_frame,
                                 job.frame_count};
        job.cfs = region_get_2d(&self->reader, &region, &job.pitch, err);
        job.out = (char *)strip->out + i * strip->pitch * dtype_get_size(maker->producer.dtype);
        if (!job.cfs || !FOR_DEVICE(device, stft_get_cpu_kernels,
                                    stft_get_cuda_kernels)(self->context.precision)
                             ->synthesize_samples(&job, &self->memory, err))
            return false;
    }
    return true;
}

static void destroy_producer(StripProducer *maker) {
    InverseProducer *self = (InverseProducer *)maker;
    array_free(&self->cfs), array_free(&self->taper);
    region_reader_free(&self->reader);
    stft_memory_free(&self->memory);
    memory_free(self);
}

static bool attach_inverse(const Framing *framing, Taper taper, Array *cfs, const Context *context,
                           Array *data, Error *err) {
    const DType dtype = precision_get_complex_dtype(context->precision);
    const bool is_ready =
        (array_is_computed_on(cfs, context->device) || array_prefers_tiles(cfs, context->device)) &&
        array_get_constraints(cfs).granularity <= 1;
    InverseProducer *self = is_ready || array_move_to_device(cfs, dtype, context->device, err)
                                ? memory_alloc(1, sizeof *self, err)
                                : nullptr;
    if (!self)
        return false;
    *self =
        (InverseProducer){.maker = {.compute_strip = compute_strip, .destroy = destroy_producer},
                          .context = *context,
                          .framing = *framing,
                          .cfs = array_move(cfs),
                          .reader = {&self->cfs, dtype, .device = context->device}};
    strips_attach(&self->maker, data, 1, context->device);
    const int64_t frame_count =
        array_get_tile_bytes(data) / 2 / dtype_get_size(dtype) / framing->window;
    self->maker.max_column_count = max64(frame_count * framing->hop, framing->window);
    self->framing.taper = taper_create_on_device(&self->taper, taper, framing->window,
                                                 framing->is_complex ? 1 : 2, context, err);
    return self->framing.taper != nullptr;
}

bool istft_run(Dataset *dataset, const Context *context, Error *err) {
    Framing framing;
    Taper taper = 0;
    double bin_width = 0;
    if (!read_framing(dataset, &framing, &taper, &bin_width, err) ||
        !check_arrays(dataset, bin_width, &framing, err) ||
        !check_overlap(&framing, taper, context, err))
        return false;
    Dataset result = {};
    Array *data =
        dataset_add(&result, "data", get_float_dtype(framing.is_complex, context->precision),
                    stft_result.get_source_shape(dataset), err);
    const bool ok =
        data && attach_inverse(&framing, taper, dataset_get_main(dataset), context, data, err);
    if (ok) {
        data->axes = dataset->source.axes;
        dataset_replace(dataset, &result);
    }
    dataset_free(&result);
    return ok;
}
