// Pairs the axes of two arrays by name, and unnamed ones from the last, as NumPy does.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "pipeline/match/steps.h"

LayoutText format_layout(const Array *array) {
    LayoutText layout = {"("};
    char *end = layout.text + 1;
    for (int axis = 0; axis < array->shape.ndim; axis++) {
        const Role role = array->axes.items[axis].role;
        end += sprintf(end, "%s%s%s%" PRId64, axis ? ", " : "", role ? role_names[role] : "",
                       role ? " " : "", array->shape.size[axis]);
    }
    memcpy(end, ")", sizeof ")");
    return layout;
}

static bool have_same_name(const Axis *a, const Axis *b) {
    if (a->role && b->role)
        return a->role == b->role;
    const char *a_name = axis_get_dimension_name(a);
    const char *b_name = axis_get_dimension_name(b);
    return a_name && b_name && strcmp(a_name, b_name) == 0;
}

// Returns the array's only axis with the name of `axis`; -1 if there are none or several.
static int find_axis(const Array *array, const Axis *axis) {
    int found = -1;
    for (int index = 0; index < array->shape.ndim; index++) {
        if (!have_same_name(&array->axes.items[index], axis))
            continue;
        if (found >= 0)
            return -1;
        found = index;
    }
    return found;
}

// Returns the axis of `to` that shares a name with axis `index` of `from`, and with no other; or
// -1.
static int find_counterpart(const Array *from, int index, const Array *to) {
    const int found = find_axis(to, &from->axes.items[index]);
    return found >= 0 && find_axis(from, &to->axes.items[found]) == index ? found : -1;
}

// Lists the axes of match->other, with those that both arrays name in the order of the reference.
static void order_axes(const Match *match, int order[MAX_DIMS]) {
    int reference_axis = 0;
    for (int axis = 0; axis < match->other.shape.ndim; axis++) {
        if (find_counterpart(&match->other, axis, &match->reference) < 0)
            continue;
        order[axis] = -1;
        while (order[axis] < 0)
            order[axis] = find_counterpart(&match->reference, reference_axis++, &match->other);
    }
}

typedef enum { PAIR_BOTH, PAIR_REFERENCE_ONLY, PAIR_OTHER_ONLY, PAIR_CONFLICT } Pairing;

// Chooses which of the two axes form the result's next axis, which is `reverse_index` from its
// last.
static Pairing choose_pairing(const MatchContext *context, int reference_axis, int other_axis,
                              int reverse_index) {
    const MatchRule *rule = context->rule;
    const Match *match = context->match;
    if (other_axis < 0)
        return PAIR_REFERENCE_ONLY;
    if (reference_axis < 0)
        return PAIR_OTHER_ONLY;
    const Axis *reference = &match->reference.axes.items[reference_axis];
    const Axis *other = &match->other.axes.items[other_axis];
    const bool is_sliding = rule->mode == MATCH_LAGS || rule->mode == MATCH_KERNEL;
    if (have_same_name(reference, other) || (is_sliding && reverse_index < rule->dims) ||
        rule->pairs_batch_by_index)
        return PAIR_BOTH;
    if (find_counterpart(&match->other, other_axis, &match->reference) >= 0)
        return PAIR_REFERENCE_ONLY;
    if (find_counterpart(&match->reference, reference_axis, &match->other) >= 0)
        return PAIR_OTHER_ONLY;
    if (reference->role == ROLE_CHANNEL && other->role == ROLE_SEGMENT)
        return PAIR_REFERENCE_ONLY;
    if (reference->role == ROLE_SEGMENT && other->role == ROLE_CHANNEL)
        return PAIR_OTHER_ONLY;
    return is_sliding || !reference->role || !other->role ? PAIR_BOTH : PAIR_CONFLICT;
}

bool match_axis_names(const MatchContext *context, Error *err) {
    const MatchRule *rule = context->rule;
    Match *match = context->match;
    // A single number broadcasts against any array.
    if (rule->mode == MATCH_ELEMENTS && array_get_element_count(&match->other) == 1)
        match->other.shape.ndim = 0;
    int order[MAX_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7};
    if (rule->mode != MATCH_KERNEL)
        order_axes(match, order);

    AxisMatch axes[MAX_DIMS];
    int count = 0;
    int reference_count = match->reference.shape.ndim;
    int other_count = match->other.shape.ndim;
    while (reference_count > 0 || other_count > 0) {
        const int reference_axis = reference_count - 1;
        const int other_axis = other_count > 0 ? order[other_count - 1] : -1;
        const Pairing pairing = choose_pairing(context, reference_axis, other_axis, count);
        if (pairing == PAIR_CONFLICT || count == MAX_DIMS ||
            (rule->mode == MATCH_STACK && pairing != PAIR_BOTH))
            return fail(err, "%s is %s and %s is %s; name their axes alike with --axes",
                        rule->reference_name,
                        format_layout(dataset_get_main(context->reference)).text, rule->other_name,
                        format_layout(dataset_get_main(context->other)).text);
        axes[count++] =
            (AxisMatch){.reference_axis = pairing == PAIR_OTHER_ONLY ? -1 : reference_axis,
                        .other_axis = pairing == PAIR_REFERENCE_ONLY ? -1 : other_axis};
        reference_count -= pairing != PAIR_OTHER_ONLY;
        other_count -= pairing != PAIR_REFERENCE_ONLY;
    }
    while (count > 0)
        match->axes[match->ndim++] = axes[--count];
    return true;
}
