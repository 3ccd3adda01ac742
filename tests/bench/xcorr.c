#include "core/ops/xcorr/flow.h"
#include "core/ops/xcorr/problem.h"
#include "tests/bench/bench.h"

typedef struct {
    Correlator correlator;
    Flow flow;
    const void *a, *b;
    Array vectors;
} Case;

static void run_case(void *state) {
    Case *c = state;
    Error err;
    bool needs_double = false;
    require(c->vectors.data ? flow_run(&c->flow, c->a, c->b, c->vectors.data, &needs_double, &err)
                            : correlator_run(&c->correlator, &needs_double, &err),
            &err);
    require(!needs_double || fail(&err, "the case needs double precision"), &err);
    c->correlator.is_b_unchanged = !c->vectors.data;
}

// Times a correlation, excluding planning and the precomputation that depends only on B. window=W
// computes a displacement field.
double bench_xcorr(void) {
    const Context context = {.device = get_device_setting(),
                             .precision = get_precision_setting(),
                             .dims = (int)get_integer_setting("dims", 0)};
    const DType dtype = precision_get_real_dtype(context.precision);
    const int64_t window = get_integer_setting("window", 0);
    Dataset buffers = {};
    Case c = {.a = add_noise(&buffers, dtype, get_shape_setting("shape", "4096x4096")),
              .b = add_noise(&buffers, dtype, get_shape_setting("with", "20x20"))};
    const XcorrParams params = {
        .other = &buffers.arrays[1],
        .other_name = "with",
        .mode = get_choice_setting("mode", conv_mode_names, CONV_VALID),
        .has_max_lag = get_setting("max-lag", nullptr) != nullptr,
        .max_lag.value = (double)get_integer_setting("max-lag", 0),
        .normalization = get_choice_setting("normalize", normalization_names, NORMALIZE_NONE),
        .method = get_choice_setting("method", conv_method_names, METHOD_AUTO),
        .flow = {window, 2 * window, window / 2, .pass_count = get_integer_setting("passes", 1)}};
    XcorrProblem problem;
    Error err;
    require(xcorr_problem_make(&problem, &params, &buffers, &context, &err), &err);
    const Pairs *pairs = &problem.pairs;
    if (window) {
        c.flow = flow_make(&params.flow, pairs->a[1], pairs->a[2], params.method, &context);
        c.vectors = (Array){
            .shape = {3, {c.flow.grid.row_count, c.flow.grid.column_count, sizeof(FlowVector)}}};
        require(array_alloc(&c.vectors, &err), &err);
    } else {
        c.correlator = correlator_make(pairs, params.normalization, params.method, &context);
        Surfaces *surfaces = &c.correlator.surfaces;
        surfaces->a = c.a, surfaces->b = c.b;
        surfaces->out = add_noise(
            &buffers, dtype, (Shape){2, {pairs->plane_count, xcorr_count_elements(pairs->out)}});
    }
    const double milliseconds = time_on_device(run_case, &c);
    correlator_free(&c.correlator);
    flow_free(&c.flow);
    array_free(&c.vectors);
    dataset_free(&buffers);
    return milliseconds;
}
