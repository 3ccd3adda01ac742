#include "core/ops/stft/stft.h"

#include "core/base/numbers.h"
#include "core/data/axes/time_axis.h"
#include "pipeline/options/band.h"
#include "pipeline/options/measure.h"
#include "pipeline/options/operator.h"

enum { DEFAULT_WINDOW_LENGTH = 1024, MAX_MEL_BAND_COUNT = 4096 };

typedef struct {
    Measure window, hop;
    Band band;
    Taper taper;
    Optional values;
    int mel;
} Params;

#define FIELD(name) .offset = offsetof(Params, name)

static const Option options[] = {
    {"window", "L", parse_distance, FIELD(window),
     "The length of a frame, in samples or as a time such as 25ms. Default: 1024."},
    {"hop", "L", parse_distance, FIELD(hop),
     "From one frame to the next. Default: a quarter of the window. Below a sixteenth of it, the "
     "frames of a channel may hold 2^36 samples at most."},
    {"taper", "NAME", parse_choice, FIELD(taper), "Default: hann.", .choices = taper_names},
    {"values", "KIND", parse_optional, FIELD(values),
     "What to keep of each coefficient. Default: complex, or power with --mel.",
     .choices = cwt_values_names},
    {"fmin", "HZ", parse_frequency, FIELD(band.fmin), "Leave out the frequencies below this."},
    {"fmax", "HZ", parse_frequency, FIELD(band.fmax), "Leave out the frequencies above this."},
    {"mel", "N", parse_small_count, FIELD(mel),
     "Sum the power in N mel bands, with librosa's default filters.",
     .max_value = MAX_MEL_BAND_COUNT},
    {0},
};

static const char *const description[] = {
    "Takes the Fourier transform of overlapping frames along the last axis, scaled so that a unit "
    "cosine has magnitude 1. Column i is centred on sample i times the hop, and the signal is zero "
    "beyond its ends.",
    "A PNG output is a spectrogram. An npz holds cfs (..., freq, time) and freq (ascending), and "
    "istft inverts it. Complex input has negative frequencies too.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Draw a spectrogram", "gsig stft input.wav --window 256 --db -o spectrogram.png"},
    {"Make mel features for a model",
     "gsig stft input.wav --window 0.25s --hop 0.1s --mel 20 then normalize --decibels -o mel.npy"},
    {0},
};

static bool validate_params(const void *untyped_params, const Settings *settings, Error *err) {
    (void)settings;
    const Params *params = untyped_params;
    if (!band_check(&params->band, false, err))
        return false;
    return !params->mel || !params->values.is_set || params->values.value == VALUES_POWER ||
           fail_usage(err, "--mel sums power; leave out --values");
}

static bool resolve_params(const Params *params, const Dataset *dataset, StftParams *core,
                           Error *err) {
    const Axis time = dataset_make_signal_axis(dataset);
    *core = (StftParams){.taper = params->taper,
                         .values = params->mel ? VALUES_POWER : (CwtValues)params->values.value,
                         .mel = params->mel};
    return axis_convert_to_samples(&time, params->window, DEFAULT_WINDOW_LENGTH, &core->window,
                                   err) &&
           axis_convert_to_samples(&time, params->hop, max64(1, core->window / 4), &core->hop,
                                   err) &&
           band_resolve(&params->band, dataset, &core->fmin, &core->fmax, err);
}

static Cost estimate_cost(const void *params, const OperandState *, const Dataset *dataset,
                          const Context *context) {
    StftParams core;
    return resolve_params(params, dataset, &core, &(Error){})
               ? stft_estimate_cost(&core, dataset, context)
               : (Cost){};
}

static bool run_operator(const void *params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    StftParams core;
    return resolve_params(params, dataset, &core, err) && stft_run(&core, dataset, context, err);
}

const Operator stft_operator = {
    .name = "stft",
    .summary = "short-time Fourier transform, or its spectrogram",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(Params),
    .input = {.axes = WORKING_AXES_TIME, .access = ACCESS_STREAM, .is_squared = true},
    .validate_params = validate_params,
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
