#include "pipeline/run/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/runtime.h"
#include "core/cuda/transfer.h"
#include "core/data/missing/find.h"
#include "pipeline/batch/segment_names.h"
#include "pipeline/run/result.h"
#include "pipeline/run/stages.h"

static bool is_stream(const char *path) {
    struct stat status;
    return is_standard_stream(path) || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

// Returns whether the job reads a stream that cannot be read twice.
static bool reads_stream(const Job *job) {
    const Pipeline *pipeline = &job->batch->plan->pipeline;
    const JobFiles *files = job->files;
    for (int i = 0; pipeline_get_operand_file(pipeline, i); i++)
        if (is_stream(pipeline_get_operand_file(pipeline, i)))
            return true;
    if (files->next_input.text[0] && is_stream(files->next_input.text))
        return true;
    // Readers do not move the offset of a regular file on standard input.
    if (is_standard_stream(files->input.text))
        return lseek(runtime_get_settings()->input_descriptor, 0, SEEK_CUR) != 0;
    return !pipeline->input_dataset && is_stream(files->input.text);
}

// Runs the stages after `stage`, and delivers the result.
static bool finish_chain(Run *run, const StagePlan *stage, const char *output, Dataset *dataset,
                         Error *err) {
    if (!run_stages(run, stage->index + 1, run->plan->pipeline.stage_count, dataset, err))
        return false;
    return result_write(run, output, dataset, err);
}

enum { MAX_SEGMENT_FILES = 100000 };

static bool run_segment(Run *run, const StagePlan *stage, const Segments *segments, int64_t index,
                        Dataset *dataset, Error *err) {
    JobFiles files = *run->job->files;
    const Batch *batch = run->job->batch;
    if (!destination_expand(&run->plan->destination, &batch->inputs, files.index,
                            &segments->items[index], &files.output, err))
        return false;
    if (run->plan->pipeline.settings.resume && batch_is_finished(batch, &files))
        return true;
    Dataset segment = {};
    bool ok = stage->stage->op->split->extract(segments, index, dataset, &segment, err);
    if (ok)
        ok = finish_chain(run, stage, files.output.text, &segment, err);
    dataset_free(&segment);
    if (!ok)
        error_add_location(err, "%s, segment %" PRId64, get_input_display_name(files.input.text),
                           segments->items[index].number);
    return ok;
}

static bool find_segments(Run *run, const StagePlan *stage, Dataset *dataset, Segments *segments,
                          Error *err) {
    Context context;
    if (!run_prepare_stage(run, stage, dataset, &context, err))
        return false;
    if (!stage->stage->op->split->find(stage->stage->params, &run->job->operands[stage->index],
                                       dataset, &context, segments, err))
        return false;
    if (segments->count > MAX_SEGMENT_FILES)
        return fail(err,
                    "it would make %" PRId64
                    " files, and the limit is %d for one input; leave {segment} out of -o",
                    segments->count, MAX_SEGMENT_FILES);
    return segment_names_reserve(run->job->batch, run->job->files->index, segments, err);
}

// A failed segment does not stop the remaining segments, unless the run was cancelled.
static bool run_segments(Run *run, const StagePlan *stage, Dataset *dataset, Error *err) {
    Segments segments = {};
    bool ok = find_segments(run, stage, dataset, &segments, err);
    int64_t failed_count = 0;
    const bool aggregates_warnings = ok && !run->job->batch->inputs.is_batch;
    if (aggregates_warnings)
        log_begin_batch();
    for (int64_t i = 0; ok && i < segments.count; i++) {
        Error segment_error = {};
        if (run_segment(run, stage, &segments, i, dataset, &segment_error))
            continue;
        ok = segment_error.kind != ERROR_CANCELLED;
        if (failed_count == 0 || !ok)
            *err = segment_error;
        failed_count++;
    }
    if (aggregates_warnings)
        log_end_batch();
    if (ok && failed_count > 1) {
        const size_t length = strlen(err->message);
        snprintf(err->message + length, sizeof err->message - length,
                 " (%" PRId64 " of %" PRId64 " segments failed)", failed_count, segments.count);
    }
    memory_free(segments.items);
    return ok && !failed_count;
}

static bool prepare_for_join(Run *run, const StagePlan *stage, Dataset *dataset, Error *err) {
    const Operator *op = stage->stage->op;
    Context context;
    if (!run_prepare_stage(run, stage, dataset, &context, err))
        return false;
    if (!op->join->prepare(stage->stage->params, dataset, &context, err))
        return false;
    *run->job->join_input = *dataset;
    *dataset = (Dataset){};
    run_log_elapsed_time(run, op->name);
    return true;
}

bool job_run(const Job *job, DeviceChoice *choice, bool *is_retryable, Error *err) {
    const Plan *plan = job->batch->plan;
    const int joining_stage = plan->destination.joining_stage;
    const int splitting_stage = plan->destination.splitting_stage;
    const char *input = job->files->input.text;
    const char *output = job->files->output.text;
    int end = plan->pipeline.stage_count;
    if (joining_stage >= 0 || splitting_stage >= 0)
        end = joining_stage >= 0 ? joining_stage : splitting_stage;

    Run run = run_begin(job, choice);
    Dataset dataset = {};
    const bool is_computed = run_input(&run, end, &dataset, err);
    bool ok = is_computed;
    if (ok && joining_stage >= 0)
        ok = prepare_for_join(&run, &plan->stages[end], &dataset, err);
    else if (ok && splitting_stage >= 0)
        ok = run_segments(&run, &plan->stages[end], &dataset, err);
    else if (ok)
        ok = result_write(&run, output, &dataset, err);
    *is_retryable = !ok && err->kind != ERROR_CANCELLED && !reads_stream(job) &&
                    (!is_computed || job->table || joining_stage >= 0 || !is_stream(output));
    if (!ok)
        error_add_location(err, "%s", get_input_display_name(input));
    dataset_free(&dataset);
    const GpuTraffic traffic = gpu_consume_traffic();
    if (traffic.upload_bytes)
        log_debug("%s: %s to the GPU, %s back", get_input_display_name(input),
                  format_size(traffic.upload_bytes).text, format_size(traffic.download_bytes).text);
    return ok;
}

bool job_run_trial(const Job *job, Trial *trial, DeviceChoice *choice, Error *err) {
    const Plan *plan = job->batch->plan;
    const int joining_stage = plan->destination.joining_stage;
    Run run = run_begin(job, choice);
    run.trial = trial;
    Dataset dataset = {};
    const bool ok = run_input(&run, joining_stage >= 0 ? joining_stage : plan->pipeline.stage_count,
                              &dataset, err);
    dataset_free(&dataset);
    if (!ok && !trial->is_complete)
        error_add_location(err, "%s", get_input_display_name(job->files->input.text));
    return ok || trial->is_complete;
}

static bool finish_join(Run *run, Dataset *joined, Error *err) {
    const Destination *destination = &run->plan->destination;
    const StagePlan *stage = &run->plan->stages[destination->joining_stage];
    Context context;
    if (!run_prepare_stage(run, stage, joined, &context, err))
        return false;
    if (!stage->stage->op->join->finish(stage->stage->params, joined, &context, err))
        return false;
    // Other threads read the inputs, so this thread has not yet searched them for values that may
    // overflow.
    const Array *array = dataset_get_main(joined);
    if (array->data && !dtype_is_integer(array->dtype))
        scan_for_overflow_risk(make_reals(array->data, array->dtype),
                               array_get_element_count(array));
    return finish_chain(run, stage, destination->output.text, joined, err);
}

bool job_finish(const Batch *batch, int64_t input_count, Dataset *joined, DeviceChoice *choice,
                Error *err) {
    JobFiles files = {.index = -1};
    snprintf(files.input.text, PATH_MAX, "%" PRId64 " input%s", input_count,
             input_count == 1 ? "" : "s");
    const Job job = {.batch = batch,
                     .operands = batch->operands,
                     .files = &files,
                     .thread_count = batch->thread_count};
    Run run = run_begin(&job, choice);
    const bool ok = finish_join(&run, joined, err);
    if (!ok)
        error_add_location(err, "the result of %s", files.input.text);
    return ok;
}
