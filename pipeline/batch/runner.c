#include "pipeline/batch/runner.h"

#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/cache.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/progress.h"
#include "core/cuda/gpu.h"
#include "pipeline/run/job.h"

// The state of a job across its attempts.
typedef struct {
    JobFiles files;
    JobResult *result;
    bool is_retryable, was_out_of_memory; // Both describe the last failure.
    GpuStatus gpu_status;
} Task;

static bool attempt_job(const Runner *self, DeviceChoice *choice, Task *task) {
    const Batch *batch = self->batch;
    JobResult *result = task->result;
    job_result_free(result);
    const Job job = {
        .batch = batch,
        .operands = self->operands,
        .files = &task->files,
        .table = batch->plan->destination.kind == DESTINATION_JOINED ? &result->table : nullptr,
        .channel_units =
            batch->plan->destination.kind == DESTINATION_JOINED ? &result->channel_units : nullptr,
        .join_input = &result->join_input,
        .side_table = batch->plan->destination.joins_side_table ? &result->side_table : nullptr,
        .thread_count = batch->thread_count};

    const bool ok = job_run(&job, choice, &task->is_retryable, &result->err);
    task->was_out_of_memory = memory_consume_allocation_failure(),
    task->gpu_status = gpu_consume_status();
    return ok;
}

// Retries a job that exceeded the worker's memory quota, with exclusive use of all the memory.
static bool run_with_memory_retry(const Runner *self, DeviceChoice *choice, Task *task) {
    if (attempt_job(self, choice, task))
        return true;
    if (!task->is_retryable || !task->was_out_of_memory || !self->acquire_exclusive)
        return false;
    self->acquire_exclusive(self);
    const bool ok = attempt_job(self, choice, task);
    self->release_exclusive(self);
    return ok;
}

// With --device auto, a job that fails on the GPU is retried on the CPU.
static bool run_with_cpu_fallback(const Runner *self, Task *task) {
    DeviceChoice *choice = self->choice;
    if (!choice->has_gpu_failed) {
        const bool ok = run_with_memory_retry(self, choice, task);
        if (ok || !task->is_retryable || task->gpu_status == GPU_STATUS_OK ||
            !device_can_fall_back_to_cpu(choice))
            return ok;
        if (task->gpu_status == GPU_STATUS_OUT_OF_MEMORY ||
            !atomic_exchange(&choice->has_gpu_failed, true))
            log_warning("using the CPU: %s", task->result->err.message);
        cache_clear();
    }
    return run_with_memory_retry(self, &(DeviceChoice){.is_selected = true, .device = DEVICE_CPU},
                                 task);
}

static JobStatus skip_or_run_job(const Runner *self, int64_t job, JobResult *result) {
    const Batch *batch = self->batch;
    Task task = {.result = result};
    if (!batch_get_job_files(batch, batch->jobs[job], &task.files, &result->err))
        return JOB_FAILED;
    if (batch->plan->pipeline.settings.resume &&
        batch->plan->destination.kind != DESTINATION_JOINED &&
        batch->plan->destination.joining_stage < 0) {
        output_remove_stale_temporary(task.files.output.text);
        if (batch_is_finished(batch, &task.files))
            return JOB_SKIPPED;
    }
    if (!progress_check(&result->err))
        return JOB_FAILED;
    const bool ok = run_with_cpu_fallback(self, &task);
    cache_finish_input();
    return ok ? JOB_DONE : JOB_FAILED;
}

JobResult runner_run_job(const Runner *self, int64_t job) {
    const double start = omp_get_wtime();
    JobResult result = {};
    const JobStatus status = skip_or_run_job(self, job, &result);
    result.status = status, result.seconds = omp_get_wtime() - start;
    return result;
}
