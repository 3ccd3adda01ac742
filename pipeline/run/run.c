#include "pipeline/run/run.h"

#include <omp.h>

#include "core/base/log.h"
#include "core/data/missing/find.h"
#include "io/io.h"

Run run_begin(const Job *job, DeviceChoice *choice) {
    reset_overflow_risk();
    const Plan *plan = job->batch->plan;
    return (Run){.plan = plan,
                 .job = job,
                 .choice = choice,
                 .input = {{job->files->input.text, plan->pipeline.input_dataset},
                           .index = job->files->index},
                 .device = job->batch->inputs.is_batch ? choice->device : DEVICE_CPU,
                 .phase_start = omp_get_wtime()};
}

// Chooses the precision that the stage would use if it had read `dataset` from a pipe.
static Precision choose_precision(const Run *run, const Dataset *dataset) {
    const Optional requested = run->plan->pipeline.settings.precision;
    if (requested.is_set)
        return (Precision)requested.value;
    return run->may_underflow ? PRECISION_DOUBLE
                              : dtype_get_precision(dataset_get_main(dataset)->dtype);
}

Context run_make_context(const Run *run, const StagePlan *stage, const Dataset *dataset) {
    Context context = stage->context;
    context.device = run->device;
    context.precision = choose_precision(run, dataset);
    context.dims = run->plan->pipeline.settings.read.dims;
    context.logs_methods = true;
    context.logs_warnings = true;
    context.subject = get_input_display_name(run->input.source.path);
    context.thread_count = run->job->thread_count;
    return context;
}

void run_log_elapsed_time(Run *run, const char *phase) {
    const double now = omp_get_wtime();
    const double milliseconds = (now - run->phase_start) * 1e3;
    if (run->job->batch->inputs.is_batch)
        log_debug("%s: %s: %.1f ms", run->job->files->input.text, phase, milliseconds);
    else
        log_debug("%s: %.1f ms", phase, milliseconds);
    run->phase_start = now;
}
