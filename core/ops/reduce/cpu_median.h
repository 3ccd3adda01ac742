// Medians of lines, for cpu.simd.c. For a long line, a sample gives bounds on the median, so that
// one pass leaves few candidates for the selection.
#pragma once

#include <omp.h>

#include "core/base/memory.h"
#include "core/cpu/vector.h"
#include "core/data/array/reals.h"
#include "core/data/statistics/quantile.h"
#include "core/ops/reduce/kernels.h"

enum { MIN_BRACKETED_LENGTH = 2048 };

typedef struct {
    const Real *first;
    int64_t length, stride;
} Line;

static int64_t copy_between(Line line, Real low, Real high, double *out) {
    enum { GROUP_SIZE = 8 };
    int64_t retained_count = 0, i = 0;
    for (; line.stride == 1 && i + GROUP_SIZE <= line.length; i += GROUP_SIZE) {
        int has_match = 0;
        for (int k = 0; k < GROUP_SIZE; k++)
            has_match |= (line.first[i + k] >= low) & (line.first[i + k] <= high);
        for (int k = 0; has_match && k < GROUP_SIZE; k++) {
            out[retained_count] = line.first[i + k];
            retained_count += (line.first[i + k] >= low) & (line.first[i + k] <= high);
        }
    }
    for (; i < line.length; i++) {
        const Real value = line.first[i * line.stride];
        out[retained_count] = value;
        retained_count += (value >= low) & (value <= high);
    }
    return retained_count;
}

// Returns the mean of the values of ranks `lower` and `upper`, which are equal or adjacent.
static double average_ranks(double *values, int64_t count, int64_t lower, int64_t upper) {
    const double low = select_rank(values, count, lower);
    const double high = upper == lower ? low : select_next_rank(values, count, lower);
    return low == high ? low : low / 2 + high / 2;
}

// `scratch` must hold the line, but little of it is touched unless the bounds miss the median.
static double compute_line_median(Line line, double *scratch) {
    if (line.length >= MIN_BRACKETED_LENGTH) {
        const int64_t sample_count = (int64_t)pow((double)line.length, 2. / 3);
        const Line sample = {line.first, sample_count,
                             line.stride * ((line.length / sample_count - 1) | 1)};
        const int64_t count = copy_between(sample, -INFINITY, INFINITY, scratch);
        // four standard deviations of the rank
        const int64_t margin = (int64_t)(2 * sqrt((double)count));
        const Real low =
            count ? (Real)select_rank(scratch, count, max64(0, count / 2 - margin)) : 0;
        const Real high =
            count ? (Real)select_rank(scratch, count, min64(count - 1, count / 2 + margin)) : 0;
        int64_t below_count = 0, valid_count = 0;
        for (int64_t i = 0; i < line.length; i++) {
            const Real value = line.first[i * line.stride];
            below_count += value < low, valid_count += !isnan(value);
        }
        const int64_t retained_count = copy_between(line, low, high, scratch);
        if (valid_count > 0 && (valid_count - 1) / 2 >= below_count &&
            valid_count / 2 < below_count + retained_count)
            return average_ranks(scratch, retained_count, (valid_count - 1) / 2 - below_count,
                                 valid_count / 2 - below_count);
    }
    const int64_t count = copy_between(line, -INFINITY, INFINITY, scratch);
    return count ? average_ranks(scratch, count, (count - 1) / 2, count / 2) : NAN;
}

static bool compute_medians(const Reduction *job, Scratch *scratch, Error *err) {
    const Lines lines = job->lines;
    const int64_t count = lines.outer * lines.inner, line_capacity = lines.length + 1;
    const int thread_count =
        count * lines.length < 1 << 14 ? 1 : (int)min64(omp_get_max_threads(), count);
    double *values = scratch_reserve(scratch, DEVICE_CPU,
                                     thread_count * line_capacity * (int64_t)sizeof *values, err);
    if (!values)
        return false;
#pragma omp parallel for num_threads(thread_count)
    for (int64_t i = 0; i < count; i++) {
        const Real *first = (const Real *)job->data + i / lines.inner * lines.length * lines.inner +
                            i % lines.inner;
        real_set(job->result, job->result_precision, i,
                 compute_line_median((Line){first, lines.length, lines.inner},
                                     values + omp_get_thread_num() * line_capacity));
    }
    return true;
}
