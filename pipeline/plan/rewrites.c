#include "pipeline/plan/rewrites.h"

#include "core/base/numbers.h"
#include "pipeline/operators/descriptors.h"

// Each function returns whether its rewrite applies to the stage, and if so changes the plan.

static bool reduce_over_files(Plan *plan, StagePlan *self) {
    const JoinHooks *join = self->stage->op->join;
    if (!join || plan->destination.joining_stage >= 0 || !join->is_requested(self->stage->params) ||
        !pipeline_is_batch(&plan->pipeline))
        return false;
    plan->destination.joining_stage = self->index;
    return true;
}

static bool write_segments_to_files(Plan *plan, StagePlan *self) {
    const SplitHooks *split = self->stage->op->split;
    if (!split || plan->destination.splitting_stage >= 0 ||
        !split->is_requested(self->stage->params) ||
        !output_names_segments(plan->pipeline.settings.output))
        return false;
    plan->destination.splitting_stage = self->index;
    return true;
}

static bool specialize_for_use(StagePlan *self, ResultUsage use) {
    if (self->use != use)
        return false;
    self->context.usage = use;
    return true;
}

static bool specialize_for_figure(Plan *, StagePlan *self) {
    return specialize_for_use(self, USE_FIGURE);
}

static bool specialize_for_text(Plan *, StagePlan *self) {
    return specialize_for_use(self, USE_TEXT);
}

static bool omit_residual(Plan *, StagePlan *self) {
    return specialize_for_use(self, USE_ARRAY) || specialize_for_use(self, USE_TEXT);
}

// The bands are computed, thresholded and summed one level at a time.
static bool defer_bands(Plan *plan, StagePlan *self) {
    for (int i = self->index + 1; i < plan->pipeline.stage_count; i++) {
        const Stage *later = plan->stages[i].stage;
        if (later->settings.column)
            break;
        if (later->op == &threshold_operator)
            continue;
        self->context.is_inverted = later->op == &idwt_operator;
        break;
    }
    return self->context.is_inverted;
}

// The result can remain on its device if it is returned in memory, or if a later stage reduces it.
static bool consume_on_device(Plan *plan, StagePlan *self) {
    self->context.is_consumed = plan->destination.is_memory;
    for (int i = self->index + 1; i < plan->pipeline.stage_count; i++) {
        const ResultForm form = plan->stages[i].stage->op->result.form;
        self->context.is_consumed |= form == RESULT_DETECTIONS || form == RESULT_STATISTICS;
    }
    return self->context.is_consumed;
}

// A cwt of short trials accumulates their sum as it computes them.
static bool sum_over_trials(Plan *plan, StagePlan *self) {
    for (int i = 0; i < self->index; i++)
        self->context.uses_partial_sums |= plan->stages[i].stage->op == &cwt_operator;
    return self->context.uses_partial_sums;
}

enum { MAX_REWRITE_OPERATORS = 2 };

static const struct {
    const char *name;
    RewritePhase phase;
    bool (*apply)(Plan *plan, StagePlan *self);
    // The operators that the rewrite applies to; empty for all.
    const Operator *operators[MAX_REWRITE_OPERATORS];
} rewrites[] = {
    {"reduction over files", REWRITE_ROUTING, reduce_over_files, {}},
    {"segments to files", REWRITE_ROUTING, write_segments_to_files, {}},
    {"figure pixels", REWRITE_FUSION, specialize_for_figure, {&cwt_operator, &stft_operator}},
    {"figure background",
     REWRITE_FUSION,
     specialize_for_figure,
     {&ridges_operator, &xcorr_operator}},
    {"no residual", REWRITE_FUSION, omit_residual, {&cwt_operator}},
    {"no label image", REWRITE_FUSION, specialize_for_text, {&regions_operator}},
    {"deferred bands", REWRITE_FUSION, defer_bands, {&dwt_operator}},
    {"consumed on device", REWRITE_FUSION, consume_on_device, {}},
    {"sums over trials", REWRITE_FUSION, sum_over_trials, {&reduce_operator}},
};

static bool is_tried_on(int rewrite_index, const Operator *op) {
    const Operator *const *candidates = rewrites[rewrite_index].operators;
    for (int i = 0; i < MAX_REWRITE_OPERATORS; i++)
        if (candidates[i] == op)
            return true;
    return !candidates[0];
}

void rewrites_apply(Plan *plan, RewritePhase phase) {
    for (StagePlan *stage = plan->stages; stage < plan->stages + plan->pipeline.stage_count;
         stage++) {
        for (int i = 0; i < COUNT_OF(rewrites); i++) {
            if (rewrites[i].phase != phase || !is_tried_on(i, stage->stage->op))
                continue;
            if (rewrites[i].apply(plan, stage))
                stage->rewrites |= 1U << i;
        }
    }
}

const char *rewrite_get_name(int index) {
    return index < COUNT_OF(rewrites) ? rewrites[index].name : nullptr;
}
