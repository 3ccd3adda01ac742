#include "pipeline/batch/schedule.h"

#include <inttypes.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/numbers.h"
#include "io/csv/events/annotations.h"
#include "pipeline/batch/path_conflicts.h"
#include "pipeline/batch/provenance.h"

static bool choose_jobs(Batch *batch, Error *err) {
    const Shard *shard = &batch->plan->pipeline.settings.shard;
    batch->jobs = calloc(batch->inputs.count, sizeof *batch->jobs);
    if (!batch->jobs)
        return fail(err, "not enough memory");
    int64_t total_job_count = 0;
    for (int64_t i = 0; i < batch->inputs.count; i++) {
        // The unused entries of `jobs` after index `i` temporarily mark the second input of each
        // pair.
        const bool is_second = batch->jobs[i];
        const int64_t next = batch->pairing && !is_second ? inputs_get_next(&batch->inputs, i) : -1;
        if (batch->pairing == ORIGIN_PAIRS && next >= 0)
            batch->jobs[next] = true;
        if (!is_second && (batch->pairing != ORIGIN_NEXT || next >= 0) &&
            total_job_count++ % max64(1, shard->count) == shard->index)
            batch->jobs[batch->count++] = (uint32_t)i;
    }
    if (shard->is_detected)
        log_warning("shard %" PRId64 "/%" PRId64 " takes %" PRId64 " of %" PRId64 " inputs",
                    shard->index + 1, shard->count, batch->count, total_job_count);
    return total_job_count > 0 ||
           fail_usage(err, "--with next needs two inputs or more, such as a directory of frames");
}

// Only stages before a reduction over files can pair inputs, because it leaves a single one.
static bool find_pairing(Batch *batch, Error *err) {
    const Pipeline *pipeline = &batch->plan->pipeline;
    const int joining_stage = batch->plan->destination.joining_stage;
    for (int i = 0; pipeline_is_batch(pipeline) &&
                    i < (joining_stage < 0 ? pipeline->stage_count : joining_stage);
         i++) {
        const Origin origin = stage_get_origin(&pipeline->stages[i]);
        batch->uses_first_input |= origin == ORIGIN_FIRST;
        if (origin != ORIGIN_NEXT && origin != ORIGIN_PAIRS)
            continue;
        if (batch->pairing)
            return fail_usage(err, "only one command of a chain can take --with next or pairs");
        batch->pairing = origin;
    }
    return true;
}

// Reading the table for each input would take quadratic time.
static bool load_shared_marks(Batch *batch, Error *err) {
    const Settings *settings = &batch->plan->pipeline.settings;
    if (!settings->marks || strcmp(settings->marks, "events") == 0 || batch->count < 2)
        return true;
    batch->marks = annotations_load(settings->marks, &settings->read, err);
    return batch->marks != nullptr;
}

bool batch_schedule(Batch *batch, Error *err) {
    const Pipeline *pipeline = &batch->plan->pipeline;
    batch->thread_count = omp_get_max_threads();
    batch->operands = pipeline_create_operand_states(pipeline, err);
    if (!batch->operands)
        return false;
    if (!find_pairing(batch, err))
        return false;
    if (!inputs_collect(&batch->inputs, pipeline, batch->plan->destination.directory.text, err))
        return false;
    if (pipeline->settings.resume && !exclude_earlier_outputs(batch, err))
        return false;
    batch->shared_state_hash = provenance_hash_shared_state(batch);
    batch->segment_paths = json_object();
    batch->segment_paths_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (!choose_jobs(batch, err))
        return false;
    if (!load_shared_marks(batch, err))
        return false;
    return validate_batch_paths(batch, err);
}
