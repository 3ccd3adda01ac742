#include "pipeline/run/resolve.h"

#include "core/base/log.h"
#include "core/data/missing/find.h"
#include "pipeline/input/operands.h"
#include "pipeline/run/read.h"

// Values are searched as they are read, but an operand may have been read for an earlier job.
static void detect_operand_overflow(OperandState *state) {
    for (int i = 0; state->loaded && i < state->count && !get_overflow_risk(); i++) {
        CachedOperand *cached = &state->cached[i];
        const Array *array = &state->loaded[i].array;
        const bool is_converted = cached->converted.data != nullptr;
        if (state->loaded[i].is_separable || !array->data || dtype_is_integer(array->dtype) ||
            (cached->is_overflow_safe && !is_converted))
            continue;
        scan_for_overflow_risk(make_reals(array->data, array->dtype),
                               array_get_element_count(array));
        cached->is_overflow_safe = !is_converted && !get_overflow_risk();
    }
}

static bool resolve_operands(Run *run, const StagePlan *plan, SecondOperand *second,
                             Dataset *dataset, Error *err) {
    const Operator *op = plan->stage->op;
    const Operands *operands = stage_get_operands(plan->stage);
    const OperandContext context = {.rule = op->operands,
                                    .state = &run->job->operands[plan->index],
                                    .command = op->name,
                                    .settings = &run->plan->pipeline.settings,
                                    .input = run->input.source,
                                    .inputs = &run->job->batch->inputs,
                                    .index = run->input.index,
                                    .second_operand_path = second->path.text,
                                    .staged = &second->staged};
    if (!operands_load(operands, &context, dataset, err))
        return false;
    detect_operand_overflow(context.state);
    bool reads_file = false;
    for (int i = 0; i < operands->count; i++)
        reads_file |= operands->requests[i].origin == ORIGIN_FILE ||
                      operands->requests[i].origin == ORIGIN_DIRECTORY;
    if (reads_file)
        run_log_elapsed_time(run, "read the other input");
    return true;
}

static void warn_of_missing_time_axis(Run *run, const Operator *op, const Dataset *dataset,
                                      const Context *context) {
    const Role last_role = axes_get_from_end(&dataset_get_main(dataset)->axes, 0)->role;
    if (run->has_warned || op->input.axes != WORKING_AXES_TIME || last_role == ROLE_TIME ||
        last_role == ROLE_NONE || last_role == ROLE_SEGMENT ||
        role_get_family(last_role) == FAMILY_SPACE)
        return;
    log_warning("%s: there is no time axis, so %s works along %s, in samples", context->subject,
                op->name, role_names[last_role]);
    run->has_warned = true;
}

// May select the device in run->choice. In a trial, returns false once the trial is complete.
static bool resolve_device(Run *run, const StagePlan *plan, Dataset *dataset,
                           const Context *context, Error *err) {
    const Stage *stage = plan->stage;
    const Cost cost =
        stage->op->estimate_cost(stage->params, &run->job->operands[plan->index], dataset, context);
    const bool is_final = !pipeline_has_cost(&run->plan->pipeline, plan->index + 1);
    Trial *trial = run->trial;
    if (trial) {
        trial->cost = cost_add(trial->cost, cost);
        if (trial->job_count > 0)
            device_select_by_cost(run->choice, trial->cost, trial->job_count, context->precision,
                                  is_final);
        trial->is_complete = is_final || run->choice->is_selected;
        return !trial->is_complete;
    }
    if (plan->index == 0 && !run->job->batch->inputs.is_batch) {
        device_initialize_early(run->choice, cost);
        if (!run_read_ahead(run, dataset, err))
            return false;
    }
    // The earlier stages are done by now, so their costs do not count.
    device_select_by_cost(run->choice, cost, 1, context->precision, is_final);
    return true;
}

bool resolve_stage(Run *run, const StagePlan *stage, SecondOperand *second, Dataset *dataset,
                   Context *context, Error *err) {
    const Operator *op = stage->stage->op;
    if (op->operands && !resolve_operands(run, stage, second, dataset, err))
        return false;
    if (op->input.access == ACCESS_ARRAY && !dataset_load_stream(dataset, err))
        return false;
    warn_of_missing_time_axis(run, op, dataset, context);
    if (op->estimate_cost && !run->choice->is_selected &&
        !resolve_device(run, stage, dataset, context, err))
        return false;
    if (run->device != run->choice->device)
        run_log_elapsed_time(run, "start the GPU");
    run->device = run->choice->device;
    context->device = run->device;
    return true;
}
