#include "core/ops/threshold/details.h"

#include <float.h>

#include "core/base/memory.h"
#include "core/data/array/broadcast.h"
#include "core/data/array/gather.h"
#include "core/ops/dwt/decimated.h"
#include "core/ops/stationary/deferred.h"
#include "core/ops/threshold/noise.h"
#include "core/ops/threshold/sure.h"

typedef struct {
    Noise noise;      // in the source's units
    double threshold; // Used if all bands of the channel share one threshold.
} ChannelStatistics;

typedef struct {
    BandTransform transform;
    ThresholdParams params;
    Context context;
    DwtLayout layout;
    const ThresholdKernels *kernels;
    DType dtype;
    bool in_color; // Operates on luma and chroma.
    Array scratch;
    int64_t channel_count;
    ChannelStatistics channels[];
} Shrinker;

// Returns the band's white-noise gain or, if `inverse`, the norm of one coefficient's contribution
// to the result.
static double compute_band_gain(const DwtLayout *layout, bool inverse, DwtBandId band_id) {
    if (layout->kind == DWT_STARLET)
        return inverse ? 1 : dwt_compute_starlet_gain(band_id.level, layout->dims);
    if (layout->kind == DWT_PACKETS)
        return dwt_compute_gain(layout->wavelet, inverse, band_id.level,
                                dwt_get_packet_path(band_id.code));
    double gain = 1;
    for (int reverse_axis = 0; reverse_axis < layout->dims; reverse_axis++) {
        // A lifted wavelet does not filter an axis whose length has reached 1.
        int depth = band_id.level;
        while (layout->wavelet->scheme != SCHEME_FILTERS && depth &&
               (int64_t)1 << (depth - 1) >= shape_get_size_from_end(&layout->shape, reverse_axis))
            depth--;
        gain *= depth ? dwt_compute_gain(layout->wavelet, inverse, depth,
                                         band_id.code >> reverse_axis & 1)
                      : 1;
    }
    return gain;
}

// --keep ranks coefficients by their contribution to the inverse. An orthogonal wavelet needs no
// weights.
static double get_rank_weight(const Shrinker *self, DwtBandId band_id) {
    const double weight =
        self->params.keep >= 0 ? compute_band_gain(&self->layout, true, band_id) : 1;
    return fabs(weight - 1) > 1e-6 ? weight : 0;
}

// Moves `band` to the device, and sets `values` to its first channel.
static bool get_device_values(const Shrinker *self, Array *band, Values *values, Error *err) {
    *values = (Values){array_make_writable_on(band, self->dtype, self->context.device, err),
                       array_get_element_count(band) / self->channel_count, .dtype = self->dtype};
    return values->data != nullptr;
}

static void advance_channel(Values *values) {
    values->data = (char *)values->data + values->count * dtype_get_size(values->dtype);
}

static bool choose_threshold(const Shrinker *self, const ChannelStatistics *channel,
                             const Values *band, double sigma, double *threshold, Error *err) {
    const ThresholdParams *params = &self->params;
    if (params->rule == RULE_SURE)
        return sure_find_threshold(band, self->context.device, sigma, channel->noise.noisy_fraction,
                                   threshold, err);
    double energy = 0;
    if (params->rule == RULE_BAYES && !self->kernels->sum_squares(band, &energy, err))
        return false;
    const int64_t sample_count = shape_get_element_count(&self->layout.shape) / self->channel_count;
    if (params->rule == RULE_BAYES)
        *threshold = sigma * sigma /
                     sqrt(fmax(energy / (channel->noise.noisy_fraction * (double)band->count) -
                                   sigma * sigma,
                               DBL_MIN));
    else if (params->rule == RULE_UNIVERSAL)
        *threshold = sigma * sqrt(2 * log((double)sample_count));
    else if (params->level.kind == LEVEL_SIGMAS)
        *threshold = sigma * params->level.value;
    else // rounded up, so that a tie at the cut is still dropped
        *threshold =
            band->weight ? channel->threshold / band->weight * (1 + 0x1p-50) : channel->threshold;
    return true;
}

// Writes the result to `self->scratch`, and then swaps that with `band`.
static bool scale_locally(Shrinker *self, Array *band, Values values, double gain, Error *err) {
    if (!shape_equal(&self->scratch.shape, &band->shape)) {
        array_free(&self->scratch);
        self->scratch = (Array){.dtype = self->dtype, .shape = band->shape};
        if (!array_alloc_on(&self->scratch, self->context.device, err))
            return false;
    }
    Values out;
    bool ok = get_device_values(self, &self->scratch, &out, err);
    WienerJob job = {};
    for (int reverse_axis = 0; reverse_axis < WIENER_AXES; reverse_axis++)
        job.size[reverse_axis] = reverse_axis < self->layout.dims
                                     ? shape_get_size_from_end(&band->shape, reverse_axis)
                                     : 1;
    for (int64_t i = 0; ok && i < self->channel_count;
         i++, advance_channel(&values), advance_channel(&out)) {
        job.from = values.data, job.to = out.data, job.sigma = self->channels[i].noise.sigma * gain;
        ok = self->kernels->apply_wiener(&job, err);
    }
    Array previous = {};
    array_move_elements(&previous, band), array_move_elements(band, &self->scratch),
        array_move_elements(&self->scratch, &previous);
    return ok;
}

static bool shrink_band(BandTransform *transform, int level, int code, Array *band, Error *err) {
    Shrinker *self = (Shrinker *)transform;
    const DwtBandId band_id = {level, code};
    const double gain = compute_band_gain(&self->layout, false, band_id);
    Values values;
    if (!get_device_values(self, band, &values, err) ||
        (self->in_color && !self->kernels->mix_colors(&values, false, err)))
        return false;
    values.weight = get_rank_weight(self, band_id);
    const bool is_local = self->params.rule == RULE_WIENER;
    bool ok = !is_local || scale_locally(self, band, values, gain, err);
    for (int64_t i = 0; ok && !is_local && i < self->channel_count; i++, advance_channel(&values)) {
        const ChannelStatistics *channel = &self->channels[i];
        double threshold = 0;
        ok = choose_threshold(self, channel, &values, channel->noise.sigma * gain, &threshold,
                              err) &&
             self->kernels->shrink(&values, threshold, threshold_is_hard(&self->params), err);
    }
    return ok && (!self->in_color || (get_device_values(self, band, &values, err) &&
                                      self->kernels->mix_colors(&values, true, err)));
}

static void destroy_shrinker(BandTransform *transform) {
    array_free(&((Shrinker *)transform)->scratch);
    memory_free(transform);
}

static DetailGeometry describe_details(const Shrinker *self, const Shape *band) {
    const DwtLayout *layout = &self->layout;
    DetailGeometry geometry = {};
    for (int reverse_axis = 0; reverse_axis < NOISE_AXES; reverse_axis++)
        geometry.size[reverse_axis] =
            reverse_axis < layout->dims ? shape_get_size_from_end(band, reverse_axis) : 1;
    const bool is_decimated = layout->kind == DWT_DECIMATED || layout->kind == DWT_PACKETS;
    geometry.edge_width =
        is_decimated ? layout->wavelet->tap_count / 2 : layout->wavelet->tap_count - 1;
    geometry.min_edge_width = min64(geometry.edge_width, is_decimated ? 4 : 7);
    // PyWavelets' taps are accurate to about twelve digits.
    if (self->dtype == DTYPE_F32)
        geometry.rounding = 2 * FLT_EPSILON;
    else if (self->dtype == DTYPE_F64)
        geometry.rounding = 1e-11;
    if (layout->wavelet->scheme == SCHEME_FILTERS && layout->kind != DWT_STARLET)
        geometry.rounding /= pow(M_SQRT2, layout->levels * layout->dims);
    return geometry;
}

// `finest` holds the first channel of bands of `shape`, weighted so that their noise is `gain`
// times the source's.
static bool measure_channel_noise(Shrinker *self, Values *finest, int count, const Shape *shape,
                                  double gain, Array *approx, Error *err) {
    const DetailGeometry geometry = describe_details(self, shape);
    Values approximation;
    if (!get_device_values(self, approx, &approximation, err) ||
        (self->in_color && !self->kernels->mix_colors(finest, false, err)))
        return false;
    for (ChannelStatistics *channel = self->channels;
         channel < self->channels + self->channel_count; channel++) {
        if (!noise_measure(&(Population){self->kernels, finest, count}, &approximation, &geometry,
                           &self->context, &channel->noise, err))
            return false;
        channel->noise.sigma /= gain;
        context_log_method(&self->context, "sigma of the noise: %.6g", channel->noise.sigma);
        advance_channel(&approximation);
        for (int i = 0; i < count; i++)
            advance_channel(&finest[i]);
    }
    return true;
}

static bool measure_deferred(Shrinker *self, DeferredBands *deferred, Error *err) {
    const DwtBandId band_id = {1, dwt_count_band_codes(&self->layout) - 1};
    Array bands[DWT_MAX_BANDS] = {};
    Values finest;
    const bool ok =
        deferred_compute_bands(deferred, 1, 1U << band_id.code, bands, err) &&
        deferred_compute_bands(deferred, self->layout.levels, 1, bands, err) &&
        get_device_values(self, &bands[band_id.code], &finest, err) &&
        measure_channel_noise(self, &finest, 1, &bands[band_id.code].shape,
                              compute_band_gain(&self->layout, false, band_id), bands, err);
    array_free(&bands[0]), array_free(&bands[band_id.code]);
    return ok;
}

// The finest band is the last non-empty detail or, for packets, the upper half of the nodes.
static bool measure_materialized(Shrinker *self, Dataset *dataset, const DwtBandId *details,
                                 int count, Error *err) {
    const DwtLayout *layout = &self->layout;
    const int used_count = layout->kind == DWT_PACKETS ? (count + 1) / 2 : 1;
    const double gain = compute_band_gain(layout, false, details[count - 1]);
    Values finest[DWT_MAX_ARRAYS / 2];
    Array copy = {};
    bool ok = true;
    for (int i = 0; ok && i < used_count; i++) {
        const DwtBandId band_id = details[count - 1 - i];
        Array *band = dwt_find_band(dataset, layout, band_id.level, band_id.code);
        ok = get_device_values(self, band, &finest[i], err);
        if (ok && self->in_color) { // Measuring modifies the band, so it uses a copy.
            const View full_view = view_from_box(&(Box){.shape = band->shape}, &band->shape);
            copy = (Array){.dtype = band->dtype, .shape = band->shape};
            ok = array_gather(band, &full_view, &copy, err) &&
                 get_device_values(self, &copy, &finest[i], err);
        }
        finest[i].weight = gain / compute_band_gain(layout, false, band_id);
    }
    const DwtBandId last = details[count - 1];
    const Shape *shape = &dwt_find_band(dataset, layout, last.level, last.code)->shape;
    ok = ok && measure_channel_noise(self, finest, used_count, shape, gain,
                                     dwt_find_band(dataset, layout, layout->levels, 0), err);
    array_free(&copy);
    return ok;
}

static bool rank_materialized(Shrinker *self, Dataset *dataset, const DwtBandId *details, int count,
                              Error *err) {
    Values band_values[DWT_MAX_ARRAYS];
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        ok = get_device_values(
            self, dwt_find_band(dataset, &self->layout, details[i].level, details[i].code),
            &band_values[i], err);
        band_values[i].weight = get_rank_weight(self, details[i]);
    }
    for (ChannelStatistics *channel = self->channels;
         ok && channel < self->channels + self->channel_count; channel++) {
        ok = threshold_compute_global(&self->params,
                                      &(Population){self->kernels, band_values, count},
                                      &channel->threshold, err);
        for (int i = 0; i < count; i++)
            advance_channel(&band_values[i]);
    }
    return ok;
}

static bool shrink_materialized(Shrinker *self, Dataset *dataset, bool needs_measurement,
                                Error *err) {
    const DwtLayout *layout = &self->layout;
    DwtBandId details[DWT_MAX_ARRAYS];
    int count = 0;
    bool ok = true;
    for (DwtBandId band_id = {}; ok && dwt_get_next_band(layout, &band_id);) {
        Array *band = dwt_find_band(dataset, layout, band_id.level, band_id.code);
        ok = get_device_values(self, band, &(Values){}, err);
        if (band_id.code && array_get_element_count(band))
            details[count++] = band_id;
    }
    if (ok && count && needs_measurement)
        ok = (threshold_is_noise_based(&self->params) ? measure_materialized : rank_materialized)(
            self, dataset, details, count, err);
    for (const DwtBandId *band_id = details; ok && band_id < details + count; band_id++)
        ok = shrink_band(&self->transform, band_id->level, band_id->code,
                         dwt_find_band(dataset, layout, band_id->level, band_id->code), err);
    return ok;
}

bool threshold_details(const ThresholdParams *params, Dataset *dataset, const Context *context,
                       Error *err) {
    DwtLayout layout;
    if (!dwt_layout_read(dataset, &layout, err))
        return false;
    const DType dtype = dwt_get_working_dtype(dataset, &layout, context->precision);
    if (dtype_is_integer(dtype) && params->rule == RULE_WIENER)
        return fail(err, "the bands of cdf53 are whole numbers; for --rule wiener use bior2.2");
    Shape batch = layout.shape;
    batch.ndim -= layout.dims;
    const int64_t channel_count = shape_get_element_count(&batch);
    Shrinker *self =
        memory_alloc(1, (int64_t)(sizeof *self + channel_count * sizeof(ChannelStatistics)), err);
    if (!self)
        return false;
    const bool is_noise_based = threshold_is_noise_based(params);
    *self = (Shrinker){
        {.apply = shrink_band, .destroy = destroy_shrinker},
        *params,
        *context,
        layout,
        FOR_DEVICE(context->device, threshold_get_cpu_kernels, threshold_get_cuda_kernels)(dtype),
        dtype,
        .in_color = params->in_color && is_noise_based && batch.ndim == 1 &&
                    (layout.kind == DWT_STATIONARY || layout.kind == DWT_STARLET),
        .channel_count = channel_count};
    for (int64_t i = 0; i < channel_count; i++)
        self->channels[i] = (ChannelStatistics){{params->sigma, 1}, params->level.value};
    const bool needs_measurement =
        is_noise_based ? params->sigma == 0 : params->level.kind != LEVEL_VALUE;
    DeferredBands *deferred =
        is_noise_based || !needs_measurement ? deferred_find(dataset, context) : nullptr;
    const bool ok = deferred ? !needs_measurement || measure_deferred(self, deferred, err)
                             : shrink_materialized(self, dataset, needs_measurement, err);
    if (ok && deferred)
        deferred_add_transform(deferred, &self->transform);
    else
        destroy_shrinker(&self->transform);
    return ok;
}
