#include "core/ops/conv/passes.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/ops/conv/costs.h"

// Advances `index` to the next element of a box of `sizes`, in row-major order.
static void advance_index(int64_t *index, const int64_t *sizes) {
    for (int axis = LAST_AXIS; axis >= 0 && ++index[axis] == sizes[axis]; axis--)
        index[axis] = 0;
}

// Returns the bounding box of the nonzero `weights`, and copies its weights to `trimmed_weights`.
static ConvBox trim_zero_borders(const ConvBox *box, const double *weights,
                                 double *trimmed_weights) {
    int64_t first[CONV_AXES] = {}, last[CONV_AXES] = {}, index[CONV_AXES] = {};
    const int64_t count = conv_count_elements(box->taps);
    bool has_nonzero = false;
    for (int64_t i = 0; i < count; i++, advance_index(index, box->taps)) {
        for (int axis = 0; weights[i] != 0 && axis < CONV_AXES; axis++) {
            first[axis] = has_nonzero ? min64(first[axis], index[axis]) : index[axis];
            last[axis] = max64(last[axis], index[axis]);
        }
        has_nonzero |= weights[i] != 0;
    }
    for (int64_t i = 0; i < count; i++, advance_index(index, box->taps)) {
        bool is_inside = true;
        for (int axis = 0; axis < CONV_AXES; axis++)
            is_inside &= index[axis] >= first[axis] && index[axis] <= last[axis];
        if (is_inside)
            *trimmed_weights++ = weights[i];
    }
    ConvBox trimmed = *box;
    for (int axis = 0; axis < CONV_AXES; axis++) {
        trimmed.taps[axis] = last[axis] - first[axis] + 1;
        trimmed.origin[axis] += first[axis];
    }
    return trimmed;
}

// A separable filter is the outer product of the lines through its largest weight. Writes those
// lines to `factors`, with the scale in the last. Returns whether their product equals `weights`
// within rounding error.
static bool factorize_filter(const ConvBox *box, const double *weights, Precision precision,
                             double *factors) {
    const int64_t count = conv_count_elements(box->taps);
    int64_t pivot = 0, index[CONV_AXES] = {};
    for (int64_t i = 0; i < count; i++)
        pivot = fabs(weights[i]) > fabs(weights[pivot]) ? i : pivot;
    const double *lines[CONV_AXES];
    int64_t stride = count;
    for (int axis = 0; axis < CONV_AXES; factors += box->taps[axis++]) {
        stride /= box->taps[axis];
        const int64_t start = pivot - pivot / stride % box->taps[axis] * stride;
        for (int64_t k = 0; k < box->taps[axis]; k++)
            factors[k] = weights[start + k * stride] / (axis == LAST_AXIS ? 1 : weights[pivot]);
        lines[axis] = factors;
    }
    double error_sum = 0, magnitude_sum = 0;
    for (int64_t i = 0; i < count; i++, advance_index(index, box->taps)) {
        double product = 1;
        for (int axis = 0; axis < CONV_AXES; axis++)
            product *= lines[axis][index[axis]];
        error_sum += fabs(product - weights[i]);
        magnitude_sum += fabs(weights[i]);
    }
    return error_sum <= magnitude_sum * (precision == PRECISION_DOUBLE ? 1e-14 : 3e-7);
}

// Makes one pass for the last axis and for each other non-identity axis. `passes->weights` holds
// the factors, and is compacted to omit those of identity axes, which are 1.
static void split_by_axis(ConvPasses *passes, const ConvBox *box, const Context *context) {
    const double *factors = passes->weights;
    for (int axis = 0; axis < CONV_AXES; factors += box->taps[axis++]) {
        if (axis < LAST_AXIS && conv_box_is_identity_axis(box, axis))
            continue;
        ConvBox pass = *box;
        for (int other = 0; other < CONV_AXES; other++)
            if (other != axis) {
                pass.in[other] = pass.out[other] = other < axis ? box->out[other] : box->in[other];
                pass.taps[other] = 1, pass.origin[other] = 0;
            }
        passes->boxes[passes->count] = conv_box_simplify(&pass);
        passes->seconds += conv_estimate_direct_seconds(&passes->boxes[passes->count++], context);
        for (int64_t k = 0; k < box->taps[axis]; k++)
            passes->weights[passes->weight_count++] = factors[k];
    }
}

bool conv_passes_plan(ConvPasses *passes, const ConvBox *box, const double *weights,
                      const Context *context, Error *err) {
    *passes = (ConvPasses){
        .count = 1, .weights = memory_alloc(conv_count_elements(box->taps), sizeof *weights, err)};
    if (!passes->weights)
        return false;
    const ConvBox trimmed = trim_zero_borders(box, weights, passes->weights);
    passes->boxes[0] = conv_box_simplify(&trimmed);
    passes->weight_count = conv_count_elements(trimmed.taps);
    passes->seconds = conv_estimate_direct_seconds(&passes->boxes[0], context);
    int64_t factor_count = 0;
    for (int axis = 0; axis < CONV_AXES; axis++)
        factor_count += trimmed.taps[axis];
    if (factor_count - LAST_AXIS >= passes->weight_count) // the kernel is already 1-D
        return true;

    ConvPasses split = {.weights = memory_alloc(factor_count, sizeof *weights, err)};
    if (!split.weights)
        return false;
    if (factorize_filter(&trimmed, passes->weights, context->precision, split.weights))
        split_by_axis(&split, &trimmed, context);
    const bool is_split_faster = split.count && split.seconds < passes->seconds;
    memory_free(is_split_faster ? passes->weights : split.weights);
    if (is_split_faster)
        *passes = split;
    return true;
}
