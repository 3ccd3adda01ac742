// The stationary transform, deconv and align, on resident data.
#include "core/ops/align/align.h"
#include "core/ops/conv/conv.h"
#include "core/ops/deconv/lucy.h"
#include "core/ops/dwt/dwt.h"
#include "core/ops/kernels/named.h"
#include "core/ops/threshold/threshold.h"
#include "tests/bench/bench.h"

static void run_stationary(void *state) {
    StageCase *c = state;
    const DwtParams params = {.levels = 4,
                              .has_mode = true,
                              .stationary = true,
                              .mode =
                                  get_choice_setting("boundary", dwt_mode_names, MODE_PERIODIC)};
    ThresholdParams rule = THRESHOLD_DEFAULTS;
    rule.rule = get_choice_setting("rule", threshold_rule_names, RULE_BAYES);
    Error err;
    require(dwt_run(&params, &c->dataset, &c->context, &err) &&
                (!c->context.is_inverted ||
                 (threshold_run(&rule, &c->dataset, &c->context, &err) &&
                  idwt_run(&(IdwtParams){}, &c->dataset, &c->context, &err))),
            &err);
}

// denoise=1 includes thresholding and the inverse transform.
double bench_stationary(void) {
    StageCase c = {.context = {.device = get_device_setting(),
                               .is_inverted = get_integer_setting("denoise", 0)}};
    add_noise(&c.source, DTYPE_F32, get_shape_setting("shape", "4096x4096"));
    return time_stage(&c, run_stationary);
}

static void run_lucy_step(void *state) {
    Error err;
    require(lucy_step(state, 0.5, &err), &err);
}

// Times one Richardson-Lucy iteration with a dense kernel.
double bench_deconv(void) {
    const Shape shape = get_shape_setting("shape", "96x1024x1024"),
                kernel_shape = get_shape_setting("taps", "31x31x31");
    Array data = make_noise_array(DTYPE_F32, shape, 100),
          kernel = make_noise_array(DTYPE_F64, kernel_shape,
                                    2 / (double)shape_get_element_count(&kernel_shape));
    const BlurShape blur = {{shape.size[2], shape.size[1], shape.size[0]},
                            {kernel_shape.size[2], kernel_shape.size[1], kernel_shape.size[0]},
                            .weights = kernel.data};
    Lucy lucy;
    Error err;
    require(lucy_open(&lucy, &blur, &(Context){.device = get_device_setting()}, &err) &&
                lucy_begin(&lucy, data.data, 50, 100, &err),
            &err);
    const double milliseconds = time_on_device(run_lucy_step, &lucy);
    lucy_close(&lucy);
    array_free(&data), array_free(&kernel);
    return milliseconds;
}

static void run_align(void *state) {
    StageCase *c = state;
    Error err;
    require(align_run(&(AlignParams){}, &c->dataset, &c->context, &err), &err);
    materialize_on_device(c, dataset_get_main(&c->dataset));
}

// Each frame is a crop of one smooth texture, offset by up to 15 pixels and a subpixel fraction,
// plus noise.
static void make_frames(Array *frames) {
    enum { MARGIN = 16 };
    const int64_t height = frames->shape.size[1], width = frames->shape.size[2];
    Dataset scene = {};
    Operand blur = {};
    Error err;
    Array *texture =
        dataset_add(&scene, "data", DTYPE_F32, (Shape){2, {height + MARGIN, width + MARGIN}}, &err);
    require(texture, &err);
    array_set_buffer(texture, make_noise_array(DTYPE_F32, texture->shape, 50).buffer);
    require(named_kernel_build(&(NamedKernel){KERNEL_GAUSS, {{1, {{.value = 2}}}}}, 2, &scene,
                               &blur.array, &err) &&
                conv_run(&(ConvParams){&blur, 1, .boundary = BOUNDARY_SYMMETRIC}, &scene,
                         &(Context){}, &err) &&
                array_load(dataset_get_main(&scene), &err),
            &err);
    array_set_buffer(frames, make_noise_array(DTYPE_F32, frames->shape, 1).buffer);
#pragma omp parallel for
    for (int64_t row = 0; row < frames->shape.size[0] * height; row++) {
        const int64_t frame = row / height;
        const float *source = (float *)dataset_get_main(&scene)->data +
                              (row % height + frame * 7 % MARGIN) * (width + MARGIN) +
                              frame % (MARGIN - 1),
                    fraction = (float)(frame % 10) / 10;
        for (int64_t x = 0; x < width; x++)
            ((float *)frames->data)[row * width + x] +=
                source[x] + fraction * (source[x + 1] - source[x]);
    }
    dataset_free(&scene), array_free(&blur.array);
}

double bench_align(void) {
    StageCase c = {.context.device = get_device_setting()};
    Error err;
    Array *frames =
        dataset_add(&c.source, "data", DTYPE_F32, get_shape_setting("shape", "2000x512x512"), &err);
    require(frames, &err);
    make_frames(frames);
    materialize_on_device(&c, frames);
    return time_stage(&c, run_align);
}
