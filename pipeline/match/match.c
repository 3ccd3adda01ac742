#include "pipeline/match/match.h"

#include "core/base/memory.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "pipeline/match/steps.h"

static bool match_axis(const MatchContext *context, AxisMatch *axis, Error *err) {
    const MatchRule *rule = context->rule;
    if (axis->reference_axis < 0 || axis->other_axis < 0 ||
        rule->skipped_axes[axis->reference_axis])
        return true;
    if (rule->mode != MATCH_KERNEL && !match_channel_names(context, axis, err))
        return false;
    if (!axis->indices && !match_coordinates(context, axis, err))
        return false;
    // The bands of a reversed signal are not the reversed bands.
    if (axis->is_reversed && dataset_has_subbands(context->other))
        return fail(err, "the dwt bands of %s and %s run in opposite directions along axis %d",
                    rule->reference_name, rule->other_name, axis->reference_axis);
    return true;
}

bool dataset_match(const MatchRule *rule, const Dataset *reference, const Dataset *other,
                   Match *match, Error *err) {
    *match = (Match){.reference = array_get_layout(dataset_get_main(reference)),
                     .other = array_get_layout(dataset_get_main(other))};
    const MatchContext context = {rule, reference, other, match};
    if (rule->is_same_source)
        return match_axis_names(&context, err);
    if (rule->mode != MATCH_KERNEL && !match_orientation(&context, err))
        return false;
    if (rule->mode != MATCH_KERNEL && !match_projection(&context, err))
        return false;
    if (!match_axis_names(&context, err))
        return false;
    for (int axis = 0; axis < match->ndim; axis++)
        if (!match_axis(&context, &match->axes[axis], err))
            return false;
    return rule->mode == MATCH_KERNEL || match_values(&context, err);
}

void match_free(Match *match) {
    for (int axis = 0; axis < match->ndim; axis++)
        memory_free(match->axes[axis].indices);
    match->ndim = 0;
}
