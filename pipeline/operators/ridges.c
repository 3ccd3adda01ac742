#include "core/ops/ridges/ridges.h"

#include "pipeline/options/operator.h"

enum { MAX_RIDGE_COUNT = 32 };

static const Option options[] = {
    {"count", "K", parse_small_count, offsetof(RidgesParams, count),
     .help = "How many ridges, the strongest first. Default: 1.", .max_value = MAX_RIDGE_COUNT},
    {"penalty", "P", parse_non_negative, offsetof(RidgesParams, penalty),
     .help = "What a jump costs, times the square of the rows that it crosses. More gives a "
             "smoother ridge. Default: 2."},
    {0},
};

static const char *const description[] = {
    "Follows a tone through a cwt or an stft, and gives its frequency at each time. A ridge is the "
    "path with the greatest sum of log power, less the penalty for its jumps. Each later ridge is "
    "sought with the rows around the earlier ones left out.",
    "The result is a table ridge,time,freq,value, whose frequencies lie between the rows. A PNG "
    "output draws the ridges over the scalogram or the spectrogram.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Track a tone's frequency", "gsig cwt input.wav --step 10 then ridges -o pitch.csv"},
    {"Draw two ridges", "gsig cwt input.wav then ridges --count 2 -o ridges.png"},
    {0},
};

static bool run_operator(const void *params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    return ridges_run(params, dataset, context, err);
}

const Operator ridges_operator = {
    .name = "ridges",
    .summary = "the frequency of each tone over time, after cwt or stft",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(RidgesParams),
    .defaults = &(const RidgesParams){.count = 1, .penalty = 2},
    .input = {.missing_values = MISSING_VALUES_SKIPPED},
    .result = {.is_table = is_always_table},
    .run = run_operator,
};
