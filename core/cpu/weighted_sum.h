// A weighted sum of arrays of Real, for *.simd.c files.
#pragma once

#include "core/cpu/vector.h"

static inline void compute_weighted_sum(Real *out, int64_t length, const Real *const *inputs,
                                        const Real *weights, int input_count) {
    enum { UNROLL_FACTOR = 8 }; // enough to hide an addition's latency
    int64_t offset = 0;
    for (; offset + (int64_t)UNROLL_FACTOR * LANES <= length;
         offset += (int64_t)UNROLL_FACTOR * LANES) {
        Vector sums[UNROLL_FACTOR] = {};
        for (int input = 0; input < input_count; input++) {
#pragma GCC unroll 8
            for (int64_t k = 0; k < UNROLL_FACTOR; k++)
                sums[k] += vector_load(inputs[input] + offset + k * LANES) * weights[input];
        }
#pragma GCC unroll 8
        for (int64_t k = 0; k < UNROLL_FACTOR; k++)
            vector_store(out + offset + k * LANES, sums[k]);
    }
    for (; offset + LANES <= length; offset += LANES) {
        Vector sum = {};
        for (int input = 0; input < input_count; input++)
            sum += vector_load(inputs[input] + offset) * weights[input];
        vector_store(out + offset, sum);
    }
    for (; offset < length; offset++) {
        Real sum = 0;
        for (int input = 0; input < input_count; input++)
            sum += inputs[input][offset] * weights[input];
        out[offset] = sum;
    }
}
