#include <stdlib.h>

#include "core/device_memory.h"
#include "core/ops/cwt/engine.h"
#include "tests/bench/bench.h"

typedef struct {
    CwtPlan plan;
    CwtEngine *engine;
    Array signal, out;
    const char *samples; // device address, like `values`
    void *values;
    int64_t width;
} Case;

static void run_transform(void *state) {
    const Case *c = state;
    const CwtWindow full_window = {
        .end_row = c->plan.rows.count, .end_column = c->plan.column_count, .step = 1};
    Error err;
    for (int64_t channel = 0; channel < c->signal.shape.size[0]; channel++) {
        const DType dtype = c->signal.dtype;
        const CwtSignal signal = {.data = c->samples +
                                          channel * c->plan.sample_count * dtype_get_size(dtype),
                                  .dtype = dtype,
                                  .is_batched = c->signal.shape.size[0] > 1};
        require(c->engine->load(c->engine, &signal, &err) &&
                    (c->width
                         ? c->engine->compute_max_magnitudes(c->engine, c->width, c->values, &err)
                         : c->engine->fill(c->engine, &full_window, c->values, &err)),
                &err);
    }
}

// Times the transform of all rows, excluding planning. width=PIXELS decimates the rows to an image
// on the host. With count=1, returns the number of coefficients instead of a time.
double bench_cwt(void) {
    CwtParams params = CWT_DEFAULTS;
    params.wavelet = get_choice_setting("wavelet", cwt_wavelet_names, WAVELET_MORSE);
    params.values = get_choice_setting("values", cwt_values_names, VALUES_COMPLEX);
    params.boundary = get_choice_setting("boundary", boundary_names, params.boundary);
    params.voices = get_integer_setting("voices", params.voices);
    params.time_bandwidth = strtod(get_setting("time-bandwidth", "0"), nullptr);
    const int64_t sample_count = get_integer_setting("samples", 100000);
    const Shape shape = {2, {get_integer_setting("channels", 1), sample_count}};
    const Context context = {.device = get_device_setting(), .precision = get_precision_setting()};
    Case c = {.signal = make_noise_array(precision_get_real_dtype(context.precision), shape, 1),
              .width = get_integer_setting("width", 0)};
    CwtRows rows;
    Error err;
    require(cwt_rows_choose(&rows, &params, sample_count, 1, &err) &&
                cwt_plan_create(&c.plan, &params, &rows, sample_count, &context, &err),
            &err);
    c.engine = cwt_engine_create(&c.plan, context.device, &err);
    require(c.engine, &err);

    double milliseconds = 0;
    if (get_integer_setting("count", 0)) {
        milliseconds = (double)(rows.count * array_get_element_count(&c.signal));
    } else {
        c.out = (Array){.dtype = c.width ? DTYPE_F64 : cwt_plan_get_dtype(&c.plan),
                        .shape = {2, {rows.count, c.width ? c.width : sample_count}}};
        c.samples = array_move_to_device(&c.signal, c.signal.dtype, context.device, &err);
        c.values = array_alloc_on(&c.out, c.width ? DEVICE_CPU : context.device, &err);
        require(c.samples && c.values, &err);
        milliseconds = (c.width ? time_on_cpu : time_on_device)(run_transform, &c);
    }
    c.engine->destroy(c.engine);
    cwt_plan_destroy(&c.plan);
    array_free(&c.signal);
    array_free(&c.out);
    return milliseconds;
}
