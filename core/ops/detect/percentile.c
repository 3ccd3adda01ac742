// Radix selection. Each pass counts the values by their next digit, and narrows to the bin that
// contains the requested rank. Once that bin is small, a final pass collects it.
#include "core/ops/detect/percentile.h"

#include <omp.h>

#include "core/base/memory.h"
#include "core/data/statistics/quantile.h"
#include "core/ops/detect/suppression.h"

enum {
    DIGIT_BITS = 17,
    RADIX = 1 << DIGIT_BITS,
    MAX_COLLECTED_COUNT = 1 << 24,
    TASK_SIZE = 1 << 12
};

typedef struct {
    const double *centre;
    uint64_t first_key, last_key; // of the bin
    int shift;                    // of the next digit
    int thread_count;
    int64_t *counts; // (threads, DIGITS)
    double *values;  // those of the bin; nullptr if they are all equal
    int64_t collected_count;
    double bin_value, next_value; // any value in the bin, and the smallest value above it
} RadixSelect;

static double get_value(const RadixSelect *self, const Field *part, int64_t index) {
    return self->centre ? fabs(field_get_value(part, index) - *self->centre)
                        : field_get_value(part, index);
}

static uint64_t get_ascending_key(double value) {
    return (uint64_t)~get_descending_key(value) ^ (uint64_t)1 << 63;
}

static bool count_digits(void *state, Detector *detector, const Field *part, Error *err) {
    (void)detector, (void)err;
    const RadixSelect self = *(RadixSelect *)state;
    const Field field = *part;
#pragma omp parallel num_threads(self.thread_count)
    {
        int64_t *counts = self.counts + (int64_t)omp_get_thread_num() * RADIX;
#pragma omp for
        for (int64_t i = 0; i < count_plane_elements(&field); i++) {
            const uint64_t key_offset =
                get_ascending_key(get_value(&self, &field, i)) - self.first_key;
            if (key_offset <= self.last_key - self.first_key)
                counts[key_offset >> self.shift]++;
        }
    }
    return true;
}

static bool collect_bin(void *state, Detector *detector, const Field *part, Error *err) {
    (void)detector, (void)err;
    RadixSelect *self = state;
    const int64_t total = count_plane_elements(part);
    double bin_value = self->bin_value, next_value = self->next_value;
#pragma omp parallel for reduction(min : bin_value, next_value) if (total > 16 * TASK_SIZE)
    for (int64_t first = 0; first < total; first += TASK_SIZE) {
        double matches[TASK_SIZE];
        int64_t count = 0;
        for (int64_t i = first; i < min64(total, first + TASK_SIZE); i++) {
            const double value = get_value(self, part, i);
            const uint64_t key = get_ascending_key(value);
            const double above = key > self->last_key ? value : INFINITY;
            next_value = above < next_value ? above : next_value;
            matches[count] = value;
            count += key - self->first_key <= self->last_key - self->first_key;
        }
        bin_value = count ? matches[0] : bin_value;
        const int64_t offset = __atomic_fetch_add(&self->collected_count, count, __ATOMIC_RELAXED);
        if (self->values)
            memcpy(self->values + offset, matches, count * sizeof *matches);
    }
    self->bin_value = bin_value, self->next_value = next_value;
    return true;
}

// Merges the threads' counts into the first histogram, and returns their total.
static int64_t merge_counts(RadixSelect *self) {
    int64_t total = 0;
    for (int64_t i = 0; i < (int64_t)self->thread_count * RADIX; i++) {
        total += self->counts[i];
        self->counts[i % RADIX] += i < RADIX ? 0 : self->counts[i];
    }
    return total;
}

bool compute_plane_quantile(Tiles *tiles, int64_t plane, const double *centre, double fraction,
                            double *result, Error *err) {
    const int64_t capacity = memory_get_available_bytes() / 8 / (int64_t)sizeof(double);
    RadixSelect self = {.centre = centre,
                        .last_key = UINT64_MAX,
                        .shift = 64,
                        .thread_count =
                            (int)max64(1, min64(omp_get_max_threads(), capacity / RADIX)),
                        .bin_value = INFINITY,
                        .next_value = INFINITY};
    int64_t total = -1, lower_count = 0, bin_size = count_plane_elements(&tiles->full_field);
    // A pass over a plane in memory is cheap, so it is narrowed further before the single-threaded
    // selection.
    const int64_t max_count =
        min64(capacity, tiles_are_strips(tiles) ? MAX_COLLECTED_COUNT : 2 * RADIX);
    while (bin_size > max_count && self.shift > 0) {
        self.shift = (int)max64(0, self.shift - DIGIT_BITS);
        self.counts = memory_alloc_zeroed((int64_t)self.thread_count * RADIX, sizeof(int64_t), err);
        if (!self.counts || !tiles_visit(tiles, plane, true, count_digits, &self, err)) {
            memory_free(self.counts);
            return false;
        }
        const int64_t pass_total = merge_counts(&self);
        total = total < 0 ? pass_total : total;
        uint64_t digit = 0;
        while (total &&
               lower_count + self.counts[digit] <= (int64_t)(fraction * (double)(total - 1)))
            lower_count += self.counts[digit++];
        bin_size = self.counts[digit];
        self.first_key += digit << self.shift;
        self.last_key = self.first_key + (((uint64_t)1 << self.shift) - 1);
        memory_free(self.counts);
    }
    if (self.shift > 0) {
        self.values = memory_alloc(bin_size, sizeof(double), err);
        if (!self.values)
            return false;
    }
    const bool ok = tiles_visit(tiles, plane, true, collect_bin, &self, err);
    *result = NAN;
    if (ok && self.collected_count) {
        const double position = fraction * (double)((total < 0 ? self.collected_count : total) - 1);
        const int64_t rank = (int64_t)position - lower_count;
        const double low =
            self.values ? select_rank(self.values, self.collected_count, rank) : self.bin_value;
        // If `values` is nullptr, all values in the bin are equal.
        const double high = rank + 1 >= self.collected_count ? self.next_value
                            : self.values
                                ? select_next_rank(self.values, self.collected_count, rank)
                                : low;
        *result =
            position == floor(position) ? low : low + (position - floor(position)) * (high - low);
    }
    memory_free(self.values);
    return ok;
}
