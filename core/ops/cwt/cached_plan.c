#include "core/ops/cwt/cached_plan.h"

#include <string.h>

#include "core/base/cache.h"
#include "core/base/memory.h"

static bool have_equal_lists(const CwtRows *a, const CwtRows *b) {
    if (!a->list || !b->list)
        return a->list == b->list;
    return memcmp(a->list, b->list, a->count * sizeof *a->list) == 0;
}

// The rows determine the voices and the frequency bounds, so those parameters are not compared.
static bool is_matching_plan(const void *entry, const void *requested) {
    const CwtCachedPlan *a = entry, *b = requested;
    const CwtParams *p = &a->params, *q = &b->params;
    const CwtRows *r = &a->plan.rows, *s = &b->plan.rows;
    return a->plan.sample_count == b->plan.sample_count && r->count == s->count &&
           r->top_frequency == s->top_frequency && r->voices == s->voices &&
           p->wavelet == q->wavelet && p->gamma == q->gamma &&
           p->time_bandwidth == q->time_bandwidth && p->boundary == q->boundary &&
           have_equal_lists(r, s) && r->rate == s->rate && p->norm == q->norm &&
           p->cycles[0] == q->cycles[0] && p->cycles[1] == q->cycles[1] &&
           p->is_frequency_weighted == q->is_frequency_weighted &&
           p->uses_coarse_tolerance == q->uses_coarse_tolerance && p->values == q->values &&
           p->step == q->step && context_plans_are_compatible(&a->context, &b->context);
}

static void destroy_plan(void *entry) {
    CwtCachedPlan *cached = entry;
    if (cached->engine)
        cached->engine->destroy(cached->engine);
    cwt_plan_destroy(&cached->plan);
    memory_free(cached);
}

static const CacheKind plan_cache_kind = {is_matching_plan, destroy_plan, PLAN_MAX_AGE};

CwtCachedPlan *cwt_cached_plan_acquire(const CwtParams *params, const CwtRows *rows,
                                       int64_t sample_count, const Context *context, Error *err) {
    const CwtCachedPlan requested = {*params, *context,
                                     .plan = {.sample_count = sample_count, .rows = *rows}};
    CwtCachedPlan *cached = cache_take(&plan_cache_kind, 0, &requested);
    if (cached)
        return cached;
    const size_t list_bytes = rows->list ? rows->count * sizeof *rows->list : 0;
    cached = memory_alloc(1, (int64_t)(sizeof *cached + list_bytes), err);
    if (!cached)
        return nullptr;
    *cached = requested;
    // The plan may outlive `params`, so it gets a copy of the list, in the same block.
    CwtRows copied_rows = *rows;
    if (rows->list)
        copied_rows.list = memcpy(cached + 1, rows->list, list_bytes);
    if (cwt_plan_create(&cached->plan, params, &copied_rows, sample_count, context, err))
        cached->engine = cwt_engine_create(&cached->plan, context->device, err);
    if (cached->engine)
        return cached;
    destroy_plan(cached);
    return nullptr;
}

void cwt_cached_plan_release(CwtCachedPlan *cached) {
    cache_put(&plan_cache_kind, 0, cached);
}
