#include "core/data/axes/time_axis.h"
#include "core/ops/stft/stft.h"
#include "pipeline/options/measure.h"
#include "pipeline/options/operator.h"

typedef struct {
    SpectrumParams core;
    Measure window;
} Params;

#define FIELD(name) .offset = offsetof(Params, name)

static const Option options[] = {
    {"window", "L", parse_distance, FIELD(window),
     "Average over frames of this length, in samples or as a time such as 2s. Default: the whole "
     "signal."},
    {"taper", "NAME", parse_choice, FIELD(core.taper), "Default: hann.", .choices = taper_names},
    {"values", "KIND", parse_choice, FIELD(core.values),
     "density is power per unit of frequency; amplitude reads 1 for a unit cosine. Default: "
     "density.",
     .choices = spectrum_values_names},
    {0},
};

static const char *const description[] = {
    "Gives each channel's spectrum by Welch's method, as scipy.signal.welch does: frames overlap "
    "by half, and each has its mean taken out. A shorter --window gives a smoother spectrum with "
    "fewer frequencies.",
    "A PNG output is a line plot, and a CSV a table. An npz holds data (..., freq) and freq. "
    "Complex input has negative frequencies too.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Plot the spectrum in decibels", "gsig spectrum input.wav --window 1s --db -o spectrum.png"},
    {"List the two strongest tones",
     "gsig spectrum input.wav --values amplitude then peaks --top 2"},
    {0},
};

static bool resolve_params(const Params *params, const Dataset *dataset, SpectrumParams *core,
                           Error *err) {
    const Axis time = dataset_make_signal_axis(dataset);
    *core = params->core;
    return axis_convert_to_samples(&time, params->window, 0, &core->window, err);
}

static Cost estimate_cost(const void *params, const OperandState *, const Dataset *dataset,
                          const Context *context) {
    SpectrumParams core;
    return resolve_params(params, dataset, &core, &(Error){})
               ? spectrum_estimate_cost(&core, dataset, context)
               : (Cost){};
}

static bool run_operator(const void *params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    SpectrumParams core;
    return resolve_params(params, dataset, &core, err) &&
           spectrum_run(&core, dataset, context, err);
}

const Operator spectrum_operator = {
    .name = "spectrum",
    .summary = "power or amplitude at each frequency, by Welch's method",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(Params),
    .input = {.axes = WORKING_AXES_TIME, .access = ACCESS_STREAM, .is_squared = true},
    .cost_class = COST_MEMORY_BOUND,
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
