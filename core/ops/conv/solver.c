#include "core/ops/conv/problem.h"

#include <string.h>

#include "core/base/cache.h"
#include "core/base/memory.h"
#include "core/cpu/denormals.h"
#include "core/data/array/broadcast.h"

// The channels of a stream reuse their plans, but caching all plans of a large batch would exhaust
// memory.
enum { MAX_CACHED_PLANS = 64 };

// Plans with their cache key, so that the next input of a batch can reuse them.
struct ConvPlans {
    ConvSolver key; // its weights are a copy, in the same allocation
    int64_t count;
    ConvPlan items[];
};

static int64_t get_weight_bytes(const ConvProblem *problem) {
    return shape_get_element_count(&problem->kernel_batch) * problem->filter_count *
           conv_count_elements(problem->box.taps) * (int64_t)sizeof(double);
}

static bool plans_match(const void *entry, const void *key) {
    const ConvSolver *cached = &((const ConvPlans *)entry)->key, *requested = key;
    const ConvProblem *a = &cached->problem, *b = &requested->problem;
    return conv_box_equal(&a->box, &b->box) && a->method == b->method &&
           a->filter_count == b->filter_count && shape_equal(&a->kernel_batch, &b->kernel_batch) &&
           context_plans_are_compatible(&cached->context, &requested->context) &&
           memcmp(a->weights, b->weights, get_weight_bytes(a)) == 0;
}

static void destroy_plans(void *entry) {
    ConvPlans *plans = entry;
    for (int64_t i = 0; i < plans->count; i++)
        conv_plan_destroy(&plans->items[i]);
    memory_free(plans);
}

static const CacheKind cached_plans = {plans_match, destroy_plans, PLAN_MAX_AGE};

static ConvPlans *find_plans(const ConvSolver *solver, Error *err) {
    ConvPlans *plans = cache_take(&cached_plans, 0, solver);
    if (plans)
        return plans;
    const int64_t count = min64(shape_get_element_count(&solver->problem.kernel_batch),
                                MAX_CACHED_PLANS + 1),
                  bytes = get_weight_bytes(&solver->problem);
    plans =
        memory_alloc_zeroed(1, (int64_t)(sizeof *plans + count * sizeof(ConvPlan)) + bytes, err);
    if (plans) {
        plans->key = *solver, plans->count = count;
        plans->key.problem.weights = memcpy(plans->items + count, solver->problem.weights, bytes);
    }
    return plans;
}

int conv_get_pixel_bytes(const ConvProblem *problem, DType dtype, const Context *context) {
    const bool is_supported = (dtype == DTYPE_U8 || dtype == DTYPE_U16) &&
                              context->device == DEVICE_CPU &&
                              context->precision == PRECISION_SINGLE &&
                              shape_get_element_count(&problem->kernel_batch) == 1;
    return is_supported ? dtype_get_size(dtype) : 0;
}

static bool run_plan(ConvSolver *solver, const ConvPlan *plan, ConvData data, Error *err) {
    const int64_t count = conv_count_elements(solver->problem.box.in);
    if (!solver->pixel_bytes || conv_plan_accepts_pixels(plan)) {
        data.pixel_bytes = solver->pixel_bytes;
        return conv_plan_run(plan, &data, err);
    }
    if (!scratch_reserve(&solver->converted_pixels, DEVICE_CPU, count * (int64_t)sizeof(float),
                         err))
        return false;
    dtype_convert(solver->converted_pixels.data, DTYPE_F32, data.in,
                  solver->pixel_bytes == 1 ? DTYPE_U8 : DTYPE_U16, count);
    data.in = solver->converted_pixels.data;
    return conv_plan_run(plan, &data, err);
}

static bool run_planes(ConvSolver *solver, const void *in, void *out, Error *err) {
    const ConvProblem *problem = &solver->problem;
    const ConvBox *box = &problem->box;
    const int64_t kernel_count = shape_get_element_count(&problem->kernel_batch),
                  size = get_real_size(solver->context.precision);
    if (!solver->plans)
        solver->plans = find_plans(solver, err);
    if (!solver->plans)
        return false;
    for (int64_t plane = 0; plane < (kernel_count > 1 ? box->out[0] : 1); plane++) {
        const int64_t kernel =
            broadcast_get_operand_plane(&problem->out_batch, &problem->kernel_batch, plane);
        const int64_t source =
            broadcast_get_operand_plane(&problem->out_batch, &problem->in_batch, plane);
        const ConvFilters filters = conv_problem_get_filters(problem, kernel);
        const ConvData data = {
            .precision = solver->context.precision,
            .in = (const char *)in + source * conv_multiply_sizes(box->in, 1, CONV_AXES) * size,
            .out = (char *)out + plane * conv_multiply_sizes(box->out, 1, CONV_AXES) * size,
            .filter_stride = conv_count_elements(box->out)};
        ConvPlan *plan = &solver->plans->items[min64(kernel, MAX_CACHED_PLANS)];
        if (kernel >= MAX_CACHED_PLANS)
            conv_plan_destroy(plan);
        if ((!plan->filter_count && !conv_plan_create(plan, &filters, &solver->context, err)) ||
            !run_plan(solver, plan, data, err)) {
            conv_plan_destroy(plan);
            return false;
        }
        solver->context.logs_methods = false; // log the method only once
    }
    return true;
}

static bool can_flush_denormals(ConvSolver *solver, const void *in) {
    enum { MIN_FLUSH_COUNT = 1 << 16 };
    const ConvProblem *problem = &solver->problem;
    const int64_t count = conv_count_elements(problem->box.in);
    if (solver->context.device != DEVICE_CPU || solver->pixel_bytes || count < MIN_FLUSH_COUNT)
        return false;
    solver->can_flush_denormals =
        solver->can_flush_denormals ||
        (are_denormals_negligible(in, precision_get_real_dtype(solver->context.precision), count) &&
         are_denormals_negligible(problem->weights, DTYPE_F64,
                                  conv_count_elements(problem->box.taps)));
    return solver->can_flush_denormals;
}

bool conv_solver_run(ConvSolver *solver, const void *in, void *out, Error *err) {
    const bool flushes_denormals = can_flush_denormals(solver, in);
    if (flushes_denormals)
        denormals_set_team_flush(true);
    const bool ok = run_planes(solver, in, out, err);
    if (flushes_denormals)
        denormals_set_team_flush(false);
    return ok;
}

bool conv_solver_uses_fft(const ConvSolver *solver) {
    return solver->plans->items->fft != nullptr;
}

void conv_solver_release(ConvSolver *solver) {
    if (solver->plans)
        cache_put(&cached_plans, 0, solver->plans);
    solver->plans = nullptr;
    scratch_free(&solver->converted_pixels);
}
