#include "core/ops/cwt/cpu_workers.h"

#include <omp.h>

#include "core/base/memory.h"
#include "core/base/runtime.h"

enum { ENGINE_BYTES = 1 << 20 }; // Approximate peak memory of one engine for a short plane.

struct CwtWorkers {
    const CwtPlan *plan;
    int count;
    CwtEngine *engines[];
};

static int get_worker_count(void) {
    return (int)min64(omp_get_max_threads(), memory_get_available_bytes() / 4 / ENGINE_BYTES);
}

// A longer signal has several blocks per level, which one engine already runs in parallel.
bool cwt_workers_are_faster(const CwtPlan *plan, int64_t plane_count) {
    return plan->sample_count <= CWT_BLOCK && plan->levels[0].block <= 2 * CWT_BLOCK &&
           get_worker_count() > 0 && plane_count >= max64(2, get_worker_count() / 4);
}

CwtWorkers *cwt_workers_create(const CwtPlan *plan, Error *err) {
    const int count = (int)max64(1, get_worker_count());
    CwtWorkers *workers =
        memory_alloc(1, (int64_t)(sizeof *workers + count * sizeof(CwtEngine *)), err);
    if (!workers)
        return nullptr;
    workers->plan = plan;
    for (workers->count = 0; workers->count < count; workers->count++) {
        workers->engines[workers->count] = cwt_cpu_create_with_threads(plan, 1, err);
        if (!workers->engines[workers->count]) {
            cwt_workers_destroy(workers);
            return nullptr;
        }
    }
    return workers;
}

void cwt_workers_destroy(CwtWorkers *workers) {
    for (int i = 0; workers && i < workers->count; i++)
        workers->engines[i]->destroy(workers->engines[i]);
    memory_free(workers);
}

bool cwt_workers_fill(CwtWorkers *workers, const Array *signals, int64_t first, int64_t end,
                      void *out, Error *err) {
    const CwtPlan *plan = workers->plan;
    const CwtWindow full_window = {
        .end_row = plan->rows.count, .end_column = plan->column_count, .step = plan->step};
    const int64_t bytes =
        plan->rows.count * plan->column_count * dtype_get_size(cwt_plan_get_dtype(plan));
    bool ok = true;
    Call *call = runtime_get_call();
#pragma omp parallel for num_threads(workers->count) schedule(guided)
    for (int64_t plane = first; plane < end; plane++) {
        JOIN_CALL(call);
        CwtEngine *engine = workers->engines[omp_get_thread_num()];
        const CwtSignal signal = cwt_get_plane_signal(signals, signals->data, plane);
        Error thread_error;
        if (engine->load(engine, &signal, &thread_error) &&
            engine->fill(engine, &full_window, (char *)out + (plane - first) * bytes,
                         &thread_error))
            continue;
#pragma omp critical
        ok = false, *err = thread_error;
    }
    return ok;
}
