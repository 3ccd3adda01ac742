// Benchmarks of complete stages on resident data.
#include "core/ops/calc/calc.h"
#include "core/ops/cut/cut.h"
#include "core/ops/normalize/normalize.h"
#include "core/ops/reduce/reduce.h"
#include "core/ops/resample/resample.h"
#include "tests/bench/bench.h"

typedef enum {
    STAGE_REDUCE,
    STAGE_ZSCORE,
    STAGE_DECIBELS,
    STAGE_CALC,
    STAGE_CUT,
    STAGE_RESAMPLE
} Stage;

typedef struct {
    StageCase base;
    Stage stage;
    ReduceParams reduce;
    const char *expression;
} Case;

static void run_case(void *state) {
    Case *c = state;
    const Array *array = dataset_get_main(&c->base.dataset);
    const NormalizeParams normalize = {.zscore = c->stage == STAGE_ZSCORE,
                                       .decibels = c->stage == STAGE_DECIBELS};
    const AxisSelectorList selection = {
        {make_index_selector(&array->axes, array->shape.ndim - 1, 1,
                             shape_get_last_size(&array->shape) - 2)},
        1};
    Error err;
    require(c->stage == STAGE_REDUCE
                ? reduce_run(&c->reduce, &c->base.dataset, &c->base.context, &err)
            : c->stage == STAGE_CALC
                ? calc_run(c->expression, nullptr, &c->base.dataset, &c->base.context, &err)
            : c->stage == STAGE_CUT ? cut_dataset(&selection, &c->base.dataset, &err)
            : c->stage == STAGE_RESAMPLE
                ? resample_run((Measure){.value = 16000}, &c->base.dataset, &c->base.context, &err)
                : normalize_run(&normalize, &c->base.dataset, &c->base.context, &err),
            &err);
    require(c->base.context.device == DEVICE_CUDA ||
                array_load(dataset_get_main(&c->base.dataset), &err),
            &err);
}

double bench_shaping(void) {
    static const char *const statistics[] = {"sum", "rms",   "min",  "max",    "argmax",
                                             "std", "trend", "mean", "median", nullptr};
    Case c = {
        .stage = get_choice_setting(
            "stage",
            (const char *[]){"reduce", "zscore", "decibels", "calc", "cut", "resample", nullptr},
            0),
        .base = {.context = {.device = get_device_setting(), .precision = get_precision_setting()},
                 .rate = 44100},
        .reduce = {.steps = {{get_choice_setting("statistic", statistics, STATISTIC_MEAN),
                              get_setting("axes", "time")}},
                   .count = 1},
        .expression = get_setting("expression", "2*a+1")};
    add_noise(&c.base.source, precision_get_real_dtype(c.base.context.precision),
              get_shape_setting("shape", "67108864"));
    return time_stage(&c.base, run_case);
}
