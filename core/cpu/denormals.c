#include "core/cpu/denormals.h"

#include <math.h>
#include <stddef.h>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

bool are_denormals_negligible(const void *data, DType dtype, int64_t count) {
    enum { PROBE_COUNT = 64 };
    for (int64_t probe = 0; count && probe < PROBE_COUNT; probe++) {
        double value = 0;
        dtype_convert(&value, DTYPE_F64,
                      (const char *)data + count * probe / PROBE_COUNT * dtype_get_size(dtype),
                      dtype, 1);
        if (fabs(value) > 1e-9)
            return true;
    }
    return false;
}

void denormals_set_thread_flush(bool is_enabled) {
#ifdef __x86_64__
    const unsigned flush_bits = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;
    _mm_setcsr(is_enabled ? _mm_getcsr() | flush_bits : _mm_getcsr() & ~flush_bits);
#else
    (void)is_enabled;
#endif
}

void denormals_set_team_flush(bool is_enabled) {
#pragma omp parallel
    denormals_set_thread_flush(is_enabled);
}
