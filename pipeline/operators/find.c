#include "core/ops/detect/detect.h"
#include "pipeline/options/level.h"
#include "pipeline/options/operator.h"

static const Option options[] = {
    {"above", "T", parse_level, .offset = 0,
     "List the elements larger than this: a value, or a level such as -40dB, 4sigma or 99%. "
     "Default: those that are not zero."},
    {0},
};

static const char *const description[] = {
    "Lists elements in raster order. Complex values count by their magnitude, and colour by its "
    "luma.",
    "The columns are index,time,value for a signal, y,x,value for an image and z,y,x,value for a "
    "volume. After cwt, time and freq follow; after xcorr, the lags. Several channels add a first "
    "column, channel.",
    nullptr,
};

static const GsigExample examples[] = {
    {"List the saturated pixels", "gsig find photo.png --above 254"},
    {"Save the largest hundredth of the samples, for NumPy",
     "gsig threshold input.wav --keep 0.01 then find -o largest.npz"},
    {0},
};

static Cost estimate_cost(const void *params, const OperandState *, const Dataset *dataset,
                          const Context *context) {
    (void)params;
    return find_estimate_cost(dataset, context);
}

static bool run_operator(const void *params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    return find_run(*(const Level *)params, dataset, context, err);
}

const Operator find_operator = {
    .name = "find",
    .summary = "the elements that are not zero, or above a value, as a table",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(Level),
    .input = {.axes = WORKING_AXES_LAST_DIMS,
              .missing_values = MISSING_VALUES_SKIPPED,
              .color = COLOR_AS_LUMA},
    .result = {.form = RESULT_DETECTIONS, .is_table = is_always_table},
    .cost_class = COST_MEMORY_BOUND,
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
