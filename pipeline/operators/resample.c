#include "core/ops/resample/resample.h"

#include "pipeline/options/measure.h"
#include "pipeline/options/operator.h"

static const Option options[] = {
    {"rate", "HZ", parse_frequency, .help = "The new sample rate, such as 16000 or 44.1kHz."},
    {0},
};

static const char *const description[] = {
    "Gives a signal another sample rate, with no delay. N samples become N times the ratio, "
    "rounded up. A long recording is streamed.",
    "Frequencies up to 90% of half the lower rate pass within 0.01 dB, and aliases are at least "
    "100 dB down. Beyond its ends, the signal is taken to keep its first and last value.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Halve the rate", "gsig resample input.wav --rate 500 -o half.wav"},
    {0},
};

static bool validate_params(const void *rate, const Settings *settings, Error *err) {
    (void)settings;
    return ((const Measure *)rate)->value > 0 ||
           fail_usage(err, "resample needs the new rate, such as --rate 16000");
}

static Cost estimate_cost(const void *rate, const OperandState *, const Dataset *dataset,
                          const Context *context) {
    return resample_estimate_cost(*(const Measure *)rate, dataset, context);
}

static bool run_operator(const void *rate, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    const bool ok = resample_run(*(const Measure *)rate, dataset, context, err);
    dataset->source.is_filtered = true;
    return ok;
}

const Operator resample_operator = {
    .name = "resample",
    .summary = "change the sample rate",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(Measure),
    .input = {.access = ACCESS_STREAM},
    .cost_class = COST_MEMORY_BOUND,
    .validate_params = validate_params,
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
