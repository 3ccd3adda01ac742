#include "core/ops/xcorr/filter.h"

#include "core/base/memory.h"
#include "core/data/array/reals.h"
#include "core/ops/conv/parts.h"
#include "core/ops/xcorr/method.h"

// Omits the axes that have size 1 in the result, which frees a dimension for a leading axis of size
// `component_count`.
static Shape make_component_batch(const Pairs *pairs, const Shape *batch, int component_count) {
    Shape shape = {pairs->component_count > 1, {component_count}};
    for (int axis = 0; axis < batch->ndim; axis++)
        if (pairs->batch.size[axis] > 1)
            shape.size[shape.ndim++] = batch->size[axis];
    return shape;
}

static bool read_operand(const Pairs *pairs, const Context *context, const void *src, int64_t count,
                         Array *array, Error *err) {
    *array = (Array){.dtype = get_float_dtype(pairs->component_count > 1, context->precision),
                     .shape = {1, {count}}};
    return array_alloc(array, err) &&
           device_read(context->device, array->data, src, array_get_byte_count(array), err);
}

bool xcorr_filter_make(ConvSolver *solver, const Surfaces *surfaces, ConvMethod method,
                       const Context *context, Error *err) {
    const Pairs *pairs = &surfaces->pairs;
    const int component_count = pairs->component_count;
    const int64_t tap_count = xcorr_count_elements(pairs->b),
                  count = pairs->b_plane_count * tap_count;
    double *weights = memory_alloc(count * component_count, sizeof *weights, err);
    *solver = (ConvSolver){
        .problem = {.box = xcorr_make_conv_box(pairs, true),
                    .method = method,
                    .in_batch = make_component_batch(pairs, &pairs->a_batch, component_count),
                    .kernel_batch = make_component_batch(pairs, &pairs->b_batch, 1),
                    .out_batch = make_component_batch(pairs, &pairs->batch, component_count),
                    .filter_count = component_count,
                    .weights = weights,
                    .is_data_complex = component_count > 1,
                    .has_complex_kernels = component_count > 1},
        .context = *context};
    Array b = {};
    const bool ok = weights && read_operand(pairs, context, surfaces->b, count, &b, err);
    for (int64_t i = 0; ok && i < count; i += tap_count)
        for (int part = 0; part < component_count; part++)
            for (int64_t k = 0; k < tap_count; k++)
                *weights++ = (part ? -1 : 1) *
                             real_get(b.data, context->precision, (i + k) * component_count + part);
    array_free(&b);
    return ok;
}

static bool run_complex(ConvSolver *solver, const Surfaces *surfaces, Error *err) {
    const Pairs *pairs = &surfaces->pairs;
    const Context *context = &solver->context;
    const int64_t count = pairs->plane_count * xcorr_count_elements(pairs->out);
    Array a = {},
          results = {.dtype = precision_get_real_dtype(context->precision),
                     .shape = {2, {4, count}}},
          joined = {.dtype = precision_get_complex_dtype(context->precision),
                    .shape = {1, {count}}};
    const bool is_split =
        read_operand(pairs, context, surfaces->a,
                     pairs->a_plane_count * xcorr_count_elements(pairs->a), &a, err) &&
        conv_split_parts(&a, context->precision, err);
    const void *in = is_split ? array_move_to_device(&a, a.dtype, context->device, err) : nullptr;
    void *out = in ? array_alloc_on(&results, context->device, err) : nullptr;
    const bool ok = out && array_alloc(&joined, err) && conv_solver_run(solver, in, out, err) &&
                    conv_join_parts(&solver->problem, &results, &joined, err) &&
                    device_write(context->device, surfaces->out, joined.data,
                                 array_get_byte_count(&joined), err);
    array_free(&a), array_free(&results), array_free(&joined);
    return ok;
}

bool xcorr_filter_run(ConvSolver *solver, const Surfaces *surfaces, Error *err) {
    return surfaces->pairs.component_count > 1
               ? run_complex(solver, surfaces, err)
               : conv_solver_run(solver, surfaces->a, surfaces->out, err);
}

void xcorr_filter_free(ConvSolver *solver) {
    conv_solver_release(solver);
    conv_problem_free(&solver->problem);
}
