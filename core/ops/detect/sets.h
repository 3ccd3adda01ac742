// A concurrent union-find structure for both devices. A parent's index is never greater than its
// child's, so a set's root is its first member for any order of joins.
#pragma once

#include "core/base/numbers.h"

// All atomic operations are relaxed; the barrier at the end of a step orders memory.
#ifdef __CUDA_ARCH__
#define ATOMIC_LOAD_RELAXED(address) __ldcg(address)
#define ATOMIC_STORE_RELAXED(address, value) __stcg(address, value)
#else
#define ATOMIC_LOAD_RELAXED(address) __atomic_load_n(address, __ATOMIC_RELAXED)
#define ATOMIC_STORE_RELAXED(address, value) __atomic_store_n(address, value, __ATOMIC_RELAXED)
#endif

// Stores `value` if `*address` equals `expected`, and returns the previous value.
PORTABLE int32_t atomic_compare_swap(int32_t *address, int32_t expected, int32_t value) {
#ifdef __CUDA_ARCH__
    return atomicCAS(address, expected, value);
#else
    __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
    return expected;
#endif
}

PORTABLE void atomic_min_i64(int64_t *address, int64_t value) {
    int64_t current = ATOMIC_LOAD_RELAXED(address);
#ifdef __CUDA_ARCH__
    if (value < current)
        atomicMin((long long *)address, (long long)value);
#else
    while (value < current && !__atomic_compare_exchange_n(address, &current, value, true,
                                                           __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
#endif
}

PORTABLE void atomic_set_bits(uint64_t *address, uint64_t bits) {
#ifdef __CUDA_ARCH__
    atomicOr((unsigned long long *)address, (unsigned long long)bits);
#else
    __atomic_fetch_or(address, bits, __ATOMIC_RELAXED);
#endif
}

// Uses path halving. When all members of a chain call it concurrently, it acts as pointer jumping.
PORTABLE int32_t set_find_root(int32_t *parents, int32_t member) {
    for (;;) {
        const int32_t parent = ATOMIC_LOAD_RELAXED(&parents[member]);
        if (parent == member)
            return member;
        const int32_t grandparent = ATOMIC_LOAD_RELAXED(&parents[parent]);
        if (grandparent == parent)
            return parent;
        ATOMIC_STORE_RELAXED(&parents[member], grandparent);
        member = grandparent;
    }
}

PORTABLE void set_join(int32_t *parents, int32_t a, int32_t b) {
    for (;;) {
        a = set_find_root(parents, a);
        b = set_find_root(parents, b);
        const int32_t lower = a < b ? a : b, higher = a < b ? b : a;
        if (a == b)
            return;
        a = atomic_compare_swap(&parents[higher], higher, lower);
        if (a == higher)
            return;
        b = lower;
    }
}
