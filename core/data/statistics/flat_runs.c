#include "core/data/statistics/flat_runs.h"

#include <math.h>

#include "core/data/array/reals.h"

enum {
    PADDING_BLOCK = 16, // quantized noise almost never repeats one value this often
    MIN_RUN = 4,        // once padding is known, this also removes the narrow parts of a mask
    MIN_MEAN_SPAN_LENGTH = 8,
    PARALLEL_COUNT = 1 << 18,
};

// Less padding than this hardly moves a median.
static const double MIN_PADDING_FRACTION = 0.05;

// The index after the run of equal values that starts at `first`.
static int64_t find_run_end(const void *values, Precision precision, int64_t first, int64_t count) {
    const double value = real_get(values, precision, first);
    int64_t end = first + 1;
    while (end < count && real_get(values, precision, end) == value)
        end++;
    return end;
}

static int64_t count_flat_blocks(const void *values, Precision precision, int64_t count) {
    int64_t flat_count = 0;
#pragma omp parallel for reduction(+ : flat_count) if (count > PARALLEL_COUNT)
    for (int64_t end = PADDING_BLOCK; end <= count; end += PADDING_BLOCK)
        flat_count += find_run_end(values, precision, end - PADDING_BLOCK, end) == end;
    return flat_count;
}

bool flat_runs_are_padding(const void *values, Precision precision, int64_t count) {
    const int64_t flat_count = count_flat_blocks(values, precision, count) * PADDING_BLOCK;
    if ((double)flat_count <= MIN_PADDING_FRACTION * (double)count)
        return false;
    int64_t varying_count = 0;
    int64_t span_count = 0;
    bool follows_run = true;
    for (int64_t first = 0; first < count;) {
        const int64_t end = find_run_end(values, precision, first, count);
        const bool is_run = end - first >= MIN_RUN;
        if (!is_run) {
            varying_count += end - first;
            span_count += follows_run;
        }
        follows_run = is_run;
        first = end;
    }
    return varying_count >= MIN_MEAN_SPAN_LENGTH * span_count;
}

int64_t flat_runs_remove(const void *values, Precision precision, int64_t count, void *out) {
    int64_t retained_count = 0;
    for (int64_t first = 0; first < count;) {
        const int64_t end = find_run_end(values, precision, first, count);
        const double value = real_get(values, precision, first);
        if (end - first < MIN_RUN && isfinite(value))
            for (int64_t i = first; i < end; i++)
                real_set(out, precision, retained_count++, value);
        first = end;
    }
    return retained_count;
}
