#include "core/ops/cwt/row_sum.h"

#include "core/base/numbers.h"
#include "core/data/array/reals.h"

// Adds `weight` times `count` reals of `data`, with `stride`, to `sum`.
static inline void add_weighted(double *restrict sum, const void *data, Precision precision,
                                int64_t stride, int64_t count, double weight) {
    for (int64_t i = 0; i < count; i++)
        sum[i] += weight * real_get(data, precision, i * stride);
}

bool row_sum_add(void *state, const Chunk *chunk, Error *err) {
    (void)err;
    const RowSum *job = state;
    const Precision precision = dtype_get_precision(job->dtype);
    for (int64_t done = 0; done < chunk->count;) {
        const int64_t row = (chunk->first + done) / job->length;
        const int64_t column = (chunk->first + done) % job->length;
        const int64_t count = min64(job->length - column, chunk->count - done);
        const int64_t plane = row / job->row_count;
        const void *data = (const char *)chunk->data + done * dtype_get_size(job->dtype);
        done += count;
        const double weight = job->weights[row % job->row_count];
        if (weight == 0)
            continue;
        if (job->is_complex_signal)
            add_weighted(job->sum + 2 * (plane / 2 * job->length + column), data, precision, 1,
                         2 * count, weight);
        else
            add_weighted(job->sum + plane * job->length + column, data, precision,
                         dtype_get_component_count(job->dtype), count, weight);
    }
    return true;
}
