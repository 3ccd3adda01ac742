// The cwt of many short channels, from resident signals to resident coefficients, or to their mean
// over the trials.
#include "core/device_memory.h"
#include "core/ops/cwt/cwt.h"
#include "core/ops/reduce/reduce.h"
#include "tests/bench/bench.h"

typedef struct {
    StageCase base;
    CwtParams params;
} Case;

static void run_case(void *state) {
    Case *c = state;
    Array *coefficients = dataset_get_main(&c->base.dataset);
    const ReduceParams mean = {.steps = {{STATISTIC_MEAN, "0"}}, .count = 1};
    c->base.context.uses_partial_sums = true;
    Error err;
    require(c->params.values == VALUES_POWER
                ? reduce_run(&mean, &c->base.dataset, &c->base.context, &err)
                : array_move_to_device(coefficients, coefficients->dtype, c->base.context.device,
                                       &err) != nullptr,
            &err);
}

// cwt_run is lazy: it only creates the plan.
static bool plan_stage(void *state, Error *err) {
    Case *c = state;
    return cwt_run(&c->params, &c->base.dataset, &c->base.context, err);
}

double bench_trials(void) {
    Case c = {.base = {.context = {.device = get_device_setting(), .usage = USE_ARRAY},
                       .rate = 256,
                       .plan = plan_stage},
              .params = CWT_DEFAULTS};
    c.params.fmin = 4, c.params.fmax = 64;
    c.params.values = get_integer_setting("mean", 0) ? VALUES_POWER : VALUES_COMPLEX;
    add_noise(&c.base.source, DTYPE_F32, get_shape_setting("shape", "200x64x1024"));
    return time_stage(&c.base, run_case);
}
