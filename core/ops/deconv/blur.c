#include "core/ops/deconv/blur.h"

#include "core/base/memory.h"

typedef struct {
    Blur blur;
    ConvPlan plans[2]; // forward, and adjoint
} PlannedBlur;

static ConvFilters make_filters(const BlurShape *shape, bool is_adjoint, const double *weights) {
    ConvFilters filters = {
        {{1, 1}, {1, 1}, {1, 1}, .boundary = BOUNDARY_ZERO}, 1, weights, METHOD_AUTO};
    for (int reverse_index = 0; reverse_index < PAD_AXES; reverse_index++) {
        const int64_t halo = shape->taps[reverse_index] - 1;
        filters.box.taps[LAST_AXIS - reverse_index] = shape->taps[reverse_index];
        filters.box.in[LAST_AXIS - reverse_index] =
            shape->data[reverse_index] + (is_adjoint ? 0 : halo);
        filters.box.out[LAST_AXIS - reverse_index] =
            shape->data[reverse_index] + (is_adjoint ? halo : 0);
        filters.box.origin[LAST_AXIS - reverse_index] = is_adjoint ? -halo : 0;
    }
    return filters;
}

static double estimate_seconds(const BlurShape *shape, const Context *context, bool *uses_fft) {
    const ConvFilters filters = make_filters(shape, false, shape->weights);
    ConvPlan plan;
    const double seconds =
        conv_plan_choose(&plan, &filters, context, &(Error){}) ? plan.seconds : 0;
    *uses_fft = !plan.passes;
    conv_plan_destroy(&plan);
    return 2 * seconds;
}

double blur_estimate_seconds(const BlurShape *shape, const Context *context) {
    return estimate_seconds(shape, context, &(bool){0});
}

static bool run_blur(Blur *blur, bool is_adjoint, void *in, void *out, Error *err) {
    const ConvPlan *plan = &((PlannedBlur *)blur)->plans[is_adjoint];
    return conv_plan_run(plan, &(ConvData){plan->context.precision, in, .out = out}, err);
}

static void destroy_blur(Blur *blur) {
    PlannedBlur *self = (PlannedBlur *)blur;
    conv_plan_destroy(&self->plans[0]), conv_plan_destroy(&self->plans[1]);
    memory_free(self);
}

static Blur *create_planned(const BlurShape *shape, const Context *context, Error *err) {
    const int64_t tap_count = conv_multiply_sizes(shape->taps, 0, PAD_AXES);
    double *reversed = memory_alloc(tap_count, sizeof *reversed, err);
    PlannedBlur *self = reversed ? memory_alloc_zeroed(1, sizeof *self, err) : nullptr;
    for (int64_t i = 0; self && i < tap_count; i++)
        reversed[i] = shape->weights[tap_count - 1 - i];
    Context quiet_context = *context;
    quiet_context.logs_methods = false;
    const ConvFilters forward = make_filters(shape, false, shape->weights),
                      adjoint = make_filters(shape, true, reversed);
    const bool ok = self && conv_plan_create(&self->plans[0], &forward, context, err) &&
                    conv_plan_create(&self->plans[1], &adjoint, &quiet_context, err);
    memory_free(reversed);
    if (!ok) {
        if (self)
            destroy_blur(&self->blur);
        return nullptr;
    }
    self->blur = (Blur){.run = run_blur, .destroy = destroy_blur};
    for (int reverse_index = 0; reverse_index < PAD_AXES; reverse_index++)
        self->blur.data[reverse_index] = shape->data[reverse_index],
        self->blur.estimate[reverse_index] = forward.box.in[LAST_AXIS - reverse_index];
    return &self->blur;
}

Blur *blur_create(const BlurShape *shape, const Context *context, Error *err) {
#ifdef GSIG_CUDA
    enum { MAX_KERNEL_SLICES = 160 }; // with more, the sums are slower than an FFT along z
    bool uses_fft = false;
    if (context->device == DEVICE_CUDA && shape->taps[2] > 1 &&
        shape->taps[2] <= MAX_KERNEL_SLICES && estimate_seconds(shape, context, &uses_fft) > 0 &&
        uses_fft)
        return blur_create_sliced(shape, context->precision, err);
#endif
    return create_planned(shape, context, err);
}
