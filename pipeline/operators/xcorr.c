#include "core/ops/xcorr/xcorr.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/log.h"
#include "core/data/array/broadcast.h"
#include "core/data/axes/time_axis.h"
#include "pipeline/options/band.h"
#include "pipeline/options/operator.h"

enum { MIN_WINDOW_SIZE = 4, MAX_WINDOW_SIZE = 1 << 20, MAX_PASS_COUNT = 16, UNSET = -1 };

typedef struct {
    Operands second_operand;
    Optional mode, normalization;
    ConvMethod method;
    Measure max_lag; // Its value may be UNSET.
    int64_t overlap; // May be UNSET.
    int window, search, passes;
    Band band;
    double min_ratio;
    bool peak, absolute, grid;
} Params;

static bool parse_normalization(const Option *option, const char *text, void *field, Error *err) {
    Params *params = field;
    const bool ok = parse_optional(option, text, &params->normalization, err);
    params->second_operand.is_template = params->normalization.value == NORMALIZE_ZNCC;
    params->second_operand.masks_transparency =
        params->second_operand.is_template || params->normalization.value == NORMALIZE_PEARSON;
    return ok;
}

static bool parse_mask(const Option *option, const char *text, void *field, Error *err) {
    Params *params = field;
    if (!params->normalization.is_set)
        params->normalization.value = NORMALIZE_PEARSON,
        params->second_operand.masks_transparency = true;
    return parse_path(option, text, &params->second_operand.mask_path, err);
}

// --peak defaults to pearson, and a displacement field uses zncc. Both exclude transparent pixels.
static bool parse_peak(const Option *option, const char *text, void *field, Error *err) {
    Params *params = field;
    params->second_operand.masks_transparency |= !params->normalization.is_set;
    return parse_switch(option, text, &params->peak, err);
}

static bool parse_window(const Option *option, const char *text, void *field, Error *err) {
    Params *params = field;
    params->second_operand.masks_transparency |= !params->normalization.is_set;
    params->second_operand.pairs_windows = true;
    return parse_small_count(option, text, &params->window, err);
}

#define FIELD(name) .offset = offsetof(Params, name)

static const Option options[] = {
    {"with", "FILE", parse_second_operand, FIELD(second_operand),
     .help = SECOND_OPERAND_HELP " Default: self, the input itself.",
     .keywords = second_operand_keywords, .accepts_file = true},
    WITH_CHANNEL_OPTION(FIELD(second_operand)),
    BOTH_OPTION(FIELD(second_operand.runs_earlier_stages)),
    {"common", nullptr, parse_switch, FIELD(second_operand.crops_to_overlap),
     .help = "Cut both sides to the time, or the area, that they share."},
    {"mode", "NAME", parse_optional, FIELD(mode),
     "The lags: as many as A has samples, all at which the two overlap, or only those at which B "
     "fits whole. Default: full; valid for zncc.",
     .choices = conv_mode_names},
    {"max-lag", "N", parse_non_negative_distance, FIELD(max_lag),
     .help =
         "Only the lags from -N to N samples, along each axis. N may have a unit, such as 5ms."},
    {"normalize", "NAME", parse_normalization, 0,
     "pearson is the correlation coefficient of what overlaps, and the safest for a delay. biased "
     "divides by the length, unbiased by the overlap, and coeff by the energies. zncc is the "
     "correlation coefficient of B with each window of A. phat whitens the spectrum, for a sharp "
     "peak. Default: pearson with --peak, or coeff if the data are complex; otherwise none.",
     .choices = normalization_names},
    {"mask", "FILE", parse_mask, 0,
     .help = "An image or signal that is 0 where the data do not count, for each side that has its "
             "size. It implies pearson, except for a displacement field."},
    {"fmin", "HZ", parse_frequency, FIELD(band.fmin),
     .help = "For phat: leave out the frequencies below this."},
    {"fmax", "HZ", parse_frequency, FIELD(band.fmax),
     .help = "For phat: leave out the frequencies above this."},
    {"method", "NAME", parse_choice, FIELD(method),
     "Default: auto, the faster for these sizes; -v says which.", .choices = conv_method_names},
    {"peak", nullptr, parse_peak, 0,
     .help =
         "Give only the peak, placed between samples: the table lag,seconds,value or dy,dx,value."},
    {"abs", nullptr, parse_switch, FIELD(absolute),
     .help = "With --peak, take the largest magnitude, and give its sign: for a side that is "
             "inverted."},
    {"window", "W", parse_window, 0,
     .help = "Give a displacement field: seek each patch of W by W pixels of A in B. From 4.",
     .max_value = MAX_WINDOW_SIZE},
    {"search", "S", parse_small_count, FIELD(search),
     .help = "The side of the area of B in which a patch is sought, from W + 2. Default: 2W.",
     .max_value = MAX_WINDOW_SIZE},
    {"overlap", "O", parse_non_negative_integer, FIELD(overlap),
     .help = "The pixels that neighbouring patches share, below W. Default: W/2."},
    {"passes", "P", parse_small_count, FIELD(passes),
     .help = "Each pass after the first deforms the windows by the field so far. Default: 1.",
     .max_value = MAX_PASS_COUNT},
    {"min-ratio", "R", parse_positive, FIELD(min_ratio),
     .help = "A vector is valid only if its peak is this many times the next, such as 1.2."},
    {"grid", nullptr, parse_switch, FIELD(grid),
     .help = "Give the field as arrays over (y, x), for reduce or a picture: vorticity, dy, dx, vy "
             "and vx."},
    {0},
};

static const char *const description[] = {
    "Correlates the input, A, with a second signal, image or volume, B, as scipy.signal.correlate "
    "does. At a positive lag, A is later than B. In an image, the lag is where the top-left corner "
    "of B lies in A, with y down.",
    "B is read as A is: the input and selection options apply to both. But a B of one channel "
    "ignores --channel, and under zncc a file is a template, which --start and --duration leave "
    "whole. A colour image is seen as its luma. Channels broadcast as in NumPy.",
    "With --window, the result is the table y,x,dy,dx,peak,ratio,valid: the centre of each patch, "
    "its motion from A to B in pixels, its zncc, the first peak over the second, and whether it "
    "passes the normalised median test with a peak above that of noise. A PNG shows it as arrows "
    "over A. With --spacing the table also has lengths, and with --fs, the rate of the frames, the "
    "velocities vy and vx.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Find where one recording lies in another", "gsig xcorr input.wav room.wav --peak"},
    {"Measure how much later the second channel is than the first",
     "gsig xcorr stereo.wav --channel 2 --with-channel 1 --normalize phat --peak"},
    {"Plot an autocorrelation", "gsig xcorr input.wav --max-lag 200 --normalize coeff -o lags.png"},
    {"Find the top-left corner of a template",
     "gsig xcorr photo.png part.png --normalize zncc --peak"},
    {"Draw the motion between two frames",
     "gsig xcorr photo.png moved.png --window 16 --passes 3 -o motion.png"},
    {"Follow the motion through a directory of frames",
     "gsig xcorr frames/ --with next --window 16 -o motion.csv"},
    {0},
};

static FlowParams make_flow_params(const Params *params) {
    const int64_t window = params->window;
    return (FlowParams){.window = window,
                        .search = params->search ? params->search : 2 * window,
                        .overlap = params->overlap == UNSET ? window / 2 : params->overlap,
                        .pass_count = params->passes ? params->passes : 1,
                        .min_ratio = params->min_ratio,
                        .is_grid_output = params->grid};
}

static bool have_same_size(const Shape *a, const Shape *b) {
    for (int reverse_index = 0; reverse_index < min64(a->ndim, b->ndim); reverse_index++)
        if (shape_get_size_from_end(a, reverse_index) != shape_get_size_from_end(b, reverse_index))
            return false;
    return true;
}

static Normalization choose_normalization(const Params *params, const OperandState *operands,
                                          const Array *a) {
    const Array *b = operands->loaded ? &operands->loaded->array : a;
    const Normalization requested = (Normalization)params->normalization.value;
    if (params->window)
        return NORMALIZE_ZNCC;
    if (!params->peak)
        return requested;
    if (!params->normalization.is_set) {
        const bool is_complex = dtype_is_complex(a->dtype) || dtype_is_complex(b->dtype);
        return is_complex && !params->second_operand.mask_path ? NORMALIZE_COEFF
                                                               : NORMALIZE_PEARSON;
    }
    // A template of the scene's size fits only at lag 0, so its overlap must be searched.
    if (requested == NORMALIZE_ZNCC && !params->mode.is_set && have_same_size(&a->shape, &b->shape))
        return NORMALIZE_PEARSON;
    return requested;
}

static XcorrParams make_core_params(const Params *params, const OperandState *operands,
                                    const Dataset *dataset) {
    const Normalization normalization =
        choose_normalization(params, operands, dataset_get_main(dataset));
    const ConvMode default_mode = normalization == NORMALIZE_ZNCC ? CONV_VALID : CONV_FULL;
    return (XcorrParams){
        .other = operands->loaded ? &operands->loaded->array : nullptr,
        .other_name = operands->loaded ? operands->loaded->name : nullptr,
        .other_offsets = operands->loaded ? operands->loaded->offsets : nullptr,
        .mode = params->mode.is_set ? (ConvMode)params->mode.value : default_mode,
        .has_max_lag = params->max_lag.value != UNSET,
        .max_lag = params->max_lag,
        .normalization = normalization,
        .method = params->method,
        .finds_peak = params->peak,
        .is_absolute = params->absolute,
        .is_default_normalization = !params->normalization.is_set,
        .flow = params->window ? make_flow_params(params) : (FlowParams){},
    };
}

static bool check_flow(const Params *params, Error *err) {
    const char *incompatible_option = params->peak                     ? "peak"
                                      : params->mode.is_set            ? "mode"
                                      : params->max_lag.value != UNSET ? "max-lag"
                                                                       : nullptr;
    if (incompatible_option)
        return fail_usage(err, "--%s does not apply to a displacement field; leave it out",
                          incompatible_option);
    if (params->normalization.is_set && params->normalization.value != NORMALIZE_ZNCC)
        return fail_usage(err, "a displacement field is always zncc; leave out --normalize");
    const FlowParams flow = make_flow_params(params);
    if (flow.window < MIN_WINDOW_SIZE)
        return fail_usage(err, "--window %d is too small; give %d or more", params->window,
                          MIN_WINDOW_SIZE);
    if (flow.overlap >= flow.window)
        return fail_usage(err, "--overlap %" PRId64 " must be below --window %d", flow.overlap,
                          params->window);
    if (flow.search < flow.window + 2)
        return fail_usage(err, "--search %d leaves --window %d no room to move; give %d or more",
                          params->search, params->window, params->window + 2);
    return operands_get_origin(&params->second_operand) != ORIGIN_SELF ||
           params->second_operand.channels ||
           fail_usage(err, "--window needs a second frame: gsig xcorr A B --window %d",
                      params->window);
}

static bool validate_params(const void *untyped_params, const Settings *settings, Error *err) {
    const Params *params = untyped_params;
    const int dims = settings->read.dims;
    if (params->window && dims && dims != 2)
        return fail_usage(err, "a displacement field is always 2-D, not --dims %d", dims);
    const Normalization normalization = (Normalization)params->normalization.value;
    if (params->absolute && !params->peak)
        return fail_usage(err, "--abs chooses the peak; add --peak");
    if ((params->band.fmin.value > 0 || params->band.fmax.value > 0) &&
        normalization != NORMALIZE_PHAT)
        return fail_usage(err, "--fmin and --fmax are for --normalize phat; to filter, use conv "
                               "bandpass:LO:HI then xcorr --both");
    if (!band_check(&params->band, false, err))
        return false;
    if (params->second_operand.mask_path && !params->second_operand.masks_transparency)
        return fail_usage(err, "--mask needs --normalize pearson or zncc");
    if (params->window)
        return check_flow(params, err);
    const char *flow_option = params->search             ? "search"
                              : params->passes           ? "passes"
                              : params->overlap != UNSET ? "overlap"
                              : params->min_ratio > 0    ? "min-ratio"
                              : params->grid             ? "grid"
                                                         : nullptr;
    if (flow_option)
        return fail_usage(err, "--%s is for a displacement field; add --window", flow_option);
    return params->normalization.value != NORMALIZE_PHAT || params->method != METHOD_DIRECT ||
           fail_usage(err, "phat works on the spectrum; leave out --method direct");
}

static Cost estimate_cost(const void *untyped_params, const OperandState *operands,
                          const Dataset *dataset, const Context *context) {
    const XcorrParams params = make_core_params(untyped_params, operands, dataset);
    return xcorr_estimate_cost(&params, dataset, context);
}

static bool choose_band(const Params *user_params, const Dataset *dataset, XcorrParams *params,
                        Error *err) {
    const Axis time = dataset_make_signal_axis(dataset);
    const double rate = axis_get_rate(&time);
    if (!band_resolve(&user_params->band, dataset, &params->fmin, &params->fmax, err))
        return false;
    const double max_frequency = fmax(params->fmin, params->fmax);
    params->fmin /= rate, params->fmax /= rate;
    return max_frequency <= rate / 2 ||
           fail(err, "%g is above the Nyquist frequency, %g%s", max_frequency, rate / 2,
                time.unit[0] ? "" : " cycles per sample; give the rate with --fs");
}

// A movie's frame rate applies only between adjacent frames. --with pairs has halved the rate of
// the time axis.
static void choose_rate(const Params *user_params, const Dataset *dataset, FlowParams *flow) {
    const Origin origin = operands_get_origin(&user_params->second_operand);
    const Axis *time = dataset_get_time_axis(dataset);
    const Axes *axes = dataset_get_source_axes(dataset);
    const int time_index = axes_find(axes, ROLE_TIME);
    const bool is_movie = time_index >= 0 && time_index < axes->ndim - 1;
    const bool are_neighbours = origin == ORIGIN_NEXT || origin == ORIGIN_PAIRS;
    if (!time->unit[0] || origin == ORIGIN_FIRST || (is_movie && !are_neighbours))
        return;
    flow->rate = axis_get_rate(time) * (is_movie && origin == ORIGIN_PAIRS ? 2 : 1);
    unit_set(flow->time_unit, time->unit);
}

static bool run_operator(const void *untyped_params, const OperandState *operands, Dataset *dataset,
                         const Context *context, Error *err) {
    XcorrParams params = make_core_params(untyped_params, operands, dataset);
    if (!choose_band(untyped_params, dataset, &params, err))
        return false;
    if (params.flow.window)
        choose_rate(untyped_params, dataset, &params.flow);
    if (params.flow.window && params.flow.rate == 0 && dataset_get_time_axis(dataset)->unit[0])
        log_warning_on(context->subject,
                       "the time from it to B is not known, so there are no velocities; "
                       "use --with next or pairs");
    return xcorr_run(&params, dataset, context, err);
}

static bool produces_table(const void *untyped_params) {
    const Params *params = untyped_params;
    return params->peak || (params->window && !params->grid);
}

const Operator xcorr_operator = {
    .name = "xcorr",
    .summary = "cross-correlation: delays, templates and displacement fields",
    .operands =
        &(const OperandRule){OPERAND_SECOND_INPUT, &options[0], offsetof(Params, second_operand),
                             XCORR_MAX_DIMS, .is_required = nullptr},
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(Params),
    .defaults = &(const Params){.max_lag.value = UNSET, .overlap = UNSET},
    .input = {.axes = WORKING_AXES_LAST_DIMS,
              .missing_values = MISSING_VALUES_SKIPPED,
              .color = COLOR_AS_LUMA},
    .result = {.is_table = produces_table},
    .validate_params = validate_params,
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
