#include "pipeline/batch/results.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "io/file/name_json.h"
#include "io/file/output.h"
#include "io/resume.h"
#include "pipeline/match/channel_units.h"
#include "pipeline/run/job.h"

size_t job_result_get_bytes(const JobResult *result) {
    size_t bytes = result->table.bytes + result->side_table.bytes;
    for (int i = 0; i < result->join_input.count; i++)
        bytes += array_get_byte_count(&result->join_input.arrays[i]);
    return bytes;
}

void job_result_free(JobResult *result) {
    table_part_free(&result->table);
    table_part_free(&result->side_table);
    json_decref(result->channel_units);
    dataset_free(&result->join_input);
    *result = (JobResult){};
}

bool batch_results_open(BatchResults *self, const Batch *batch, Error *err) {
    const Destination *destination = &batch->plan->destination;
    *self = (BatchResults){.batch = batch};
    if (destination->joining_stage >= 0) {
        self->joining_stage = &batch->plan->pipeline.stages[destination->joining_stage];
        self->join_state =
            memory_alloc_zeroed(1, (int64_t)self->joining_stage->op->join->state_size, err);
        if (!self->join_state)
            return false;
    }
    if (batch->plan->pipeline.settings.resume && destination->kind == DESTINATION_JOINED)
        output_remove_stale_temporary(destination->output.text);
    if (batch->plan->pipeline.settings.resume && destination->report.text[0])
        output_remove_stale_temporary(destination->report.text);
    if (destination->kind == DESTINATION_PER_INPUT &&
        !create_parent_directories(destination->directory.text, err))
        return false;
    if (destination->kind == DESTINATION_JOINED) {
        self->table = joined_open(destination->output.text, err);
        if (!self->table)
            return false;
    }
    if (destination->joins_side_table) {
        self->side_table = joined_open(destination->side_table.text, err);
        if (!self->side_table)
            return false;
    }
    return !destination->report.text[0] ||
           ((self->report = memory_alloc(1, sizeof *self->report, err)) &&
            output_open(self->report, destination->report.text, err));
}

static bool write_report_line(BatchResults *self, const JobFiles *files, const JobResult *result,
                              Error *err) {
    static const char *const statuses[] = {
        [JOB_DONE] = "ok", [JOB_SKIPPED] = "skipped", [JOB_FAILED] = "failed"};
    const bool has_failed = result->status == JOB_FAILED;
    json_t *record =
        json_pack("{so so* so? ss so? sf}", "input", file_name_to_json(files->input.text), "with",
                  files->next_input.text[0] ? file_name_to_json(files->next_input.text) : nullptr,
                  "output", has_failed ? nullptr : file_name_to_json(files->output.text), "status",
                  statuses[result->status], "error",
                  has_failed ? file_name_to_json(result->err.message) : nullptr, "seconds",
                  round(result->seconds * 1e6) / 1e6);
    char *line = json_dumps(record, JSON_REAL_PRECISION(12));
    json_decref(record);
    if (!line)
        return fail(err, "not enough memory");
    const size_t length = strlen(line);
    line[length] = '\n';
    const bool ok = output_write(self->report, line, (int64_t)length + 1, err);
    free(line);
    return ok;
}

// Rows that are incompatible with `table` fail only their job.
static bool join_rows(JoinedTable *table, const char *input, const TablePart *part,
                      JobResult *result, Error *err) {
    if (result->status != JOB_DONE || !table)
        return true;
    if (joined_check_part(table, part, &result->err))
        return joined_add_part(table, input, part, err);
    error_add_location(&result->err, "%s", input);
    result->status = JOB_FAILED;
    return true;
}

// An input that does not match the first input fails only its job.
static bool add_to_reduction(BatchResults *self, const char *input, int64_t job, JobResult *result,
                             Error *err) {
    const Stage *stage = self->joining_stage;
    if (result->status != JOB_DONE || !stage)
        return true;
    const JoinHooks *join = stage->op->join;
    if (!join->match(self->join_state, &self->batch->plan->pipeline.settings, &result->join_input,
                     &result->err)) {
        error_add_location(&result->err, "%s", input);
        result->status = JOB_FAILED;
        return true;
    }
    if (!join->add(stage->params, self->join_state, &result->join_input, job, err)) {
        error_add_location(err, "%s", input);
        return false;
    }
    self->joined_count++;
    return true;
}

bool batch_results_record(BatchResults *self, int64_t job, JobResult *result, Error *err) {
    if (result->status == JOB_FAILED && result->err.kind == ERROR_CANCELLED) {
        *err = result->err;
        return false;
    }
    const Batch *batch = self->batch;
    JobFiles files;
    if (!batch_get_job_files(batch, batch->jobs[job], &files, err))
        return false;
    if (result->status == JOB_DONE &&
        !channel_units_check(self->channel_units, result->channel_units, &result->err)) {
        error_add_location(&result->err, "%s", files.input.text);
        result->status = JOB_FAILED;
    }
    if (result->status == JOB_DONE && !self->channel_units)
        self->channel_units = json_incref(result->channel_units);
    if (!join_rows(self->table, files.input.text, &result->table, result, err) ||
        !join_rows(self->side_table, files.input.text, &result->side_table, result, err))
        return false;
    if (!add_to_reduction(self, files.input.text, job, result, err))
        return false;
    self->status_counts[result->status]++;
    if (self->report && !write_report_line(self, &files, result, err))
        return false;
    if (result->status == JOB_FAILED && batch->inputs.is_batch)
        log_error("%s", result->err.message);
    else if (result->status == JOB_FAILED)
        self->single_input_error = result->err;
    return true;
}

static bool finish_reduction(BatchResults *self, DeviceChoice *choice, Error *err) {
    Dataset reduced = {};
    memory_set_quota_divisor(1);
    omp_set_num_threads(self->batch->thread_count);
    const bool ok = self->joining_stage->op->join->combine(self->join_state, &reduced, err) &&
                    job_finish(self->batch, self->joined_count, &reduced, choice, err);
    dataset_free(&reduced);
    return ok;
}

bool batch_results_finish(BatchResults *self, DeviceChoice *choice, Error *err) {
    const int64_t failed_count = self->status_counts[JOB_FAILED],
                  skipped_count = self->status_counts[JOB_SKIPPED], job_count = self->batch->count;
    // If every job failed, an existing table is not replaced.
    if ((self->table && (failed_count < job_count || job_count == 0) &&
         !joined_commit(self->table, err)) ||
        (self->side_table && failed_count < job_count && !joined_commit(self->side_table, err)) ||
        (self->report && !output_commit(self->report, err)) ||
        (self->joined_count && !finish_reduction(self, choice, err)))
        return false;
    if (job_count == 0)
        log_warning("there are fewer inputs than shards, and this one has none");
    if (skipped_count)
        log_warning("%" PRId64 " of %" PRId64 " %s already finished", skipped_count, job_count,
                    skipped_count == 1 ? "was" : "were");
    if (failed_count && !self->batch->inputs.is_batch)
        *err = self->single_input_error;
    else if (failed_count)
        error_set(err, ERROR_FAILURE, "%" PRId64 " of %" PRId64 " %s failed%s", failed_count,
                  job_count, self->batch->pairing ? "pairs" : "inputs",
                  self->joined_count ? ", and the result is that of the others" : "");
    return !failed_count;
}

void batch_results_close(BatchResults *self) {
    joined_close(self->table), joined_close(self->side_table);
    json_decref(self->channel_units);
    if (self->join_state)
        self->joining_stage->op->join->free_state(self->join_state);
    memory_free(self->join_state);
    if (self->report)
        output_close(self->report);
    memory_free(self->report);
}
