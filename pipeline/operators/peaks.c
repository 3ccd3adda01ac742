#include "core/ops/detect/detect.h"
#include "pipeline/options/level.h"
#include "pipeline/options/measure.h"
#include "pipeline/options/operator.h"

static bool parse_prominence(const Option *option, const char *text, void *field, Error *err) {
    PeaksParams *params = field;
    params->has_prominence = true;
    return parse_non_negative(option, text, &params->prominence, err);
}

#define FIELD(name) .offset = offsetof(PeaksParams, name)

static const Option options[] = {
    {"above", "T", parse_level, FIELD(above),
     "Only peaks larger than this: a value, or a level such as -40dB, 4sigma or 99%."},
    {"min-distance", "D", parse_distance, FIELD(min_distance),
     "Drop a peak that is nearer than D samples, along every axis, to a stronger one that is kept. "
     "D may have a unit, such as 0.2s or 5um."},
    {"top", "N", parse_count, FIELD(top), "Only the N strongest of each channel, strongest first."},
    {"minima", nullptr, parse_switch, FIELD(finds_minima),
     "Find troughs instead. --above T then keeps those below -T, 4sigma those that far below the "
     "median, and 99% the lowest 1%."},
    {"prominence", "P", parse_prominence, 0,
     .help = "Of a signal, only the peaks that rise at least P above their surroundings, as in "
             "SciPy. It adds the columns prominence and width, in samples."},
    {"subpixel", nullptr, parse_switch, FIELD(is_subpixel),
     "Place each peak between samples, by a fit to three points along each axis."},
    {0},
};

static const char *const description[] = {
    "Lists the elements that are larger than all their 2, 8 or 26 neighbours, in raster order. A "
    "plateau counts once, at its middle, and the border has no peaks. Complex values count by "
    "their magnitude, and colour by its luma.",
    "The columns are index,time,value for a signal, y,x,value for an image and z,y,x,value for a "
    "volume. After cwt, time and freq follow; after xcorr, the lags. Several channels add a first "
    "column, channel.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Find beats at least 200 samples apart",
     "gsig peaks input.wav --above 0.5 --min-distance 200"},
    {"Locate the ten brightest spots",
     "gsig conv photo.png gauss:2 then peaks --top 10 --subpixel -o spots.csv"},
    {"Find when, and at what frequency, a signal is strongest",
     "gsig cwt input.wav then peaks --top 1"},
    {0},
};

static Cost estimate_cost(const void *params, const OperandState *, const Dataset *dataset,
                          const Context *context) {
    return peaks_estimate_cost(params, dataset, context);
}

static bool run_operator(const void *params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    return peaks_run(params, dataset, context, err);
}

const Operator peaks_operator = {
    .name = "peaks",
    .summary = "local maxima, as a table",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(PeaksParams),
    .input = {.axes = WORKING_AXES_LAST_DIMS,
              .missing_values = MISSING_VALUES_SKIPPED,
              .color = COLOR_AS_LUMA},
    .result = {.form = RESULT_DETECTIONS, .is_table = is_always_table},
    .cost_class = COST_MEMORY_BOUND,
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
