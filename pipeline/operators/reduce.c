#include <string.h>

#include "core/ops/reduce/files.h"
#include "pipeline/operators/reduce/join.h"
#include "pipeline/options/measure.h"
#include "pipeline/options/operator.h"

static bool parse_step(const Option *option, const char *text, void *field, Error *err) {
    static const char *const names[] = {"mean", "sum", "min",    "max", "median",
                                        "std",  "rms", "argmax", "itc"};
    static const Statistic statistics[] = {STATISTIC_MEAN, STATISTIC_SUM,    STATISTIC_MIN,
                                           STATISTIC_MAX,  STATISTIC_MEDIAN, STATISTIC_STD,
                                           STATISTIC_RMS,  STATISTIC_ARGMAX, STATISTIC_ITC};
    ReduceParams *params = field;
    if (!*text || *text == ',' || text[strlen(text) - 1] == ',' || strstr(text, ",,") ||
        strncmp(text, "--", 2) == 0 || strcmp(text, "then") == 0)
        return fail_expected("axes, such as time, y,x or all", text, err);
    if (params->count == MAX_REDUCTION_COUNT)
        return fail_usage(err, "one reduce takes %d statistics at most", MAX_REDUCTION_COUNT);
    for (int i = 0; i < COUNT_OF(names); i++)
        if (strcmp(names[i], option->name) == 0)
            params->steps[params->count++] = (ReduceStep){statistics[i], text};
    return true;
}

static const Option options[] = {
    {"mean", "AXES", parse_step, .help = "The mean."},
    {"sum", "AXES", parse_step, .help = "The sum."},
    {"min", "AXES", parse_step, .help = "The least value."},
    {"max", "AXES", parse_step, .help = "The greatest value."},
    {"median", "AXES", parse_step, .help = "The median."},
    {"std", "AXES", parse_step, .help = "The standard deviation, which divides by n."},
    {"rms", "AXES", parse_step, .help = "The root mean square."},
    {"argmax", "AXIS", parse_step, .help = "The coordinate of the greatest value."},
    {"itc", "AXES", parse_step,
     .help = "Inter-trial coherence: how alike the phases are, from 0 to 1."},
    {"every", "L", parse_distance, offsetof(ReduceParams, every),
     .help = "Reduce bins of this length, such as 10ms, and keep the axis."},
    {0},
};

static const char *const description[] = {
    "Takes a statistic over some axes, which the result then lacks. AXES is a name such as time, a "
    "list such as y,x, a number as NumPy counts axes, or all. Several statistics apply in the "
    "order given. Sums are in double precision, and missing values are left out. Complex values "
    "count by their magnitude, except in --mean, --sum, --std and --itc.",
    "The axis file is that of a batch's inputs, which then give one result together. An input that "
    "fails is left out and counted. Only the median holds them all in memory.",
    "A lone number is printed as a table with one row, and the results of a batch are joined in "
    "one. After dwt, the table has a row for each band.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Measure a signal's level", "gsig reduce input.wav --rms time"},
    {"Plot the mean power at each frequency",
     "gsig cwt input.wav --values power then reduce --mean time -o spectrum.png"},
    {"Follow the level through time",
     "gsig reduce input.wav --rms time --every 100ms -o level.csv"},
    {"List the strength of each band", "gsig dwt input.wav then reduce --rms time"},
    {0},
};

static bool validate_params(const void *untyped_params, const Settings *settings, Error *err) {
    const ReduceParams *params = untyped_params;
    const int file_step_index = reduce_find_file_step(params);
    if (file_step_index >= 0 && settings->shard.count)
        return fail_usage(err, "shards cannot reduce over file together; have them write to -o "
                               "DIR/ without it, and then run 'gsig reduce DIR/ --mean file'");
    if (file_step_index >= 0 && params->every.value > 0)
        return fail_usage(err, "--every makes no bins of files; give it to a reduce of its own");
    if (file_step_index >= 0 && params->steps[file_step_index].statistic == STATISTIC_ARGMAX &&
        strchr(params->steps[file_step_index].axes, ','))
        return fail_usage(err, "--argmax takes one axis");
    return params->count > 0 ||
           fail_usage(err, "reduce needs a statistic and its axes, such as --mean time");
}

static bool run_operator(const void *params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    return reduce_run(params, dataset, context, err);
}

const Operator reduce_operator = {
    .name = "reduce",
    .summary = "the mean, maximum or another statistic over axes, bins or files",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(ReduceParams),
    .input = {.axes = WORKING_AXES_NAMED,
              .missing_values = MISSING_VALUES_PROPAGATED,
              .is_squared = true},
    .result = {.form = RESULT_STATISTICS},
    .validate_params = validate_params,
    .run = run_operator,
    .join = &reduce_join_hooks,
};
