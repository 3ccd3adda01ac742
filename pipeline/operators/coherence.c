#include "core/ops/coherence/coherence.h"

#include "pipeline/options/band.h"
#include "pipeline/options/operator.h"

enum { MAX_SURROGATE_COUNT = 10000 };

typedef struct {
    CoherenceParams core;
    Operands second_operand;
    Band band;
} Params;

#define FIELD(name) .offset = offsetof(Params, name)

static const Option options[] = {
    {"with", "FILE", parse_second_operand, FIELD(second_operand),
     .help = SECOND_OPERAND_HELP " Default: the second of the input's two channels.",
     .keywords = second_operand_keywords, .accepts_file = true},
    WITH_CHANNEL_OPTION(FIELD(second_operand)),
    BOTH_OPTION(FIELD(second_operand.runs_earlier_stages)),
    {"common", nullptr, parse_switch, FIELD(second_operand.crops_to_overlap),
     .help = "Cut both to the time that they share, with no note."},
    {"voices", "N", parse_count, FIELD(core.voices), "Rows per octave. Default: 12.",
     .max_value = MAX_COHERENCE_VOICES},
    {"fmin", "HZ", parse_frequency, FIELD(band.fmin),
     "The lowest frequency. Default: the lowest whose wavelet fits."},
    {"fmax", "HZ", parse_frequency, FIELD(band.fmax),
     "The first row's frequency. Default: 0.37 of the rate."},
    {"step", "K", parse_count, FIELD(core.step), "Keep every Kth column. Default: 1."},
    {"significance", "P", parse_probability, FIELD(core.significance),
     "Add the level that two unrelated red noises stay below with this probability, and draw its "
     "contour."},
    {"surrogates", "N", parse_count, FIELD(core.surrogates),
     "Pairs of noise to try for that, of 2^30 samples in all at most. Default: 300.",
     .max_value = MAX_SURROGATE_COUNT},
    {"seed", "N", parse_non_negative_integer, FIELD(core.seed), "Of that noise. Default: 0."},
    {0},
};

static const char *const description[] = {
    "Shows when, and at which frequencies, two signals move together: from 0 for not at all, to 1. "
    "It is the squared wavelet coherence of Grinsted, Moore and Jevrejeva, over the time that the "
    "two share. The phase is positive where the input leads B.",
    "A PNG output has the cone, and arrows where the coherence is above 0.5: right is in phase, "
    "left is opposed, and up is the input leading by a quarter of a cycle. An npz holds coherence "
    "and phase (..., freq, time), freq, coi and significance.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Compare two channels", "gsig coherence stereo.wav --significance 0.95 -o coherence.png"},
    {"Compare two files", "gsig coherence input.wav stereo.wav --with-channel 1 -o coherence.npz"},
    {0},
};

static bool validate_params(const void *untyped_params, const Settings *settings, Error *err) {
    (void)settings;
    return band_check(&((const Params *)untyped_params)->band, true, err);
}

static bool resolve_params(const Params *params, const OperandState *operands,
                           const Dataset *dataset, CoherenceParams *core, Error *err) {
    *core = params->core;
    core->other = &operands->loaded->array;
    return band_resolve(&params->band, dataset, &core->fmin, &core->fmax, err);
}

static Cost estimate_cost(const void *params, const OperandState *operands, const Dataset *dataset,
                          const Context *context) {
    CoherenceParams core;
    return resolve_params(params, operands, dataset, &core, &(Error){})
               ? coherence_estimate_cost(&core, dataset, context)
               : (Cost){};
}

static bool run_operator(const void *params, const OperandState *operands, Dataset *dataset,
                         const Context *context, Error *err) {
    CoherenceParams core;
    return resolve_params(params, operands, dataset, &core, err) &&
           coherence_run(&core, dataset, context, err);
}

const Operator coherence_operator = {
    .name = "coherence",
    .summary = "wavelet coherence and phase of two signals",
    .operands = &(const OperandRule){OPERAND_SECOND_INPUT, &options[0],
                                     offsetof(Params, second_operand), 1, .shares_time = true},
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(Params),
    .defaults = &(const Params){.core = {.voices = 12, .step = 1, .surrogates = 300}},
    .input = {.axes = WORKING_AXES_TIME, .is_squared = true},
    .validate_params = validate_params,
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
