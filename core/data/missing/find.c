#include "core/data/missing/find.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/base/runtime.h"

Reals make_reals(const void *data, DType dtype) {
    return (Reals){(void *)data, dtype_get_precision(dtype), dtype_get_component_count(dtype)};
}

bool is_missing(Reals reals, int64_t element) {
    return !isfinite(real_get(reals.data, reals.precision, element * reals.component_count)) ||
           !isfinite(
               real_get(reals.data, reals.precision, (element + 1) * reals.component_count - 1));
}

// Whether the current job has read a value that risks overflow. A job reads its data on its own
// thread, and resets the flag when it starts.
static bool *get_overflow_risk_flag(void) {
    static const StateKind kind = {.scope = SCOPE_THREAD, .size = sizeof(bool)};
    return runtime_get_state(&kind);
}

void reset_overflow_risk(void) {
    *get_overflow_risk_flag() = false;
}

void record_overflow_risk(void) {
    *get_overflow_risk_flag() = true;
}

bool get_overflow_risk(void) {
    return *get_overflow_risk_flag();
}

// A missing value has every exponent bit set, so adding one to the exponent carries into the sign
// bit. A larger increment also detects large values. Unlike isfinite, this vectorises.
static bool has_missing_in_block(Reals reals, int64_t first, int64_t end, bool includes_large) {
    const bool is_single = reals.precision == PRECISION_SINGLE;
    const uint64_t exponent_mask = is_single ? 0x7f8000007f800000 : 0x7ff0000000000000;
    const uint64_t exponent_increment =
        includes_large ? (is_single ? FLT_MAX_EXP : DBL_MAX_EXP) + 1 - OVERFLOW_RISK_EXPONENT : 1;
    const uint64_t increments =
        exponent_increment * (is_single ? 0x0080000000800000 : 0x0010000000000000);
    const int64_t size = reals.component_count * (is_single ? 4 : 8);
    const char *bytes = (const char *)reals.data + first * size;
    uint64_t carries = 0;
    for (int64_t i = 0; i < (end - first) * size / 8; i++) {
        uint64_t word = 0;
        memcpy(&word, bytes + 8 * i, 8);
        carries |= (word & exponent_mask) + increments;
    }
    // With an odd number of floats, the last one is not part of any word.
    return (carries & ~exponent_mask) || is_missing(reals, end - 1);
}

static int64_t search_range(Reals reals, int64_t first, int64_t end, bool *has_large_values) {
    enum { BLOCK_SIZE = 512 };
    if (first < end && is_missing(reals, first))
        return first;
    for (; first < end; first += BLOCK_SIZE) {
        const int64_t block_end = min64(first + BLOCK_SIZE, end);
        const bool includes_large = !*has_large_values;
        if (!has_missing_in_block(reals, first, block_end, includes_large))
            continue;
        int64_t index = first;
        while (index < block_end && !is_missing(reals, index))
            index++;
        if (index < block_end)
            return index;
        *has_large_values = true;
    }
    return end;
}

int64_t find_missing(Reals reals, int64_t first, int64_t end) {
    return search_range(reals, first, end, get_overflow_risk_flag());
}

int64_t find_first_missing(Reals reals, int64_t count) {
    enum { TASK_SIZE = 1 << 18 };
    int64_t first_index = count;
    bool has_large_values = get_overflow_risk();
#pragma omp parallel for reduction(min : first_index)                                              \
    reduction(|| : has_large_values) if (count > 16 * TASK_SIZE)
    for (int64_t first = 0; first < count; first += TASK_SIZE) {
        const int64_t end = min64(first + TASK_SIZE, count);
        const int64_t index = search_range(reals, first, end, &has_large_values);
        first_index = index < end ? min64(first_index, index) : first_index;
    }
    *get_overflow_risk_flag() = has_large_values;
    return first_index;
}

void scan_for_overflow_risk(Reals reals, int64_t count) {
    for (int64_t first = find_first_missing(reals, count); first < count && !get_overflow_risk();)
        first = find_missing(reals, first + 1, count);
}

static bool search_on_host(Reals reals, int64_t count, bool *has_missing, bool *, Error *) {
    *has_missing = find_first_missing(reals, count) < count;
    return true;
}

bool find_missing_on(Device device, Reals reals, int64_t count, bool *has_missing, Error *err) {
    bool has_large_values = false;
    if (!FOR_DEVICE(device, search_on_host, gpu_find_missing)(reals, count, has_missing,
                                                              &has_large_values, err))
        return false;
    if (has_large_values)
        record_overflow_risk();
    return true;
}
