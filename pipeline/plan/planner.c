#include "pipeline/plan/planner.h"

#include "core/base/memory.h"
#include "pipeline/input/operands.h"
#include "pipeline/options/checks.h"
#include "pipeline/plan/rewrites.h"

static bool reads_labels(const Stage *stage) {
    return stage->op->input.holds_labels && stage->op->input.holds_labels(stage->params);
}

// If this returns true, --channel is applied when B is split from the input, and not at read time.
static bool splits_channels(const Stage *stage) {
    return stage->op->operands && operands_split_input_channels(stage_get_operands(stage));
}

// Matrices have no time column. Shape-preserving stages may precede the stage that accepts
// matrices.
static void plan_matrix_reading(Pipeline *pipeline) {
    ReadOptions *read = &pipeline->settings.read;
    const Stage *stage = pipeline->stages;
    const Stage *last = stage + pipeline->stage_count - 1;
    read->accepts_sparse = stage->op->input.kinds & ACCEPTS_SPARSE;
    while (stage < last &&
           (stage->op->result.form == RESULT_COPY || stage->op->result.form == RESULT_ELEMENTWISE))
        stage++;
    read->is_matrix = stage->op->input.kinds & ACCEPTS_MATRICES;
    read->is_linear_system = read->is_matrix;
    if (read->is_matrix && !read->time_column)
        read->time_column = "none";
}

static InputPlan plan_input(const Pipeline *pipeline) {
    const Stage *first = pipeline->stages;
    const Operator *op = first->op;
    InputPlan input = {.settings = pipeline->settings, .reads_labels = reads_labels(first)};
    // The header suffices to estimate such a stage's cost, so the GPU can be initialized early.
    input.collects_stream = op->input.access == ACCESS_ARRAY && op->estimate_cost &&
                            op->cost_class == COST_COMPUTE_BOUND && !op->operands;
    input.settings.read.accepts_stream = op->input.access != ACCESS_ARRAY || input.collects_stream;
    input.settings.column = first->settings.column;
    for (const Stage *stage = first; stage < first + pipeline->stage_count; stage++) {
        if (splits_channels(stage))
            input.settings.channels = nullptr;
        input.checks_underflow |=
            stage->op->input.is_squared && !pipeline->settings.precision.is_set;
    }
    return input;
}

static void append_if(bool condition, Conversion conversion, Conversion *list) {
    while (*list != CONVERSION_END)
        list++;
    if (condition)
        *list = conversion;
}

static void append_missing_value_conversion(const Operator *op, Conversion *list) {
    append_if(op->input.missing_values == MISSING_VALUES_REJECTED, CONVERSION_REJECT_MISSING, list);
    append_if(op->input.missing_values == MISSING_VALUES_SKIPPED, CONVERSION_MARK_MISSING, list);
}

static void append_color_conversions(const Stage *stage, Conversion *list) {
    append_if(reads_labels(stage), CONVERSION_PACK_LABELS, list);
    append_if(stage->op->input.color == COLOR_AS_LUMA && !splits_channels(stage),
              CONVERSION_TO_LUMA, list);
}

// Returns whether `op` combines neighbouring values, which is invalid for a wrapped phase.
static bool combines_neighbors(const Operator *op) {
    if (op->input.axes == WORKING_AXES_NAMED || op->result.form == RESULT_DETECTIONS)
        return false;
    return op->input.axes != WORKING_AXES_AS_STORED || op->operands;
}

static bool arranges_axes(const Operator *op) {
    return op->input.axes != WORKING_AXES_AS_STORED && op->input.axes != WORKING_AXES_NAMED;
}

static void plan_conversions(const Plan *plan, StagePlan *self) {
    const Stage *stage = self->stage;
    const Operator *op = stage->op;
    const InputRequirements *input = &op->input;
    Conversion *list = self->conversions;
    // The first stage's column is selected as the input is read, before --start and the like.
    append_if(stage->settings.column && self->index > 0, CONVERSION_SELECT_COLUMN, list);
    const bool takes_statistics =
        input->kinds & ACCEPTS_STATISTICS || self->index == plan->destination.joining_stage;
    append_if(!(input->kinds & ACCEPTS_TABLES),
              takes_statistics ? CONVERSION_REQUIRE_STATISTICS : CONVERSION_REJECT_TABLE, list);
    append_if(combines_neighbors(op), CONVERSION_REJECT_PHASE, list);
    append_if(!(input->kinds & ACCEPTS_BANDS), CONVERSION_ISOLATE_BAND, list);
    const bool has_second_operand = op->operands && op->operands->use != OPERAND_KERNEL;
    append_if(input->axes == WORKING_AXES_LAST_DIMS && !has_second_operand &&
                  !plan->pipeline.settings.read.dims,
              CONVERSION_DROP_SINGLE_SLICE, list);
    append_if(arranges_axes(op), CONVERSION_ARRANGE_AXES, list);
    append_missing_value_conversion(op, list);
    // These stages materialize a pipe's samples in any case.
    append_if(input->axes == WORKING_AXES_TIME, CONVERSION_COLLECT_PIPE, list);
    // A pipe cannot be searched before it is read, nor an intermediate result before it is
    // computed.
    append_if(input->is_squared && plan->input.checks_underflow, CONVERSION_CHECK_UNDERFLOW, list);
    append_color_conversions(stage, list);
}

static void plan_operand_conversions(StagePlan *self) {
    const Stage *stage = self->stage;
    Conversion *list = self->operand_conversions;
    append_if(stage->settings.column && self->index > 0, CONVERSION_SELECT_COLUMN, list);
    append_if(true, CONVERSION_REJECT_TABLE, list);
    append_if(arranges_axes(stage->op), CONVERSION_ARRANGE_AXES, list);
    append_if(stage->op->input.axes != WORKING_AXES_NAMED, CONVERSION_REJECT_COEFFICIENTS, list);
    append_if(true, CONVERSION_COLLECT_STREAM, list);
    append_color_conversions(stage, list);
    append_missing_value_conversion(stage->op, list);
}

// Returns which arrays of the previous stage's result `next` requires.
static ResultUsage get_input_use(const StagePlan *next) {
    const InverseRole inverse = next->stage->op->result.inverse;
    if (next->stage->settings.column || inverse == INVERSE_APPROXIMATED)
        return USE_ALL;
    return inverse == INVERSE_PRESERVED && next->use == USE_ALL ? USE_ALL : USE_ARRAY;
}

bool plan_create(Plan *plan, const Pipeline *pipeline, const Dataset *input, bool returns_dataset,
                 Error *err) {
    const int count = pipeline->stage_count;
    if (count == 0)
        return fail_usage(err, "the pipeline has no stage");
    if (!pipeline_validate(pipeline, err))
        return false;
    plan->stages = memory_alloc_zeroed(count, sizeof *plan->stages, err);
    if (!plan->stages)
        return false;
    for (int i = 0; i < count; i++)
        plan->stages[i] = (StagePlan){.stage = &pipeline->stages[i], .index = i};

    plan->pipeline = *pipeline;
    plan->pipeline.input_dataset = input;
    if (returns_dataset)
        plan->pipeline.settings.output = nullptr;
    plan_matrix_reading(&plan->pipeline);
    plan->input = plan_input(&plan->pipeline);

    plan->destination =
        (Destination){.is_memory = returns_dataset, .joining_stage = -1, .splitting_stage = -1};
    rewrites_apply(plan, REWRITE_ROUTING);
    if (!destination_init(&plan->destination, &plan->pipeline, err))
        return false;

    for (int i = count - 1; i >= 0; i--) {
        StagePlan *stage = &plan->stages[i];
        stage->use = i == count - 1 ? plan->destination.format->use : get_input_use(stage + 1);
        plan_conversions(plan, stage);
        if (stage->stage->op->operands)
            plan_operand_conversions(stage);
    }
    rewrites_apply(plan, REWRITE_FUSION);
    return true;
}

void plan_free(Plan *plan) {
    memory_free(plan->stages);
    plan->stages = nullptr;
}
