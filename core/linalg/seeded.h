// Counter-based pseudorandom numbers, identical on every run and device.
#pragma once

#include "core/base/numbers.h"

// The mixing step of SplitMix64.
PORTABLE uint64_t get_seeded_bits(uint64_t index) {
    uint64_t bits = (index + 1) * 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

// Returns a uniform value in [0, 1).
PORTABLE double get_seeded_uniform(uint64_t index) {
    return (double)(int64_t)(get_seeded_bits(index) >> 11) * 0x1p-53;
}
