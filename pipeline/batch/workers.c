#include "pipeline/batch/workers.h"

#include <omp.h>
#include <stdlib.h>

#include "core/base/cache.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/progress.h"
#include "core/base/thread.h"
#include "core/cuda/gpu.h"
#include "pipeline/batch/runner.h"

enum {
    MAX_WORKER_COUNT = 1024,
    SLOTS_PER_WORKER = 16,        // Finished jobs that may wait for an earlier, slower one.
    MAX_PENDING_BYTES = 64 << 20, // The limit on the size of those jobs' results.
    MIN_WORKER_QUOTA = 48 << 20,  // The part of --max-memory that each worker requires.
    MAX_CACHE_BYTES = 1 << 30,
};

typedef struct {
    bool is_ready;
    JobResult result;
} ResultSlot;

typedef struct {
    const Batch *batch;
    DeviceChoice *choice;
    BatchResults *results;
    int worker_count;

    pthread_mutex_t lock; // Guards the fields below.
    pthread_cond_t changed;
    int64_t next_job, recorded_count;
    ResultSlot *slots; // A ring of SLOTS_PER_WORKER * worker_count slots, indexed by job.
    size_t pending_bytes;
    // Workers that hold memory, and workers that wait for exclusive use of it.
    int active_count, exclusive_waiter_count;
    bool is_exclusive;
    bool is_stopped;
    Error err; // The error that set `is_stopped`.
} WorkerPool;

typedef struct {
    Runner runner;
    WorkerPool *pool;
    int index;
    Thread thread;
} Worker;

static void apply_quota(const Worker *self, int divisor) {
    const WorkerPool *pool = self->pool;
    memory_set_quota_divisor(divisor);
    omp_set_num_threads(pool->batch->thread_count / divisor +
                        (divisor > 1 && self->index < pool->batch->thread_count % divisor));
    cache_begin_batch(
        pool->batch->count > 1 ? min64(MAX_CACHE_BYTES, memory_get_available_bytes() / 4) : 0);
}

// Requires `pool->lock`. Frees this thread's cache before blocking.
static void wait_for_memory(WorkerPool *pool, bool needs_exclusive) {
    pthread_mutex_unlock(&pool->lock);
    cache_end_batch();
    pthread_mutex_lock(&pool->lock);
    pool->active_count--, pool->exclusive_waiter_count += needs_exclusive;
    pthread_cond_broadcast(&pool->changed);
    while (needs_exclusive ? pool->active_count > 0
                           : pool->exclusive_waiter_count > 0 || pool->is_exclusive)
        pthread_cond_wait(&pool->changed, &pool->lock);
    pool->active_count++, pool->exclusive_waiter_count -= needs_exclusive;
    pool->is_exclusive = needs_exclusive;
}

static void acquire_exclusive(const Runner *runner) {
    const Worker *self = (const Worker *)runner;
    WorkerPool *pool = self->pool;
    pthread_mutex_lock(&pool->lock);
    wait_for_memory(pool, true);
    pthread_mutex_unlock(&pool->lock);
    apply_quota(self, 1);
    cache_end_batch();
}

static void release_exclusive(const Runner *runner) {
    const Worker *self = (const Worker *)runner;
    WorkerPool *pool = self->pool;
    apply_quota(self, pool->worker_count);
    pthread_mutex_lock(&pool->lock);
    pool->is_exclusive = false;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}

// Requires `pool->lock`. Stores `result`, and records every result that is next in input order.
static void submit_result(WorkerPool *pool, int64_t job, const JobResult *result) {
    const int64_t slot_count = (int64_t)SLOTS_PER_WORKER * pool->worker_count;
    pool->slots[job % slot_count] = (ResultSlot){true, *result};
    pool->pending_bytes += job_result_get_bytes(result);
    for (ResultSlot *slot; (slot = &pool->slots[pool->recorded_count % slot_count])->is_ready;
         pool->recorded_count++) {
        pool->pending_bytes -= job_result_get_bytes(&slot->result);
        if (!pool->is_stopped)
            pool->is_stopped = !batch_results_record(pool->results, pool->recorded_count,
                                                     &slot->result, &pool->err);
        job_result_free(&slot->result);
        slot->is_ready = false;
    }
    pthread_cond_broadcast(&pool->changed);
}

static void process_jobs(Worker *self, OperandState *operands) {
    WorkerPool *pool = self->pool;
    self->runner =
        (Runner){.batch = pool->batch,
                 .operands = operands,
                 .choice = pool->choice,
                 .acquire_exclusive = pool->worker_count > 1 ? acquire_exclusive : nullptr,
                 .release_exclusive = release_exclusive};
    apply_quota(self, pool->worker_count);
    pthread_mutex_lock(&pool->lock);
    pool->active_count++;
    while (!pool->is_stopped && pool->next_job < pool->batch->count) {
        if (pool->exclusive_waiter_count || pool->is_exclusive) {
            wait_for_memory(pool, false);
            apply_quota(self, pool->worker_count);
        } else if (pool->next_job - pool->recorded_count >=
                       (int64_t)SLOTS_PER_WORKER * pool->worker_count ||
                   pool->pending_bytes > MAX_PENDING_BYTES) {
            pthread_cond_wait(&pool->changed, &pool->lock);
        } else {
            const int64_t job = pool->next_job++;
            pthread_mutex_unlock(&pool->lock);
            const JobResult result = runner_run_job(&self->runner, job);
            progress_finish_input(result.status != JOB_SKIPPED);
            pthread_mutex_lock(&pool->lock);
            submit_result(pool, job, &result);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    cache_end_batch();
    pthread_mutex_lock(&pool->lock);
    pool->active_count--;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}

// If this worker cannot initialize, the other workers process its jobs.
static void run_worker(void *argument) {
    Worker *self = argument;
    const DeviceChoice *choice = self->pool->choice;
    const Pipeline *pipeline = &self->pool->batch->plan->pipeline;
    Error ignored;
    OperandState *operands = pipeline_create_operand_states(pipeline, &ignored);
    if (operands && (choice->device == DEVICE_CPU || gpu_open(choice->request.index, &ignored)))
        process_jobs(self, operands);
    pipeline_free_operand_states(pipeline, operands);
}

// The calling thread is the first worker.
static bool run_pool(WorkerPool *pool, Worker *workers, Error *err) {
    if (pool->batch->count > 1) {
        progress_begin_batch(pool->batch->count);
        log_begin_batch();
    }
    for (int i = 0; i < pool->worker_count; i++)
        workers[i] = (Worker){.pool = pool, .index = i};
    int started_count = 1;
    while (started_count < pool->worker_count &&
           thread_start(&workers[started_count].thread, run_worker, &workers[started_count]) == 0)
        started_count++;
    process_jobs(workers, pool->batch->operands);
    for (int i = 1; i < started_count; i++)
        pthread_join(workers[i].thread.handle, nullptr);
    log_end_batch();
    *err = pool->err;
    return !pool->is_stopped;
}

bool workers_run(const Batch *batch, DeviceChoice *choice, BatchResults *results, Error *err) {
    int64_t worker_count = min64(min64(batch->thread_count, batch->count), MAX_WORKER_COUNT);
    if (memory_get_limit())
        worker_count = min64(worker_count, memory_get_limit() / MIN_WORKER_QUOTA);
    WorkerPool pool = {.batch = batch,
                       .choice = choice,
                       .results = results,
                       .worker_count = (int)max64(1, worker_count),
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .changed = PTHREAD_COND_INITIALIZER};
    pool.slots = calloc((size_t)SLOTS_PER_WORKER * pool.worker_count, sizeof *pool.slots);
    Worker *workers = calloc(pool.worker_count, sizeof *workers);
    const bool ok =
        pool.slots && workers ? run_pool(&pool, workers, err) : fail(err, "not enough memory");
    free(workers);
    free(pool.slots);
    return ok;
}
