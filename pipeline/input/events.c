#include "pipeline/input/events.h"

#include <math.h>

#include "core/base/memory.h"
#include "io/csv/events/annotations.h"

json_t *events_select_rows(json_t *table, const char *input_path, const Settings *settings,
                           const Dataset *dataset) {
    json_t *rows = annotations_get_for_file(table, input_path);
    const json_t *table_start = json_object_get(json_array_get(rows, 0), "start_time");
    const json_t *input_start =
        json_object_get(json_object_get(dataset->source.header, "edf"), "start_time");
    if (settings->has_t0 || !json_is_number(table_start) || !json_is_number(input_start))
        return rows;
    // A double holds seconds since 1970 to within a microsecond.
    const double shift =
        round((json_number_value(table_start) - json_number_value(input_start)) * 1e6) / 1e6;
    json_t *shifted = json_deep_copy(rows);
    json_decref(rows);
    for (size_t i = 0; i < json_array_size(shifted); i++) {
        json_t *time = json_object_get(json_array_get(shifted, i), "time");
        json_real_set(time, unit_round(json_number_value(time) + shift));
    }
    return shifted;
}

bool events_load_table(const Operands *operands, const OperandContext *context,
                       const Dataset *input, Error *err) {
    OperandState *state = context->state;
    const char *table_path = context->second_operand_path;
    const Origin origin = operands_get_origin(operands);
    json_decref(state->events);
    state->events = origin == ORIGIN_SELF ? json_incref(input->source.events) : nullptr;
    if (origin == ORIGIN_SELF)
        return state->events ||
               fail(err, "it has no events of its own; give a table with --at FILE");
    state->count = 1;
    if (!state->cached)
        state->cached = memory_alloc_zeroed(1, sizeof(CachedOperand), err);
    if (!state->cached)
        return false;
    Dataset *table = &state->cached->dataset;
    if (origin == ORIGIN_DIRECTORY || !table->labels) {
        dataset_free(table);
        table->source.events =
            dataset_adopt_json(table, annotations_load(table_path, &context->settings->read, err));
    }
    if (!table->source.events)
        return false;
    state->events =
        events_select_rows(table->source.events, context->input.path, context->settings, input);
    const json_t *first = json_array_get(state->events, 0);
    if (first && !json_object_get(first, "time"))
        return fail(err, "%s has no column of times: begin, time or onset", table_path);
    return first || fail(err, "%s has no events for it", table_path);
}
