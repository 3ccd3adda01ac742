#include "pipeline/operators/reduce/join.h"

#include "core/data/axes/value_units.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/ops/reduce/files.h"
#include "pipeline/match/match.h"

static bool convert_in_place(const MatchRule *rule, const Match *match, const char *unit,
                             Array *array, Error *err) {
    const char *array_unit = array->axes.values.unit;
    if (unit[0] && array_unit[0] && value_unit_get_ratio(array_unit, unit) == 0)
        return fail(err, "its array '%s' is in %s, and that of the first input in %s", array->name,
                    array_unit, unit);
    Array converted = *array;
    Array storage = {};
    if (!match_convert_array(rule, match, unit, &converted, &storage, err)) {
        array_free(&storage);
        return false;
    }
    if (storage.data)
        array_free(array);
    *array = converted;
    return true;
}

// Reorders the arrays of `dataset` by name to match `first`, if both have the same array count.
static bool order_arrays(const Dataset *first, Dataset *dataset, Error *err) {
    if (dataset->count != first->count || dataset->count == 1)
        return true;
    for (int i = 0; i < first->count; i++) {
        Array *found = dataset_find(dataset, first->arrays[i].name);
        if (!found)
            return fail(err, "it lacks the first input's array '%s'; choose one with --array",
                        first->arrays[i].name);
        const Array temporary = dataset->arrays[i];
        dataset->arrays[i] = *found;
        *found = temporary;
    }
    dataset->main_index = first->main_index;
    return true;
}

// Converts `dataset` to the layout and units of the first input, unless it is the first.
static bool convert_to_first_layout(const FileReduction *reduction, const Settings *settings,
                                    Dataset *dataset, Error *err) {
    if (reduction->count == 0)
        return true;
    const Dataset *first = &reduction->first;
    MatchRule rule = {.mode = MATCH_STACK,
                      .reference_name = "the first input",
                      .other_name = "this input",
                      .allows_other_channels = settings->channels != nullptr,
                      .ignores_epoch = settings->has_t0,
                      .ignores_space_origin = settings->spacing.count > 0};
    Grouping grouping;
    if (!grouping_parse(reduction->step.axes, dataset_get_main(first), &grouping, err))
        return false;
    for (int axis = 0; axis < dataset_get_main(first)->shape.ndim; axis++)
        rule.skipped_axes[axis] = grouping.bin[axis] != 0;
    if (!order_arrays(first, dataset, err))
        return false;

    Match match;
    bool ok = dataset_match(&rule, first, dataset, &match, err);
    // The main array is converted last, because the other arrays are identified by having its
    // shape.
    for (int step = 1; ok && step <= dataset->count; step++) {
        const int i = (dataset->main_index + step) % dataset->count;
        if (i < first->count && file_reduction_applies_to(dataset, &dataset->arrays[i]))
            ok = convert_in_place(&rule, &match, first->arrays[i].axes.values.unit,
                                  &dataset->arrays[i], err);
    }
    match_free(&match);
    return ok;
}

static bool is_requested(const void *params) {
    return reduce_find_file_step(params) >= 0;
}

static const ReduceStep *get_step_over_files(const ReduceParams *params) {
    return &params->steps[reduce_find_file_step(params)];
}

static bool prepare_input(const void *params, Dataset *dataset, const Context *context,
                          Error *err) {
    const ReduceParams earlier_steps = reduce_get_steps_before_files(params);
    if (!reduce_run(&earlier_steps, dataset, context, err))
        return false;
    return file_reduction_prepare(get_step_over_files(params), dataset, context, err);
}

static bool match_input(const void *state, const Settings *settings, Dataset *dataset, Error *err) {
    if (!convert_to_first_layout(state, settings, dataset, err))
        return false;
    return file_reduction_validate(state, dataset, err);
}

static bool add_input(const void *params, void *state, Dataset *dataset, int64_t input_index,
                      Error *err) {
    FileReduction *reduction = state;
    reduction->step = *get_step_over_files(params);
    return file_reduction_add(reduction, dataset, input_index, err);
}

static bool combine_inputs(void *state, Dataset *result, Error *err) {
    return file_reduction_finish(state, result, err);
}

static bool finish_stage(const void *params, Dataset *result, const Context *context, Error *err) {
    const ReduceParams later_steps = reduce_get_steps_after_files(params);
    return reduce_run(&later_steps, result, context, err);
}

static void free_state(void *state) {
    file_reduction_free(state);
}

const JoinHooks reduce_join_hooks = {
    .is_requested = is_requested,
    .state_size = sizeof(FileReduction),
    .prepare = prepare_input,
    .match = match_input,
    .add = add_input,
    .combine = combine_inputs,
    .finish = finish_stage,
    .free_state = free_state,
};
