#include "core/base/cache.h"
#include "core/data/array/gather.h"
#include "core/device_memory.h"
#include "tests/bench/bench.h"

static double time_on_copy(Workload *workload, void *state) {
    StageCase *c = state;
    Array *source = dataset_get_main(&c->source);
    const View full_view = view_from_box(&(Box){.shape = source->shape}, &source->shape);
    Error err;
    Array *copy = dataset_add(&c->dataset, "data", source->dtype, source->shape, &err);
    require(copy && array_gather(source, &full_view, copy, &err), &err);
    copy->axes =
        c->rate > 0 ? make_signal_axes(copy->shape.ndim, make_time_axis(c->rate, "s")) : copy->axes;
    require(!c->plan || c->plan(c, &err), &err);
    const double milliseconds =
        FOR_DEVICE(c->context.device, time_run_on_cpu, time_run_on_gpu)(workload, state);
    dataset_free(&c->dataset);
    return milliseconds;
}

double time_stage(StageCase *c, Workload *workload) {
    cache_begin_batch((int64_t)16 << 30);
    const double milliseconds = measure_median_time(time_on_copy, workload, c);
    dataset_free(&c->source);
    cache_end_batch();
    return milliseconds;
}

void materialize_on_device(const StageCase *c, Array *array) {
    Error err;
    require(!array || array_move_to_device(array, array->dtype, c->context.device, &err), &err);
}
