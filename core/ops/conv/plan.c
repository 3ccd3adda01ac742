#include "core/ops/conv/plan.h"

#include <math.h>
#include <stddef.h>

#include "core/base/memory.h"
#include "core/data/array/reals.h"
#include "core/device_memory.h"
#include "core/ops/conv/costs.h"

static void free_passes(ConvPlan *plan) {
    for (int i = 0; plan->passes && i < plan->filter_count; i++)
        memory_free(plan->passes[i].weights);
    memory_free(plan->passes);
    plan->passes = nullptr;
}

bool conv_plan_choose(ConvPlan *plan, const ConvFilters *filters, const Context *context,
                      Error *err) {
    *plan = (ConvPlan){.context = *context, .filter_count = filters->filter_count};
    const ConvBox simplified = conv_box_simplify(&filters->box);
    double direct_seconds = INFINITY, fft_seconds = INFINITY;
    if (filters->method != METHOD_DIRECT)
        fft_seconds =
            conv_estimate_fft_seconds(&simplified, plan->filter_count, context, &plan->tiling);
    if (filters->method != METHOD_FFT) {
        plan->passes = memory_alloc_zeroed(plan->filter_count, sizeof *plan->passes, err);
        if (!plan->passes)
            return false;
        direct_seconds = 0;
        for (int i = 0; i < plan->filter_count; i++) {
            if (!conv_passes_plan(&plan->passes[i], &filters->box,
                                  filters->weights + i * conv_count_elements(simplified.taps),
                                  context, err))
                return false;
            direct_seconds += plan->passes[i].seconds;
        }
    }
    plan->seconds = fmin(direct_seconds, fft_seconds);
    if (fft_seconds < direct_seconds)
        free_passes(plan);
    return true;
}

// Returns the number of passes, from index `first`, that run in one call.
static int count_fused_passes(const ConvPlan *plan, const ConvPasses *passes, int first) {
    const bool is_fused = plan->context.device == DEVICE_CPU && first + 2 == passes->count &&
                          conv_can_fuse_passes(&passes->boxes[first], plan->context.precision);
    return is_fused ? 2 : 1;
}

static bool prepare_direct(ConvPlan *plan, Error *err) {
    const DType dtype = precision_get_real_dtype(plan->context.precision);
    plan->weights = plan->intermediates[0] = plan->intermediates[1] =
        (Array){.dtype = dtype, .shape = {1, {0}}};
    for (const ConvPasses *passes = plan->passes; passes < plan->passes + plan->filter_count;
         passes++) {
        plan->weights.shape.size[0] += passes->weight_count;
        for (int i = 0; i + count_fused_passes(plan, passes, i) < passes->count; i++) {
            int64_t *size = &plan->intermediates[i % 2].shape.size[0];
            *size = max64(*size, conv_count_elements(passes->boxes[i].out));
        }
    }
    if (!array_alloc(&plan->weights, err))
        return false;
    char *dst = plan->weights.data;
    for (const ConvPasses *passes = plan->passes; passes < plan->passes + plan->filter_count;
         passes++) {
        dtype_convert(dst, dtype, passes->weights, DTYPE_F64, passes->weight_count);
        dst += passes->weight_count * dtype_get_size(dtype);
    }
    for (int i = 0; i < 2; i++) {
        plan->intermediate_data[i] =
            array_alloc_on(&plan->intermediates[i], plan->context.device, err);
        if (!plan->intermediate_data[i])
            return false;
    }
    plan->weight_data = array_make_writable_on(&plan->weights, dtype, plan->context.device, err);
    return plan->weight_data != nullptr;
}

// Stores weight k at point -k of a block, divided by the block size, so that the valid outputs come
// first.
static bool prepare_fft(ConvPlan *plan, const ConvFilters *filters, Error *err) {
    const double *weights = filters->weights;
    const ConvTiling *tiling = &plan->tiling;
    const int64_t point_count = conv_count_elements(tiling->block),
                  tap_count = conv_count_elements(filters->box.taps);
    const int64_t leading_zero_count =
        // a 1-D kernel may be padded for alignment
        conv_count_elements(tiling->box.taps) - tap_count;
    Array blocks = {.dtype = precision_get_complex_dtype(plan->context.precision),
                    .shape = {2, {plan->filter_count, point_count}}};
    if (!array_alloc_zeroed(&blocks, array_get_element_count(&blocks), err))
        return false;
    for (int64_t i = 0; i < plan->filter_count * tap_count; i++) {
        int64_t point = i / tap_count * point_count, stride = 1,
                remainder = leading_zero_count + i % tap_count;
        for (int axis = LAST_AXIS; remainder;
             stride *= tiling->block[axis], remainder /= tiling->box.taps[axis--])
            point +=
                wrap_index(-(remainder % tiling->box.taps[axis]), tiling->block[axis]) * stride;
        real_set(blocks.data, plan->context.precision, 2 * point, weights[i] / (double)point_count);
    }
    plan->fft = FOR_DEVICE(plan->context.device, conv_create_fft_cpu,
                           conv_create_fft_cuda)(tiling, &blocks, err);
    return plan->fft != nullptr;
}

static void log_method(const ConvPlan *plan) {
    Shape block = {};
    for (int axis = 0; !plan->passes && axis < CONV_AXES; axis++)
        if (plan->tiling.block[axis] > 1)
            block.size[block.ndim++] = plan->tiling.block[axis];
    if (!plan->passes)
        context_log_method(&plan->context, "method: fft, in blocks of %s",
                           format_shape(&block).text);
    for (int i = 0; plan->passes && i < plan->filter_count; i++)
        context_log_method(&plan->context,
                           plan->passes[i].count > 1 ? "method: direct, separable, in %d passes"
                                                     : "method: direct, in %d pass",
                           plan->passes[i].count);
}

bool conv_plan_create(ConvPlan *plan, const ConvFilters *filters, const Context *context,
                      Error *err) {
    if (!conv_plan_choose(plan, filters, context, err))
        return false;
    log_method(plan);
    return plan->passes ? prepare_direct(plan, err) : prepare_fft(plan, filters, err);
}

void conv_plan_destroy(ConvPlan *plan) {
    free_passes(plan);
    if (plan->fft)
        plan->fft->destroy(plan->fft);
    array_free(&plan->weights);
    array_free(&plan->intermediates[0]);
    array_free(&plan->intermediates[1]);
    *plan = (ConvPlan){};
}

bool conv_plan_accepts_pixels(const ConvPlan *plan) {
    return plan->passes && plan->filter_count == 1 && plan->passes->count == 2 &&
           count_fused_passes(plan, plan->passes, 0) == 2 &&
           conv_fused_accepts_pixels(plan->passes->boxes);
}

bool conv_plan_run(const ConvPlan *plan, const ConvData *data, Error *err) {
    if (plan->fft)
        return plan->fft->run(plan->fft, data, err);
    ConvDirect *direct =
        FOR_DEVICE(plan->context.device, conv_run_direct_cpu, conv_run_direct_cuda);
    const int64_t size = dtype_get_size(plan->weights.dtype);
    const char *weights = plan->weight_data;
    for (int filter = 0; filter < plan->filter_count; filter++) {
        const ConvPasses *passes = &plan->passes[filter];
        ConvData step = *data;
        for (int i = 0; i < passes->count; step.in = step.out) {
            const int end = i + count_fused_passes(plan, passes, i);
            step.out = end < passes->count
                           ? plan->intermediate_data[i % 2]
                           : (char *)data->out + filter * data->filter_stride * size;
            if (!(end == i + 1 ? direct : conv_run_fused_cpu)(&passes->boxes[i], weights, &step,
                                                              err))
                return false;
            for (; i < end; i++)
                weights += conv_count_elements(passes->boxes[i].taps) * size;
        }
    }
    return true;
}
