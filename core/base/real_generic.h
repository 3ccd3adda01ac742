// Marks a function that is written once for both back ends and both precisions. In C, include
// core/cpu/vector.h first, which defines `Real`.
#pragma once

#ifdef __CUDACC__
#define REAL_GENERIC                                                                               \
    extern "C++" template <typename Real>                                                          \
    __device__ inline
#else
#define REAL_GENERIC static inline
#endif
