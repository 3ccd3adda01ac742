#include "pipeline/run/stages.h"

#include <stdio.h>

#include "core/base/progress.h"
#include "core/data/dataset/reorder.h"
#include "core/data/missing/find.h"
#include "core/data/source/alpha.h"
#include "core/data/source/source_blur.h"
#include "io/csv/write/write.h"
#include "io/io.h"
#include "pipeline/batch/operand_lookup.h"
#include "pipeline/match/channel_units.h"
#include "pipeline/run/conversions.h"
#include "pipeline/run/read.h"
#include "pipeline/run/resolve.h"

// Leaves `path` empty if the second operand is not a file. If the operand is an input of the batch,
// sets `*input_index` to its index.
static bool locate_second_operand(const Run *run, const OperandRequest *request, Path *path,
                                  int64_t *input_index, Error *err) {
    const Batch *batch = run->job->batch;
    if (request->origin == ORIGIN_FILE) {
        snprintf(path->text, PATH_MAX, "%s", request->text);
        return true;
    }
    if (request->origin == ORIGIN_DIRECTORY) {
        if (*input_index < 0)
            return fail(err, "a reduction over file has no name to look for; name a file for B");
        return find_operand_in_directory(request->text, &batch->inputs, *input_index, path, err);
    }
    if (!is_other_input(request->origin) || !batch->inputs.is_batch || *input_index < 0)
        return true;
    *input_index = batch_get_second_operand(batch, request->origin, *input_index);
    if (*input_index < 0)
        return fail(err, "it has no partner: no input is left to pair it with");
    *path = inputs_get_path(&batch->inputs, *input_index);
    return true;
}

static bool run_earlier_stages(Run *run, const StagePlan *stage, Dataset *operand, Error *err) {
    if (!run_input(run, stage->index, operand, err))
        return false;
    if (!run_conversions(run, stage, stage->operand_conversions, operand, err))
        return false;
    return array_load(dataset_get_main(operand), err);
}

// Locates the second operand, and runs it through the earlier stages if it requires them.
static bool find_second_operand(Run *run, const StagePlan *stage, SecondOperand *second,
                                Error *err) {
    const Operands *operands = stage_get_operands(stage->stage);
    const OperandRequest *request = operands_get_request(operands, 0);
    RunInput input = {{second->path.text, request->dataset},
                      run->input.index,
                      operands->channels,
                      .is_operand = true};
    if (!locate_second_operand(run, request, &second->path, &input.index, err))
        return false;
    const CachedOperand *cached = run->job->operands[stage->index].cached;
    const bool is_loaded = request->origin == ORIGIN_FIRST && cached && cached->dataset.count;
    const bool is_staged =
        is_other_input(request->origin) || (operands->runs_earlier_stages && stage->index > 0);
    if (!second->path.text[0] || !is_staged || is_loaded)
        return true;

    const RunInput saved_input = run->input;
    run->input = input;
    const bool ok = run_earlier_stages(run, stage, &second->staged, err);
    run->input = saved_input;
    if (!ok)
        error_add_location(err, "%s", get_input_display_name(second->path.text));
    return ok;
}

bool run_prepare_stage(Run *run, const StagePlan *stage, Dataset *dataset, Context *context,
                       Error *err) {
    if (!progress_check(err))
        return false;
    if (!run_conversions(run, stage, stage->conversions, dataset, err))
        return false;
    *context = run_make_context(run, stage, dataset);
    SecondOperand second = {};
    bool ok = !stage->stage->op->operands || find_second_operand(run, stage, &second, err);
    if (ok)
        ok = resolve_stage(run, stage, &second, dataset, context, err);
    dataset_free(&second.staged);
    return ok;
}

static bool write_side_table(const Run *run, Dataset *table, Error *err) {
    TablePart *part = run->job->side_table;
    if (!part)
        return io_write(run->plan->destination.side_table.text, &csv_format, &(WriteOptions){},
                        table, err);
    table_part_describe(part, table);
    return csv_print_table(part, table, err);
}

static bool run_operator(const Run *run, const StagePlan *plan, Dataset *dataset, Context context,
                         Error *err) {
    const Operator *op = plan->stage->op;
    Dataset side_table = {};
    if (plan->index == run->plan->destination.side_stage && !run->input.is_operand && !run->trial)
        context.side_table = &side_table;
    SavedAlpha alpha = {};
    // A stage with a second operand retains the alpha channel while it runs, so that its channels
    // match the operand's.
    bool ok =
        op->input.color != COLOR_WITHOUT_ALPHA || alpha_save(dataset, !op->operands, &alpha, err);
    if (ok)
        ok = op->run(plan->stage->params, &run->job->operands[plan->index], dataset, &context, err);
    if (ok && side_table.column_count)
        ok = write_side_table(run, &side_table, err);
    if (ok)
        ok = alpha_restore(&alpha, dataset, err);
    array_free(&alpha.plane);
    dataset_free(&side_table);
    return ok;
}

static bool run_stage(Run *run, const StagePlan *stage, Dataset *dataset, Error *err) {
    const Operator *op = stage->stage->op;
    Context context;
    if (!run_prepare_stage(run, stage, dataset, &context, err))
        return false;
    const ResultForm form = op->result.form;
    // Editing coefficients filters the source in a way that its header cannot describe.
    if (dataset->transform && form != RESULT_COPY && op->result.inverse != INVERSE_EXACT)
        dataset_add_source_blur(dataset, (SourceBlur){.is_unknown = true});
    // Integer inputs are not searched for values that may overflow, but 64-bit ones can overflow
    // single precision.
    const DType dtype = dataset_get_main(dataset)->dtype;
    const bool is_64_bit_integer =
        context.precision == PRECISION_SINGLE && (dtype == DTYPE_I64 || dtype == DTYPE_U64);
    if (!run_operator(run, stage, dataset, context, err))
        return false;
    const bool may_overflow =
        form != RESULT_COPY && form != RESULT_SUBSET && (is_64_bit_integer || get_overflow_risk());
    if (may_overflow && !missing_reject_overflow(dataset, err))
        return false;
    if (!dataset_restore_axis_order(dataset, err))
        return false;
    run_log_elapsed_time(run, op->name);
    return true;
}

bool run_stages(Run *run, int first, int end, Dataset *dataset, Error *err) {
    for (int i = first; i < end; i++)
        if (!run_stage(run, &run->plan->stages[i], dataset, err))
            return false;
    return true;
}

bool run_input(Run *run, int end, Dataset *dataset, Error *err) {
    if (!run_read_input(run, dataset, err))
        return false;
    if (run->job->channel_units && !*run->job->channel_units)
        *run->job->channel_units = channel_units_describe(dataset);
    if (run->plan->stages->stage->op->estimate_cost && !run_read_ahead(run, dataset, err))
        return false;
    if (!device_wait_for_requested(run->choice, err))
        return false;
    return run_stages(run, 0, end, dataset, err);
}
