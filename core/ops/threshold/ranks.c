#include "core/ops/threshold/ranks.h"

int64_t population_count_values(const Population *population) {
    int64_t count = 0;
    for (int i = 0; i < population->run_count; i++)
        count += population->runs[i].count;
    return count;
}

static bool count_digits(const Population *population, KeyPrefix prefix, int64_t *counts,
                         Error *err) {
    for (int i = 0; i < population->run_count; i++)
        if (!population->kernels->count_digits(&population->runs[i], prefix, counts, err))
            return false;
    return true;
}

// Returns the digit that contains `*rank`, and makes `*rank` relative to it; DIGIT_COUNT if it is
// out of range.
static int find_rank_digit(const int64_t *counts, int64_t *rank) {
    int digit = 0;
    for (; digit < DIGIT_COUNT && *rank >= counts[digit]; digit++)
        *rank -= counts[digit];
    return digit;
}

static KeyPrefix append_digit(KeyPrefix prefix, int digit) {
    return (KeyPrefix){prefix.key | (uint64_t)digit << (64 - DIGIT_BITS) >> prefix.bits,
                       prefix.bits + DIGIT_BITS};
}

// found[0] is the magnitude of that rank. found[1] is the next one if the last pass saw it, or -1.
static bool radix_select(const Population *population, int64_t rank, double found[2], Error *err) {
    // The key has the exponent bits, and as many mantissa bits as the dtype can fill.
    const DType dtype = population->runs[0].dtype;
    int key_bits = 11 + (dtype == DTYPE_F32 ? 23 : dtype == DTYPE_I32 ? 31 : 52);
    for (int i = 0; i < population->run_count; i++)
        key_bits = values_get_weight(&population->runs[i]) == 1 ? key_bits : 11 + 52;
    for (KeyPrefix prefix = {}; prefix.bits < key_bits;) {
        int64_t counts[DIGIT_COUNT] = {}, next_rank = rank + 1;
        if (!count_digits(population, prefix, counts, err))
            return false;
        const int next = find_rank_digit(counts, &next_rank);
        found[1] = next < DIGIT_COUNT ? decode_key_magnitude(append_digit(prefix, next).key) : -1;
        prefix = append_digit(prefix, find_rank_digit(counts, &rank));
        found[0] = decode_key_magnitude(prefix.key);
    }
    return true;
}

bool find_magnitude_at_rank(const Population *population, int64_t rank, double *magnitude,
                            Error *err) {
    double found[2] = {};
    const bool ok = radix_select(population, rank, found, err);
    *magnitude = found[0];
    return ok;
}

bool find_quantile_magnitude(const Population *population, double fraction, double *magnitude,
                             Error *err) {
    const double position = fraction * (double)(population_count_values(population) - 1);
    const int64_t rank = (int64_t)position;
    const double weight = position - (double)rank;
    double found[2] = {};
    if (!radix_select(population, rank, found, err) ||
        (weight > 0 && found[1] < 0 &&
         !find_magnitude_at_rank(population, rank + 1, &found[1], err)))
        return false;
    *magnitude = (1 - weight) * found[0] + weight * found[1];
    return true;
}

bool estimate_magnitude_range(const Population *population, double range[2], Error *err) {
    int64_t counts[DIGIT_COUNT] = {};
    const bool ok = count_digits(population, (KeyPrefix){}, counts, err);
    range[0] = range[1] = 0;
    for (int digit = 1; digit < DIGIT_COUNT; digit++)
        if (counts[digit]) {
            range[1] = decode_key_magnitude(append_digit((KeyPrefix){}, digit).key);
            range[0] = range[0] ? range[0] : range[1];
        }
    return ok;
}

bool count_magnitudes_below(const Population *population, double bound, int64_t *count,
                            Error *err) {
    int64_t counts[DIGIT_COUNT] = {};
    const bool ok = count_digits(population, (KeyPrefix){}, counts, err);
    *count = 0;
    for (int digit = 0; digit <= get_next_digit(bound, (KeyPrefix){}); digit++)
        *count += counts[digit];
    return ok;
}
