#include "core/ops/xcorr/problem.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/base/memory.h"
#include "core/data/axes/coordinates.h"

typedef struct {
    char text[768];
} ShapeDescription;

static ShapeDescription describe_operands(const XcorrParams *params, const Array *a,
                                          const Array *b) {
    ShapeDescription description;
    snprintf(description.text, sizeof description.text, "its shape is %s and %s is %s",
             format_shape(&a->shape).text, params->other ? params->other_name : "its partner",
             format_shape(&b->shape).text);
    return description;
}

static bool broadcast_operands(Pairs *pairs, const Shape *a, const Shape *b, int dims) {
    BatchShapes batches;
    if (!broadcast_batches(a, dims, b, dims, &batches))
        return false;
    pairs->batch = batches.result, pairs->a_batch = batches.a, pairs->b_batch = batches.b;
    pairs->plane_count = shape_get_element_count(&pairs->batch);
    pairs->a_plane_count = shape_get_element_count(&pairs->a_batch);
    pairs->b_plane_count = shape_get_element_count(&pairs->b_batch);
    return true;
}

static bool choose_lags(XcorrProblem *problem, const XcorrParams *params, const Axes *axes,
                        const ShapeDescription *description, Error *err) {
    Pairs *pairs = &problem->pairs;
    bool is_a_larger = false, is_b_larger = false;
    int64_t count = pairs->plane_count;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t n = pairs->a[axis], k = pairs->b[axis];
        int64_t first = params->mode == CONV_FULL   ? 1 - k
                        : params->mode == CONV_SAME ? -(k / 2)
                                                    : min64(0, n - k);
        int64_t last = params->mode == CONV_FULL   ? n - 1
                       : params->mode == CONV_SAME ? first + n - 1
                                                   : max64(0, n - k);
        double lag_limit = INFINITY;
        if (params->has_max_lag && AXIS_LAST - axis < problem->dims &&
            !axis_convert_length(axes_get_from_end(axes, AXIS_LAST - axis), params->max_lag,
                                 &lag_limit, err))
            return false;
        const int64_t max_lag = (int64_t)fmin(lag_limit, 0x1p62);
        if (params->other_offsets)
            problem->offsets[axis] = params->other_offsets[AXIS_LAST - axis];
        const int64_t zero_lag = llround(problem->offsets[axis]);
        first = max64(first, zero_lag - max_lag);
        last = min64(last, zero_lag + max_lag);
        if (first > last)
            return fail(err, "%s, so no lag of --mode %s is within --max-lag %.15g%s",
                        description->text, conv_mode_names[params->mode], params->max_lag.value,
                        params->max_lag.unit);
        pairs->lag[axis] = first, pairs->out[axis] = last - first + 1;
        count = multiply_sizes(count, pairs->out[axis]);
        is_a_larger |= n > k, is_b_larger |= k > n;
    }
    if (is_b_larger && params->normalization == NORMALIZE_ZNCC)
        return fail(err, "%s: the template is larger than the scene, which comes first",
                    description->text);
    if (is_a_larger && is_b_larger && params->mode == CONV_VALID)
        return fail(err, "%s: neither fits in the other, so nothing is valid; use --mode full",
                    description->text);
    return multiply_sizes(count, 16) >= 0 ||
           fail(err, "%s: the result is too large", description->text);
}

static bool validate_frames(const XcorrProblem *problem, const FlowParams *flow,
                            const ShapeDescription *description, Error *err) {
    const Pairs *pairs = &problem->pairs;
    if (problem->dims != 2)
        return fail(err, "%s: --window compares frames of 2 axes, not %d; see --dims",
                    description->text, problem->dims);
    if (pairs->a[1] != pairs->b[1] || pairs->a[2] != pairs->b[2])
        return fail(err, "%s: --window compares frames of one size", description->text);
    return flow->search <= min64(pairs->a[1], pairs->a[2]) ||
           fail(err,
                "a search area of %" PRId64 " does not fit in its %" PRId64 "x%" PRId64
                " pixels; lower --search or --window",
                flow->search, pairs->a[2], pairs->a[1]);
}

bool xcorr_problem_make(XcorrProblem *problem, const XcorrParams *params, const Dataset *dataset,
                        const Context *context, Error *err) {
    const Array *a = dataset_get_main(dataset), *b = params->other ? params->other : a;
    *problem = (XcorrProblem){.b = b};
    if (!dataset_require_plain(dataset, err) ||
        !dataset_resolve_dims(dataset, context->dims, XCORR_MAX_DIMS, &problem->dims, err))
        return false;
    const ShapeDescription description = describe_operands(params, a, b);
    Pairs *pairs = &problem->pairs;
    for (int reverse_index = 0; reverse_index < AXES; reverse_index++) {
        pairs->a[AXIS_LAST - reverse_index] =
            reverse_index < problem->dims ? shape_get_size_from_end(&a->shape, reverse_index) : 1;
        pairs->b[AXIS_LAST - reverse_index] =
            reverse_index < problem->dims ? shape_get_size_from_end(&b->shape, reverse_index) : 1;
    }
    pairs->component_count = dtype_is_complex(a->dtype) || dtype_is_complex(b->dtype) ? 2 : 1;
    if (array_get_element_count(a) == 0 || array_get_element_count(b) == 0)
        return fail(err, "%s: there is nothing to correlate", description.text);
    if (!broadcast_operands(pairs, &a->shape, &b->shape, problem->dims))
        return fail(err, "%s: the axes before the last %d do not broadcast; see --dims",
                    description.text, problem->dims);
    pairs->is_absolute = params->is_absolute;
    const bool is_centered =
        params->normalization == NORMALIZE_ZNCC || params->normalization == NORMALIZE_PEARSON;
    if ((a->has_missing_values || b->has_missing_values) && !is_centered)
        return fail(err,
                    "%s has missing values, which only --normalize pearson leaves out; or use "
                    "--missing zero or interpolate",
                    a->has_missing_values ? "it" : params->other_name);
    if ((params->fmin > 0 || params->fmax > 0) && problem->dims > 1)
        return fail(err, "--fmin and --fmax are for signals, and this is %d-D", problem->dims);
    if (pairs->component_count > 1 && (params->flow.window || is_centered))
        return fail(err, "%s compares real numbers, and %s is complex; use --normalize coeff",
                    normalization_names[params->normalization],
                    dtype_is_complex(a->dtype) ? "this" : params->other_name);
    if (params->normalization == NORMALIZE_PHAT && params->method == METHOD_DIRECT)
        return fail_usage(err, "phat works on the spectrum; leave out --method direct");
    Axes axes;
    return params->flow.window ? validate_frames(problem, &params->flow, &description, err)
                               : axes_make_uniform(dataset, a, &axes, err) &&
                                     choose_lags(problem, params, &axes, &description, err);
}
