#include "core/base/numbers.h"
#include "core/data/source/source_unit.h"
#include "core/ops/detect/detect.h"
#include "pipeline/options/level.h"
#include "pipeline/options/measure.h"
#include "pipeline/options/operator.h"

static bool parse_connectivity(const Option *option, const char *text, void *field, Error *err) {
    static const int64_t valid_values[] = {1, 2, 3, 4, 6, 8, 18, 26};
    const bool is_count = parse_count(option, text, field, err);
    for (int i = 0; is_count && i < COUNT_OF(valid_values); i++)
        if (*(int64_t *)field == valid_values[i])
            return true;
    return fail_expected("4 or 8 for an image, or 6, 18 or 26 for a volume", text, err);
}

// The unit is followed by its exponent, as in 4um2, unless that is 1.
static bool parse_area(const Option *option, const char *text, void *field, Error *err) {
    RegionsParams *params = field;
    const char *cursor = text;
    params->area_dims = 1;
    if (scan_measure(&cursor, &params->min_area) && measure_is_extent(params->min_area) &&
        params->min_area.value > 0 && (*cursor == '2' || *cursor == '3') && !cursor[1]) {
        params->area_dims = *cursor - '0';
        return true;
    }
    return parse_distance(option, text, &params->min_area, err) ||
           fail_expected("a whole number from 1, or a size such as 4um2 or 50ms", text, err);
}

#define FIELD(name) .offset = offsetof(RegionsParams, name)

static const Option options[] = {
    {"above", "T|otsu", parse_level_or_otsu, FIELD(above),
     "Regions are made of the elements larger than this: a value, or a level such as -40dB, 4sigma "
     "or 99%. otsu chooses it from each channel's histogram. Default: the elements that are not "
     "zero, or the labels of a label image.",
     .keywords = (const char *const[]){"otsu", nullptr}},
    {"connectivity", "N", parse_connectivity, FIELD(connectivity),
     "How many neighbours an element has: 4 or 8 in an image, 6, 18 or 26 in a volume. SciPy's 1, "
     "2 and 3 work too. Default: the most."},
    {"min-area", "N", parse_area, 0,
     .help = "Drop regions of fewer elements, or below a size such as 4um2 or 50ms."},
    {0},
};

static const char *const description[] = {
    "Labels connected regions from 1, in raster order, and measures them. Complex values count by "
    "their magnitude, and colour by its luma.",
    "Without --above, an integer image with several non-zero values is a label image: each value "
    "is one region, and keeps its number.",
    "For an image the columns are label, area, the centroid y,x, the centroid weighted by the "
    "values, sum, max, and the box top,left,bottom,right, which is inclusive. A volume adds z, "
    "weighted_z, front and back. A signal has index, weighted_index, first, last and time. Several "
    "channels add a first column, channel.",
    "An npz also holds labels: each element's label, or 0. An npy, a PNG or a TIFF holds labels "
    "alone.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Measure the bright objects", "gsig regions photo.png --above otsu --min-area 20"},
    {"Save the labels", "gsig regions photo.png --above 150 --connectivity 4 -o labels.npy"},
    {"Find the bursts in a scalogram", "gsig cwt input.wav then regions --above 0.5"},
    {0},
};

static bool holds_labels(const void *params) {
    return ((const RegionsParams *)params)->above.kind == LEVEL_NONE;
}

static Cost estimate_cost(const void *params, const OperandState *, const Dataset *dataset,
                          const Context *context) {
    return regions_estimate_cost(params, dataset, context);
}

static bool run_operator(const void *params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    dataset_invalidate_source_unit(dataset); // The result holds labels.
    return regions_run(params, dataset, context, err);
}

const Operator regions_operator = {
    .name = "regions",
    .summary = "connected regions, with their areas, centres and boxes",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(RegionsParams),
    .input = {.axes = WORKING_AXES_LAST_DIMS,
              .missing_values = MISSING_VALUES_SKIPPED,
              .color = COLOR_AS_LUMA,
              .holds_labels = holds_labels},
    .result = {.form = RESULT_DETECTIONS, .is_table = is_always_table},
    .cost_class = COST_MEMORY_BOUND,
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
