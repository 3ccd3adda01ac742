// The instruction sets that kernels are built for, and the choice among them.
//
// A file named *.simd.c is compiled once for each precision and each level of the build. It ends in
// a table of function pointers, named with SIMD_VARIANT; its caller picks one from SIMD_TABLES.
#pragma once

#include <build_config.h>

#include "core/base/error.h"

typedef enum { SIMD_BASELINE, SIMD_AVX2, SIMD_AVX512, SIMD_LEVELS } SimdLevel;

extern const char *const simd_names[SIMD_LEVELS];

// Whether the build has kernels for `level`, and this CPU can run them.
bool simd_is_supported(SimdLevel level);
// Fails if this CPU can run none of the build's levels. No kernel may be called then.
[[nodiscard]] bool simd_check_cpu(Error *err);
// The level in use: the best supported, unless simd_select_level chose another for this call.
SimdLevel simd_get_level(void);
void simd_select_level(SimdLevel level);

#define SIMD_DECLARE_TABLES(LEVEL, level, Type, name)                                              \
    extern const Type name##_##level##_single, name##_##level##_double;
#define SIMD_LIST_TABLES(LEVEL, level, Type, name)                                                 \
    [SIMD_##LEVEL] = {&name##_##level##_single, &name##_##level##_double},

// Defines `static const Type *const name[SIMD_LEVELS][2]`, indexed by level and Precision.
#define SIMD_TABLES(Type, name)                                                                    \
    FOR_EACH_SIMD_LEVEL(SIMD_DECLARE_TABLES, Type, name)                                           \
    static const Type *const name[SIMD_LEVELS][2] = {                                              \
        FOR_EACH_SIMD_LEVEL(SIMD_LIST_TABLES, Type, name)}
