// Declarations and lifting helpers shared by the CUDA DWT kernels.
#pragma once

#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/ops/dwt/lifting.h"
#include "core/ops/dwt/plan.h"
}

// Each launcher enqueues passes of a plan on the default stream.

// Launches any one-axis pass.
bool dwt_launch_axis(const DwtPlan *plan, const DwtPass *pass, Error *err);
// Launches a pass on both axes, for a filter bank that dwt_bank_is_supported accepts.
bool dwt_launch_bank(const DwtPlan *plan, const DwtPass *pass, Error *err);
bool dwt_bank_is_supported(const DwtRule *rule);
// Launches `count` consecutive lifted two-axis passes.
bool dwt_launch_lifted(const DwtPlan *plan, const DwtPass *passes, int count, Error *err);

// Calls `work` with a typed pointer to a pass's image, which a forward pass reads as it is stored.
template <typename T, typename Work>
__device__ inline void dispatch_image_type(const void *image, DType dtype, Work work) {
    if (dtype == DTYPE_U8)
        work((const uint8_t *)image);
    else if (dtype == DTYPE_U16)
        work((const uint16_t *)image);
    else
        work((const T *)image);
}

// An integer T selects cdf53, and a floating-point T selects cdf97.
template <typename T>
constexpr int STEP_COUNT = std::is_integral_v<T> ? CDF53_STEPS : CDF97_STEPS;

template <bool INVERSE, typename T>
__device__ inline T apply_lifting_step(int step, T middle, T before, T after) {
    if constexpr (std::is_integral_v<T>) {
        using Word = std::make_unsigned_t<T>; // wraps on coefficients edited out of range
        const IntegerLiftingStep rule = cdf53_get_step(INVERSE, step);
        const Word change = (T)((Word)before + (Word)after + rule.rounding) >> rule.shift;
        return rule.is_addition ? middle + change : middle - change;
    } else {
        return middle + (before + after) * (T)cdf97_get_factor(INVERSE, step);
    }
}

// Replaces samples `first` and `second` with the finished ones from STEP_COUNT positions earlier.
// `state` holds each step's previous sample.
template <bool INVERSE, typename T>
__device__ inline void lift_stream(T (&state)[STEP_COUNT<T>], T &first, T &second) {
#pragma unroll
    for (int step = 0; step < STEP_COUNT<T>; step++) {
        const T before = state[step];
        state[step] = second;
        second = apply_lifting_step<INVERSE>(step, first, before, second);
        first = before;
    }
}

// Applies the cdf97 band scaling for one axis, or for two. Integers are unchanged.
template <bool INVERSE, typename T>
__device__ inline T scale_band(T value, bool high) {
    return std::is_integral_v<T> ? value : value * (T)cdf97_get_scale(INVERSE, high);
}

template <bool INVERSE, typename T>
__device__ inline T scale_band(T value, bool is_high_y, bool is_high_x) {
    if (std::is_integral_v<T> || is_high_y != is_high_x)
        return value;
    return value * (T)(cdf97_get_scale(INVERSE, is_high_y) * cdf97_get_scale(INVERSE, is_high_x));
}
