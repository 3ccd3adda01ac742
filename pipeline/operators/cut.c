#include <stdio.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/ops/cut/cut.h"
#include "core/ops/cut/segments.h"
#include "pipeline/options/interval.h"
#include "pipeline/options/measure.h"
#include "pipeline/options/operator.h"

typedef struct {
    AxisSelectorList where;
    SegmentParams segments;
    Operands event_table;
} Params;

static bool parse_where(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    AxisSelectorList *list = field;
    const char *equals_sign = strchr(text, '=');
    if (!equals_sign || equals_sign == text || !equals_sign[1])
        return fail_expected("an axis and a place, such as time=1s:2s, z=12 or channel=Cz", text,
                             err);
    if (list->count == MAX_SELECTOR_COUNT)
        return fail_usage(err, "it is given more than %d times", MAX_SELECTOR_COUNT);
    AxisSelector *selector = &list->selectors[list->count++];
    snprintf(selector->axis.text, sizeof selector->axis.text, "%.*s", (int)(equals_sign - text),
             text);
    selector->is_numeric = scan_interval(equals_sign + 1, &selector->interval);
    return true;
}

static bool parse_overlap(const Option *option, const char *text, void *field, Error *err) {
    Measure *overlap = field;
    const char *cursor = text;
    if (!scan_real(&cursor, &overlap->value) || strcmp(cursor, "%") != 0)
        return parse_non_negative_distance(option, text, field, err);
    unit_set(overlap->unit, "%");
    return (overlap->value >= 0 && overlap->value < 100) ||
           fail_expected("a share from 0% to below 100%", text, err);
}

#define FIELD(name) .offset = offsetof(Params, name)

static const Option options[] = {
    {"where", "AXIS=PLACE", parse_where, FIELD(where),
     "Keep a range A:B, one position, or a list of labels or of channels' numbers, with commas. "
     "One position takes the "
     "axis away. Repeat it for other axes."},
    {"every", "L", parse_distance, FIELD(segments.every),
     "Cut time into segments of this length, such as 2s."},
    {"overlap", "O", parse_overlap, FIELD(segments.overlap),
     "By how much those overlap: a length, or a share such as 50%."},
    {"at", "TABLE", parse_events, FIELD(event_table),
     "Cut a segment at each row of a table from gsig, Raven or Audacity. 'events' takes the file's "
     "own events, and DIR/ the table with the input's name.",
     .keywords = (const char *const[]){"events", nullptr}, .accepts_file = true},
    {"label", "TEXT", parse_text, FIELD(segments.label), "Only the events with this label."},
    {"span", "A:B", parse_range, FIELD(segments.span),
     "The time around each event, such as --span=-0.2s:1s. Default: from its begin to its end."},
    {0},
};

static const char *const description[] = {
    "Takes a part of a signal, an image or coefficients, by the names of its axes, which gsig info "
    "shows. The part keeps its coordinates. Of a large file, only that part is read.",
    "A:B includes A and not B, and either may be left out. A number with a unit is a coordinate. A "
    "bare number counts elements from 0, or from the end if it is negative. Channels and segments "
    "count from 1, a bare frequency is a frequency, and a bare lag is in samples.",
    "--every and --at give a new first axis, segment, and time then counts from each event. "
    "Segments that pass an end are left out, with a note. With {segment} or {label} in -o, each "
    "segment goes through the later commands alone, at its own length, to a file of its own. One "
    "input makes 100,000 such files at most.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Keep two seconds", "gsig cut input.wav --where time=9s:11s -o part.wav"},
    {"Follow one frequency of a scalogram",
     "gsig cwt input.wav --values magnitude then cut --where freq=30 -o 30hz.csv"},
    {"Write a file for each five seconds", "gsig cut input.wav --every 5s -o 'part-{segment}.wav'"},
    {0},
};

static bool produces_segments(const void *untyped_params) {
    const Params *params = untyped_params;
    return params->event_table.count || params->segments.every.value > 0;
}

static bool validate_params(const void *untyped_params, const Settings *settings, Error *err) {
    (void)settings;
    const Params *params = untyped_params;
    const SegmentParams *segments = &params->segments;
    if (params->event_table.count && segments->every.value > 0)
        return fail_usage(err, "--at and --every both choose the segments; give one of them");
    if (!params->event_table.count && (segments->label || segments->span.text))
        return fail_usage(err, "--%s is for events; add --at TABLE or --at events",
                          segments->label ? "label" : "span");
    if (segments->overlap.value > 0 && segments->every.value == 0)
        return fail_usage(err, "--overlap is for regular segments; add --every");
    return params->where.count || produces_segments(params) ||
           fail_usage(err, "cut needs --where, --every or --at, such as --where time=1s:2s");
}

static bool apply_selectors(const Params *params, Dataset *dataset, Error *err) {
    dataset_drop_unrelated_arrays(dataset);
    return array_resolve_length(dataset_get_main(dataset), err) &&
           cut_dataset(&params->where, dataset, err);
}

static bool find_segments(const void *untyped_params, const OperandState *operands,
                          Dataset *dataset, const Context *context, Segments *segments,
                          Error *err) {
    const Params *params = untyped_params;
    SegmentParams segment_params = params->segments;
    segment_params.events = operands->events;
    return apply_selectors(params, dataset, err) &&
           segments_find(segments, &segment_params, dataset, context, err);
}

static bool run_operator(const void *params, const OperandState *operands, Dataset *dataset,
                         const Context *context, Error *err) {
    if (!produces_segments(params))
        return apply_selectors(params, dataset, err);
    Segments segments = {};
    const bool ok = find_segments(params, operands, dataset, context, &segments, err) &&
                    segments_stack(&segments, dataset, err);
    memory_free(segments.items);
    return ok;
}

const Operator cut_operator = {
    .name = "cut",
    .summary = "a part by coordinate or label, or segments at events",
    .operands =
        &(const OperandRule){.use = OPERAND_EVENTS, .offset = offsetof(Params, event_table)},
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(Params),
    .input = {.axes = WORKING_AXES_NAMED,
              .missing_values = MISSING_VALUES_PROPAGATED,
              .access = ACCESS_STREAM},
    .result = {.form = RESULT_SUBSET, .inverse = INVERSE_PRESERVED},
    .validate_params = validate_params,
    .run = run_operator,
    .split = &(const SplitHooks){produces_segments, find_segments, segments_extract},
};
