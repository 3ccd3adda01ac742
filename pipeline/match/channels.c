// Pairs labelled elements, such as channels or stations, by name.
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/axes/value_units.h"
#include "io/csv/syntax/value_units.h"
#include "pipeline/match/channel_units.h"
#include "pipeline/match/steps.h"

bool is_default_channel_name(const char *name) {
    if (!name || !name[0] || strcmp(name, "data") == 0 || strcmp(name, "value") == 0 ||
        strcmp(name, "gray") == 0)
        return true;
    return strncmp(name, "ch", 2) == 0 && name[2] && !name[2 + strspn(name + 2, "0123456789")];
}

static const char *get_label(const json_t *labels, size_t index) {
    const char *label = json_string_value(json_array_get(labels, index));
    return label ? label : "";
}

// Returns nullptr unless each element has a label that identifies it.
static const json_t *get_labels(const Array *array, int index) {
    const Axis *axis = &array->axes.items[index];
    if (axis->role == ROLE_SEGMENT || axis->role == ROLE_KERNEL || array->shape.size[index] < 2)
        return nullptr;
    return (int64_t)json_array_size(axis->labels) == array->shape.size[index] ? axis->labels
                                                                              : nullptr;
}

static bool are_default_names(const json_t *labels) {
    for (size_t i = 0; i < json_array_size(labels); i++)
        if (!is_default_channel_name(get_label(labels, i)))
            return false;
    return true;
}

typedef struct {
    char text[2 * MAX_NAME];
    char unit[MAX_UNIT]; // The label's unit suffix, as in "u (mV)".
} LabelKey;

// Ignores the case of ASCII letters, as montages write both Cz and CZ.
static LabelKey get_key(const json_t *labels, size_t index) {
    LabelKey key = {};
    const char *label = get_label(labels, index);
    Span name = {label, label + strlen(label)};
    const Span unit = strip_name_unit(&name);
    if (unit.end > unit.begin)
        snprintf(key.unit, sizeof key.unit, "%.*s", (int)(unit.end - unit.begin), unit.begin);
    for (size_t i = 0; name.begin + i < name.end && i + 1 < sizeof key.text; i++)
        key.text[i] = (char)tolower((unsigned char)name.begin[i]);
    return key;
}

enum { INDEX_ABSENT = -1, INDEX_REPEATED = -2 };

static void find_indices(const json_t *reference, const json_t *other, int64_t *indices) {
    json_t *table = json_object();
    for (size_t i = 0; i < json_array_size(other); i++) {
        const LabelKey key = get_key(other, i);
        const json_int_t index = json_object_get(table, key.text) ? INDEX_REPEATED : (json_int_t)i;
        json_object_set_new_nocheck(table, key.text, json_integer(index));
    }
    for (size_t i = 0; i < json_array_size(reference); i++) {
        const json_t *index = json_object_get(table, get_key(reference, i).text);
        indices[i] = index ? json_integer_value(index) : INDEX_ABSENT;
    }
    json_decref(table);
}

// Returns the unit that the file declares for channel `index`: in its name, in its header, or for
// all channels.
static LabelKey get_channel_unit(const Dataset *dataset, const json_t *labels, int64_t index) {
    LabelKey key = get_key(labels, index);
    const json_t *header = json_object_get(dataset->source.header, "csv");
    if (!header)
        header = json_object_get(dataset->source.header, "edf");
    const json_t *units = json_object_get(header, "units");
    const char *unit = json_string_value(json_object_get(units, get_label(labels, index)));
    if (!key.unit[0])
        unit_set(key.unit, unit ? unit : dataset_get_main(dataset)->axes.values.unit);
    return key;
}

// Stages do not update the units of single channels, so these are compared but never converted.
bool check_channel_units(const MatchContext *context, const json_t *reference, const json_t *other,
                         const int64_t *indices, Error *err) {
    const MatchRule *rule = context->rule;
    const Match *match = context->match;
    if (rule->mode == MATCH_LAGS ||
        (match->reference.axes.values.unit[0] && match->other.axes.values.unit[0]))
        return true;
    for (int64_t i = 0; i < (int64_t)json_array_size(reference); i++) {
        const LabelKey key = get_channel_unit(context->reference, reference, i);
        const LabelKey other_key =
            get_channel_unit(context->other, other, indices ? indices[i] : i);
        if (!key.unit[0] || !other_key.unit[0] || strcmp(key.text, other_key.text) != 0 ||
            value_unit_get_ratio(other_key.unit, key.unit) == 1)
            continue;
        return fail(err,
                    "channel '%.200s' is in %s in %s and in %s in %s; only a file whose channels "
                    "all have one unit is converted, so save that channel alone",
                    key.text, key.unit, rule->reference_name, other_key.unit, rule->other_name);
    }
    return true;
}

json_t *channel_units_describe(const Dataset *input) {
    const Axes *axes = &dataset_get_main(input)->axes;
    const int axis = axes_find(axes, ROLE_CHANNEL);
    const json_t *labels = axis >= 0 ? axes->items[axis].labels : axes->values.labels;
    json_t *units = json_object();
    for (int64_t i = 0; i < (int64_t)json_array_size(labels); i++) {
        const LabelKey key = get_channel_unit(input, labels, i);
        if (key.unit[0])
            json_object_set_new_nocheck(units, key.text, json_string_nocheck(key.unit));
    }
    return json_pack("{so sb}", "units", units, "is_uniform", axes->values.unit[0] != '\0');
}

bool channel_units_check(const json_t *first, const json_t *input, Error *err) {
    if (json_is_true(json_object_get(first, "is_uniform")) &&
        json_is_true(json_object_get(input, "is_uniform")))
        return true;
    const char *name = nullptr;
    json_t *unit = nullptr;
    json_object_foreach(json_object_get(input, "units"), name, unit) {
        const char *first_unit =
            json_string_value(json_object_get(json_object_get(first, "units"), name));
        if (first_unit && value_unit_get_ratio(json_string_value(unit), first_unit) != 1)
            return fail(err,
                        "its channel '%.200s' is in %s, and that of the first input in %s; only "
                        "files whose channels all have one unit are converted, so give each its "
                        "own table with -o DIR/",
                        name, json_string_value(unit), first_unit);
    }
    return true;
}

bool match_channel_names(const MatchContext *context, AxisMatch *axis, Error *err) {
    const MatchRule *rule = context->rule;
    const json_t *reference = get_labels(&context->match->reference, axis->reference_axis);
    const json_t *other = get_labels(&context->match->other, axis->other_axis);
    if (rule->pairs_channels_by_index || !reference || !other)
        return true;
    if (json_equal(reference, other))
        return check_channel_units(context, reference, other, nullptr, err);
    const int64_t count = (int64_t)json_array_size(reference);
    // The shapes differ, which the caller reports.
    if (rule->mode == MATCH_STACK && count != (int64_t)json_array_size(other))
        return true;
    int64_t *indices = memory_alloc(count, sizeof *indices, err);
    if (!indices)
        return false;
    find_indices(reference, other, indices);
    int64_t unmatched_index = -1;
    int64_t absent_count = 0;
    bool has_moved = false;
    for (int64_t i = count - 1; i >= 0; i--) {
        unmatched_index = indices[i] < 0 ? i : unmatched_index;
        absent_count += indices[i] == INDEX_ABSENT;
        has_moved |= indices[i] != INDEX_ABSENT && indices[i] != i;
    }
    if (unmatched_index < 0) {
        axis->indices = indices;
        axis->index_count = count;
        return check_channel_units(context, reference, other, indices, err);
    }
    const bool is_repeated = indices[unmatched_index] == INDEX_REPEATED;
    memory_free(indices);

    const bool is_stack = rule->mode == MATCH_STACK;
    if (!has_moved && (are_default_names(reference) || are_default_names(other)))
        return true;
    if (!has_moved && rule->allows_other_channels && (is_stack || absent_count == count))
        return true;
    return fail(err, "channel '%.200s' of %s is %s %s; choose the channels with --channel%s",
                get_label(reference, unmatched_index), rule->reference_name,
                is_repeated ? "repeated in" : "missing from", rule->other_name,
                is_stack ? "" : " and --with-channel");
}
