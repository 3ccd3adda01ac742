#include "core/ops/dwt/dwt.h"

#include <inttypes.h>
#include <math.h>

#include "core/data/axes/coordinates.h"
#include "core/machine.h"
#include "core/ops/dwt/packets.h"
#include "core/ops/dwt/preview.h"
#include "core/ops/dwt/result.h"
#include "core/ops/stationary/stationary.h"

enum { DEFAULT_LEVELS = 5 };

static const DwtWavelet *get_wavelet(const DwtParams *params) {
    return params->wavelet
               ? params->wavelet
               : dwt_find_wavelet(params->stationary || params->packets ? "sym4" : "cdf97");
}

static DwtKind get_kind(const DwtParams *params) {
    return params->wavelet == &dwt_starlet ? DWT_STARLET
           : params->stationary            ? DWT_STATIONARY
           : params->packets               ? DWT_PACKETS
                                           : DWT_DECIMATED;
}

static DwtMode get_mode(const DwtParams *params) {
    const DwtWavelet *wavelet = get_wavelet(params);
    if (!params->has_mode)
        return wavelet->scheme == SCHEME_FILTERS && wavelet != &dwt_starlet ? MODE_SYMMETRIC
                                                                            : MODE_REFLECT;
    if (params->mode == MODE_PERIODIZATION && (params->stationary || wavelet == &dwt_starlet))
        return MODE_PERIODIC;
    return params->mode == MODE_CONSTANT ? MODE_EDGE : params->mode;
}

// The GPU time is dominated by PCIe copies. A dwt, threshold, idwt chain makes two copies in three
// stages.
Cost dwt_estimate_cost(const Dataset *dataset, const Context *context) {
    double word_count = 0;
    for (const Array *array = dataset->arrays; array < dataset->arrays + dataset->count; array++)
        word_count +=
            (double)array_get_element_count(array) * context_get_precision_factor(context);
    return (Cost){.cpu = word_count * 2.7e-9 / context_get_thread_count(context),
                  .cuda_transfer = estimate_transfer_seconds(word_count * sizeof(float)) * 2 / 3,
                  .cuda_setup = 0.005};
}

// Each stationary or starlet band is as large as the source, and need not be copied.
Cost dwt_estimate_forward_cost(const DwtParams *params, const Dataset *dataset,
                               const Context *context) {
    Cost cost = dwt_estimate_cost(dataset, context);
    const DwtKind kind = get_kind(params);
    const int level_count =
        params->levels ? (int)min64(params->levels, DWT_MAX_LEVELS) : DEFAULT_LEVELS;
    if (kind == DWT_STATIONARY || kind == DWT_STARLET)
        cost.cpu *= context->is_inverted ? 4 * level_count : context->is_consumed ? level_count : 1;
    return cost;
}

bool dwt_check(const DwtParams *params, Error *err) {
    const DwtWavelet *wavelet = get_wavelet(params);
    const DwtKind kind = get_kind(params);
    const char *equivalent_wavelet = wavelet->scheme == SCHEME_CDF53 ? "bior2.2" : "bior4.4";
    if (params->packets && kind != DWT_PACKETS)
        return fail_usage(err, "--packets does not go with %s",
                          params->stationary ? "--stationary" : "starlet");
    if (kind != DWT_DECIMATED && wavelet->scheme != SCHEME_FILTERS)
        return fail_usage(err, "%s is JPEG 2000's transform; for --%s use --wavelet %s",
                          wavelet->name, params->packets ? "packets" : "stationary",
                          equivalent_wavelet);
    if (params->packets && params->levels > DWT_MAX_PACKET_LEVELS)
        return fail_usage(err, "--packets takes %d --levels at most", DWT_MAX_PACKET_LEVELS);
    if ((kind == DWT_STATIONARY || kind == DWT_STARLET) &&
        (!dwt_mode_is_copying(get_mode(params)) ||
         (kind == DWT_STARLET && get_mode(params) == MODE_ZERO)))
        return fail_usage(err, "%s takes --boundary %sedge, symmetric, reflect or periodic",
                          kind == DWT_STARLET ? "starlet" : "--stationary",
                          kind == DWT_STARLET ? "" : "zero, ");
    if (wavelet->scheme != SCHEME_FILTERS && params->has_mode && params->mode != MODE_REFLECT)
        return fail_usage(err, "%s has JPEG 2000's boundary, reflect; for %s use --wavelet %s",
                          wavelet->name, dwt_mode_names[params->mode], equivalent_wavelet);
    return true;
}

static bool choose_layout(const DwtParams *params, const Dataset *dataset, const Context *context,
                          DwtLayout *layout, Error *err) {
    const Array *data = dataset_get_main(dataset);
    *layout = (DwtLayout){.wavelet = get_wavelet(params),
                          .shape = data->shape,
                          .dtype = data->dtype,
                          .kind = get_kind(params),
                          .mode = get_mode(params)};
    if (!dataset_require_plain(dataset, err) ||
        !dataset_resolve_dims(dataset, context->dims, DWT_MAX_DIMS, &layout->dims, err))
        return false;
    if (dtype_is_complex(data->dtype))
        return fail(err, "dwt takes real data, and this is %s; transform its two parts as channels",
                    dtype_names[data->dtype]);
    if (params->packets && layout->dims > 1)
        return fail(err,
                    "--packets is for signals, and this is %d-D; --dims 1 takes each row alone",
                    layout->dims);
    const int max_levels = dwt_get_max_levels(layout);
    if (params->levels > max_levels)
        return fail(err, "--levels %" PRId64 " is too many for the shape %s: %d fit at most",
                    params->levels, format_shape(&data->shape).text, max_levels);
    layout->levels = (int)(params->levels ? params->levels : min64(DEFAULT_LEVELS, max_levels));
    if (layout->kind == DWT_STATIONARY)
        dwt_choose_margins(layout);
    return true;
}

bool dwt_run(const DwtParams *params, Dataset *dataset, const Context *context, Error *err) {
    DwtLayout layout;
    if (!choose_layout(params, dataset, context, &layout, err) ||
        !dataset_inline_coordinate_arrays(dataset, err))
        return false;
    Dataset result = dataset_from_kind(&dwt_result, dwt_layout_describe(&layout));
    const bool ok = layout.kind == DWT_DECIMATED
                        ? decimated_split(&layout, dataset, context, &result, err)
                        : (layout.kind == DWT_PACKETS ? packets_split : stationary_split)(
                              &layout, dataset_get_main(dataset), context, &result, err);
    if (ok) {
        dataset_replace(dataset, &result);
        dwt_result.assign_axes(dataset);
    }
    dataset_free(&result);
    return ok;
}

// A preview keeps the coordinates of its source.
static void decimate_axes(Dataset *dataset, const DwtLayout *layout, int level) {
    Axes *axes = &dataset_get_main(dataset)->axes;
    const double first = dwt_get_preview_origin(layout, level), stride = ldexp(1, level);
    for (int axis = axes->ndim - layout->dims; axis < axes->ndim; axis++)
        axis_resample(&axes->items[axis], first, stride);
}

bool idwt_run(const IdwtParams *params, Dataset *dataset, const Context *context, Error *err) {
    DwtLayout layout;
    if (!dwt_layout_read(dataset, &layout, err))
        return false;
    if (params->drop_levels > layout.levels)
        return fail(err, "--drop-levels %" PRId64 " is more than its %d levels",
                    params->drop_levels, layout.levels);
    if (params->drop_levels && layout.kind != DWT_DECIMATED)
        return fail(err, "--drop-levels needs a transform that halves each level");
    const int level = (int)params->drop_levels;
    Dataset result = {};
    Array *data =
        dataset_add(&result, "data", dwt_get_working_dtype(dataset, &layout, context->precision),
                    level ? dwt_get_band_shape(&layout, level, 0) : layout.shape, err);
    const bool ok = data && (layout.kind == DWT_DECIMATED
                                 ? decimated_join(&layout, dataset, level, context, data, err)
                                 : (layout.kind == DWT_PACKETS ? packets_join : stationary_join)(
                                       &layout, dataset, context, data, err));
    if (ok) {
        data->axes = dataset->source.axes;
        dataset_replace(dataset, &result);
        decimate_axes(dataset, &layout, level);
    }
    dataset_free(&result);
    return ok;
}
