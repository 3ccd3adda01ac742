#include "pipeline/run/driver.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/runtime.h"
#include "pipeline/batch/schedule.h"
#include "pipeline/batch/workers.h"
#include "pipeline/plan/explain.h"
#include "pipeline/plan/planner.h"
#include "pipeline/run/job.h"
#include "pipeline/run/limits.h"

enum {
    MAX_SAMPLE_COUNT = 33,
    MAX_TRIAL_COUNT = 3,
    MIN_TRIAL_BYTES = 64 << 20, // Applies to a batch whose stages are all memory-bound.
};

typedef struct {
    int64_t input;
    double bytes;
} Sample;

// Samples regular files evenly from the batch, sorted by size. Pipes are excluded, because they
// cannot be read twice.
static int collect_samples(const Batch *batch, Sample samples[MAX_SAMPLE_COUNT]) {
    const int64_t sample_count = min64(batch->count, MAX_SAMPLE_COUNT);
    int count = 0;
    for (int64_t i = 0; i < sample_count; i++) {
        const int64_t input = batch->jobs[i * batch->count / sample_count];
        const Path path = inputs_get_path(&batch->inputs, input);
        struct stat status;
        if (stat(path.text, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
            continue;
        int position = count++;
        for (; position > 0 && samples[position - 1].bytes > (double)status.st_size; position--)
            samples[position] = samples[position - 1];
        samples[position] = (Sample){input, (double)status.st_size};
    }
    return count;
}

static bool is_memory_bound(const Pipeline *pipeline) {
    for (int i = 0; i < pipeline->stage_count; i++)
        if (pipeline->stages[i].op->estimate_cost &&
            pipeline->stages[i].op->cost_class != COST_MEMORY_BOUND)
            return false;
    return true;
}

static bool run_trial(const Batch *batch, int64_t input, Trial *trial, DeviceChoice *choice,
                      Error *err) {
    JobFiles files;
    if (!batch_get_job_files(batch, input, &files, err))
        return false;
    const Job job = {.batch = batch,
                     .operands = batch->operands,
                     .files = &files,
                     .thread_count = batch->thread_count / choice->concurrent_job_count};
    return job_run_trial(&job, trial, choice, err);
}

// Selects one device for all the jobs, including those that --resume skips, so that the choice
// equals that of an uninterrupted run. The cost is estimated from a file of median size.
static void select_batch_device(const Batch *batch, DeviceChoice *choice) {
    const Pipeline *pipeline = &batch->plan->pipeline;
    if (!pipeline_has_cost(pipeline, 0))
        device_select_default(choice, "no stage gains from a GPU");
    if (choice->is_selected)
        return;
    Sample samples[MAX_SAMPLE_COUNT];
    const int count = collect_samples(batch, samples);
    double bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += samples[i].bytes * (double)batch->count / count;
    if (count && bytes < MIN_TRIAL_BYTES && is_memory_bound(pipeline))
        device_select_default(choice, "too little data to repay starting a GPU");
    log_suppress_warnings(true);
    for (int i = count / 2; !choice->is_selected && i < min64(count, count / 2 + MAX_TRIAL_COUNT);
         i++) {
        Trial trial = {.job_count = bytes / samples[i].bytes};
        Error ignored; // The job itself reports it.
        run_trial(batch, samples[i].input, &trial, choice, &ignored);
    }
    log_suppress_warnings(false);
    device_select_default(choice, "no input could be tried ahead");
}

static bool run_batch(const Batch *batch, DeviceChoice *choice, Error *err) {
    if (batch->inputs.is_batch && !device_wait_for_requested(choice, err))
        return false;
    choice->concurrent_job_count = (int)max64(1, min64(batch->count, batch->thread_count));
    if (batch->count > 1)
        select_batch_device(batch, choice);
    BatchResults results;
    const bool ok = batch_results_open(&results, batch, err) &&
                    workers_run(batch, choice, &results, err) &&
                    batch_results_finish(&results, choice, err);
    batch_results_close(&results);
    return ok;
}

static void apply_limits(const Settings *settings) {
    const Limits limits = limits_find();
    if (settings->thread_count)
        omp_set_num_threads(settings->thread_count);
    else if (limits.cores < omp_get_max_threads() && !runtime_get_settings()->thread_count)
        omp_set_num_threads((int)fmax(1, ceil(limits.cores)));
    log_debug("threads: %d", omp_get_max_threads());
    memory_set_machine_limit(limits.bytes);
    if (settings->max_memory)
        memory_set_limit(settings->max_memory);
}

bool pipeline_run(const Pipeline *pipeline, const Dataset *input, Dataset *result, Error *err) {
    const Settings *settings = &pipeline->settings;
    apply_limits(settings);
    Plan plan = {};
    if (!plan_create(&plan, pipeline, input, result != nullptr, err)) {
        plan_free(&plan);
        return false;
    }
    plan_explain(&plan);
    DeviceChoice choice;
    device_begin(&choice, settings->device,
                 settings->shard.count ? settings->shard.local_rank : -1);
    Batch batch = {.plan = &plan, .result = result};
    bool ok = batch_schedule(&batch, err);
    if (ok)
        ok = run_batch(&batch, &choice, err);
    batch_free(&batch);
    device_end(&choice);
    plan_free(&plan);
    if (!ok && result)
        dataset_free(result);
    return ok;
}

bool pipeline_estimate_cost(const Pipeline *pipeline, const Dataset *input, Cost *cost,
                            Error *err) {
    apply_limits(&pipeline->settings);
    Plan plan = {};
    Batch batch = {.plan = &plan};
    Trial trial = {};
    const bool returns_dataset = !pipeline->settings.output && !pipeline->settings.format &&
                                 (input || !pipeline_is_batch(pipeline));
    bool ok = plan_create(&plan, pipeline, input, returns_dataset, err);
    if (ok)
        ok = batch_schedule(&batch, err);
    if (ok && batch.count > 0 && pipeline_has_cost(pipeline, 0)) {
        DeviceChoice choice;
        device_begin(&choice, (DeviceRequest){}, -1);
        ok = run_trial(&batch, batch.jobs[0], &trial, &choice, err);
        device_end(&choice);
    }
    batch_free(&batch);
    plan_free(&plan);
    *cost = trial.cost;
    return ok;
}
