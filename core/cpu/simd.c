#include "core/cpu/simd.h"

#include "core/base/cache.h"
#include "core/base/runtime.h"

const char *const simd_names[SIMD_LEVELS] = {"baseline", "avx2", "avx512"};

// How many of the highest levels simd_select_level has excluded from this call.
static const StateKind excluded_count_state = {.scope = SCOPE_CALL, .size = sizeof(int)};

#define MARK_LEVEL(LEVEL, ...) [SIMD_##LEVEL] = true,
static const bool is_built[SIMD_LEVELS] = {FOR_EACH_SIMD_LEVEL(MARK_LEVEL)};

static bool cpu_supports(SimdLevel level) {
#ifdef __x86_64__
    if (level == SIMD_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (level == SIMD_AVX512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
#endif
    return level == SIMD_BASELINE;
}

bool simd_is_supported(SimdLevel level) {
    return is_built[level] && cpu_supports(level);
}

bool simd_check_cpu(Error *err) {
    if (simd_is_supported(simd_get_level()))
        return true;
    SimdLevel required = SIMD_BASELINE;
    while (required < SIMD_LEVELS - 1 && !is_built[required])
        required++;
    return fail(err,
                "this build requires a CPU with %s; rebuild gsig here, or with SIMD_LEVELS=all",
                simd_names[required]);
}

SimdLevel simd_get_level(void) {
    SimdLevel level = SIMD_LEVELS - 1;
    if (runtime_get_call())
        level -= *(const int *)runtime_get_state(&excluded_count_state);
    while (level > SIMD_BASELINE && !simd_is_supported(level))
        level--;
    return level;
}

void simd_select_level(SimdLevel level) {
    int *excluded_count = runtime_get_state(&excluded_count_state);
    *excluded_count = SIMD_LEVELS - 1 - (int)level;
    cache_clear(); // plans point to the kernels of one level
}
