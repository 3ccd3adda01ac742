// The arithmetic of the CPU kernels: pixel conversion, lifting and filter-bank sums.
#pragma once

#include "core/cpu/vector.h"
#include "core/ops/dwt/lifting.h"
#include "core/ops/dwt/plan.h"

// With `is_integer` (cdf53), the returned Real holds the bits of an integer.
INLINE Real load_sample(const void *row, DType dtype, bool is_integer, int64_t index) {
    if (dtype != DTYPE_U8 && dtype != DTYPE_U16)
        return ((const Real *)row)[index];
    const RealBits pixel =
        dtype == DTYPE_U8 ? ((const uint8_t *)row)[index] : ((const uint16_t *)row)[index];
    Real bits = 0;
    memcpy(&bits, &pixel, sizeof bits);
    return is_integer ? bits : (Real)(int)pixel;
}

// Unsigned, so that coefficients which were edited out of range wrap instead of overflowing.
typedef __typeof__(__builtin_choose_expr(sizeof(Real) == 8, (uint64_t)0, (uint32_t)0)) Word;
typedef Word Words __attribute__((vector_size(VECTOR_BYTES)));

INLINE int get_step_count(bool is_integer) {
    return is_integer ? CDF53_STEPS : CDF97_STEPS;
}

INLINE Vector apply_lifting_step(bool is_integer, bool inverse, int step, Vector middle,
                                 Vector before, Vector after) {
    if (!is_integer)
        return middle + (before + after) * (Real)cdf97_get_factor(inverse, step);
    const IntegerLiftingStep rule = cdf53_get_step(inverse, step);
    const Words change =
        (Words)((Mask)((Words)before + (Words)after + (Word)rule.rounding) >> rule.shift);
    return (Vector)(rule.is_addition ? (Words)middle + change : (Words)middle - change);
}

INLINE Real cdf97_get_band_scale(bool inverse, const DwtPass *pass, bool is_high_y,
                                 bool is_high_x) {
    return (Real)((pass->filters_y ? cdf97_get_scale(inverse, is_high_y) : 1) *
                  (pass->filters_x ? cdf97_get_scale(inverse, is_high_x) : 1));
}

typedef struct {
    int span;
    Real values[2][DWT_MAX_TAPS];
} FilterTaps;

static void taps_fill(FilterTaps *taps, const DwtPlan *plan) {
    taps->span = plan->rule.span;
    for (int t = 0; plan->rule.scheme == SCHEME_FILTERS && t < taps->span; t++)
        taps->values[0][t] = (Real)plan->taps[0][t], taps->values[1][t] = (Real)plan->taps[1][t];
}

// Computes both outputs of a filter bank from the same loads. Elements are read before they are
// written, so an output may alias the earliest input.
static void apply_filter_pair(const FilterTaps *taps, const Real *const *inputs, int64_t count,
                              Real *first, Real *second) {
    enum { UNROLL = 2 };
    for (int64_t i = 0; i < count; i += (int64_t)UNROLL * LANES) {
        Vector sums[2][UNROLL] = {};
        for (int t = 0; t < taps->span; t++)
            for (int64_t u = 0; u < UNROLL; u++) {
                const Vector input = vector_load(inputs[t] + i + u * LANES);
                sums[0][u] += input * taps->values[0][t];
                sums[1][u] += input * taps->values[1][t];
            }
        for (int64_t u = 0; u < UNROLL; u++) {
            vector_store(first + i + u * LANES, sums[0][u]);
            vector_store(second + i + u * LANES, sums[1][u]);
        }
    }
}
