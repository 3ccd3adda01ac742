#include "core/ops/normalize/normalize.h"

#include <string.h>

#include "pipeline/options/interval.h"
#include "pipeline/options/measure.h"
#include "pipeline/options/operator.h"

static bool parse_baseline(const Option *option, const char *text, void *field, Error *err) {
    NormalizeParams *params = field;
    params->uses_median = strcmp(text, "median") == 0;
    params->baseline.text = text;
    return params->uses_median || parse_range(option, text, &params->baseline, err) ||
           fail_expected("median, or a range such as -0.4s:-0.1s", text, err);
}

#define FIELD(name) .offset = offsetof(NormalizeParams, name)

static const Option options[] = {
    {"demean", nullptr, parse_switch, FIELD(demean), "Subtract the mean."},
    {"detrend", nullptr, parse_switch, FIELD(detrend),
     "Subtract the straight line that fits best."},
    {"zscore", nullptr, parse_switch, FIELD(zscore),
     "Subtract the mean, and divide by the standard deviation."},
    {"baseline", "A:B", parse_baseline, 0,
     .help = "Divide by the mean over that range, or with 'median' by the median of the whole "
             "axis. With --demean or --zscore, it is where those measure."},
    {"decibels", nullptr, parse_switch, FIELD(decibels),
     "10 log10 of power, and 20 log10 of any other magnitude."},
    {"whiten", "L", parse_distance, FIELD(whiten),
     "Flatten the spectrum, as measured in windows of this length, so that noise has variance 1."},
    {"over", "AXES", parse_text, FIELD(over), "Default: time, or else the axes of space."},
    {0},
};

static const char *const description[] = {
    "Takes an offset, a trend or a scale out of the data, and keeps their axes. Each channel, "
    "segment and frequency is treated alone. Missing values are left out, and stay missing.",
    "The options apply in this order: --detrend, --whiten, then --zscore, --demean or --baseline, "
    "and last --decibels. Dividing by a baseline, and --decibels, take the magnitude of complex "
    "values. What does not vary has a z-score of 0.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Take the drift out of a signal", "gsig normalize input.wav --detrend -o level.wav"},
    {"Show each frequency against its usual level",
     "gsig cwt input.wav then normalize --baseline median --decibels -o contrast.png"},
    {0},
};

static bool validate_params(const void *untyped_params, const Settings *settings, Error *err) {
    (void)settings;
    const NormalizeParams *params = untyped_params;
    if (params->zscore && params->uses_median)
        return fail_usage(err, "--zscore measures a range; give --baseline A:B, or none");
    return params->demean || params->detrend || params->zscore || params->baseline.text ||
           params->decibels || params->whiten.value > 0 ||
           fail_usage(
               err,
               "normalize needs --demean, --detrend, --zscore, --baseline, --decibels or --whiten");
}

static bool run_operator(const void *params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    return normalize_run(params, dataset, context, err);
}

const Operator normalize_operator = {
    .name = "normalize",
    .summary = "take out a mean, a trend or a baseline; whiten; decibels",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(NormalizeParams),
    .input = {.axes = WORKING_AXES_NAMED,
              .missing_values = MISSING_VALUES_PROPAGATED,
              .color = COLOR_WITHOUT_ALPHA},
    .validate_params = validate_params,
    .run = run_operator,
};
