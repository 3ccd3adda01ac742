// stft, spectrum, cwt --squeeze and coherence, from resident signals to every resident result.
#include "core/ops/coherence/coherence.h"
#include "core/ops/cwt/cwt.h"
#include "core/ops/stft/stft.h"
#include "tests/bench/bench.h"

typedef enum { STAGE_STFT, STAGE_SPECTRUM, STAGE_SQUEEZE, STAGE_COHERENCE } Stage;

typedef struct {
    StageCase base;
    Stage stage;
    StftParams stft;
    CwtParams cwt;
    CoherenceParams coherence;
} Case;

static void run_case(void *state) {
    Case *c = state;
    const SpectrumParams welch = {.window = c->stft.window};
    Error err;
    require(c->stage != STAGE_SPECTRUM ||
                spectrum_run(&welch, &c->base.dataset, &c->base.context, &err),
            &err);
    materialize_on_device(&c->base, dataset_get_main(&c->base.dataset));
    materialize_on_device(&c->base, dataset_find(&c->base.dataset, "phase"));
}

// These stages are lazy: they only create a plan and measure the signal's range.
static bool plan_stage(void *state, Error *err) {
    Case *c = state;
    return c->stage == STAGE_STFT      ? stft_run(&c->stft, &c->base.dataset, &c->base.context, err)
           : c->stage == STAGE_SQUEEZE ? cwt_run(&c->cwt, &c->base.dataset, &c->base.context, err)
           : c->stage == STAGE_COHERENCE
               ? coherence_run(&c->coherence, &c->base.dataset, &c->base.context, err)
               : true;
}

double bench_spectra(void) {
    const int64_t window = get_integer_setting("window", 1024);
    const Shape shape = get_shape_setting("shape", "67108864");
    Case c = {
        .stage = get_choice_setting(
            "stage", (const char *[]){"stft", "spectrum", "squeeze", "coherence", nullptr}, 0),
        .base = {.context = {.device = get_device_setting(), .usage = USE_ARRAY},
                 .rate = 1,
                 .plan = plan_stage},
        .stft = {window, window / 4,
                 .values = get_choice_setting("values", cwt_values_names, VALUES_COMPLEX)},
        .cwt = CWT_DEFAULTS};
    Array second_operand =
        make_noise_array(DTYPE_F32, c.stage == STAGE_COHERENCE ? shape : (Shape){}, 1);
    c.cwt.is_squeezed = true;
    c.coherence = (CoherenceParams){&second_operand, .voices = c.cwt.voices, .step = 1};
    add_noise(&c.base.source, DTYPE_F32, shape);
    const double milliseconds = time_stage(&c.base, run_case);
    array_free(&second_operand);
    return milliseconds;
}
