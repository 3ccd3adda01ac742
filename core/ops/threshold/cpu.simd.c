#include "core/cpu/lane_bits.h"
#include "core/ops/threshold/kernels.h"

enum { PARALLEL_THRESHOLD = 1 << 16, BATCH_SIZE = 64 };
// A row has an extra counter for keys without the prefix, and its size is not a multiple of a page.
enum { COUNTER_WAYS = 4, COUNTER_ROW = DIGIT_COUNT + 80 };

INLINE double load_value(const void *data, bool is_integer, int64_t i) {
    return is_integer ? (double)((const RealBits *)data)[i] : ((const Real *)data)[i];
}

// The hardware prefetcher stops at page boundaries.
INLINE void prefetch_values(const void *data, int64_t first, int count) {
    for (size_t byte = 0; byte < count * sizeof(Real); byte += 64)
        __builtin_prefetch((const char *)((const Real *)data + first) + byte + 4096);
}

// Computes the digits in vectors before counting them. Most keys share a few digits, so adjacent
// keys use different counters to avoid a dependency chain.
INLINE void count_first_digits(const void *data, bool is_integer, double weight, int64_t first,
                               uint32_t counts[COUNTER_WAYS][COUNTER_ROW]) {
    int32_t digits[BATCH_SIZE];
    for (int i = 0; i < BATCH_SIZE; i++)
        digits[i] = get_next_digit(weight * load_value(data, is_integer, first + i), (KeyPrefix){});
#pragma GCC unroll 8
    for (int i = 0; i < BATCH_SIZE; i++)
        counts[i % COUNTER_WAYS][digits[i]]++;
}

// Returns one bit per value of a batch, set if its magnitude as a Real is in [`min_magnitude`,
// `max_magnitude`].
INLINE uint64_t match_magnitude_range(const void *data, bool is_integer, int64_t first,
                                      Real min_magnitude, Real max_magnitude) {
    const Mask sign = (Mask) - (Vector){};
    uint64_t bits = 0;
#pragma GCC unroll 8
    for (int i = 0; i < BATCH_SIZE; i += LANES) {
        const Vector stored = vector_load((const Real *)data + first + i);
        const Vector value = is_integer ? __builtin_convertvector((Mask)stored, Vector) : stored;
        const Vector magnitude = (Vector)((Mask)value & ~sign);
        bits |= get_lane_mask_bits(~((magnitude < min_magnitude) | (magnitude > max_magnitude)))
                << i;
    }
    return bits;
}

INLINE void count_value(double value, KeyPrefix prefix, uint32_t *counts) {
    const int digit = get_next_digit(value, prefix);
    counts[digit < 0 ? DIGIT_COUNT : digit]++;
}

// Few keys match a prefix, so vector comparisons select the candidates first.
INLINE void count_span(const Values *values, bool is_integer, int64_t first, int64_t end,
                       KeyPrefix prefix, uint32_t counts[COUNTER_WAYS][COUNTER_ROW]) {
    const void *data = values->data;
    const double weight = values_get_weight(values),
                 tolerance = 0x1p-50; // for the division's rounding
    const Real min_magnitude = (Real)(decode_key_magnitude(prefix.key) / weight * (1 - tolerance)),
               max_magnitude = (Real)(decode_key_magnitude(prefix.key | UINT64_MAX >> prefix.bits) /
                                      weight * (1 + tolerance));
    for (; first + BATCH_SIZE <= end; first += BATCH_SIZE) {
        prefetch_values(data, first, BATCH_SIZE);
        if (prefix.bits == 0)
            count_first_digits(data, is_integer, weight, first, counts);
        else
            for (uint64_t bits =
                     match_magnitude_range(data, is_integer, first, min_magnitude, max_magnitude);
                 bits; bits &= bits - 1)
                count_value(weight * load_value(data, is_integer, first + __builtin_ctzll(bits)),
                            prefix, counts[0]);
    }
    for (; first < end; first++)
        count_value(weight * load_value(data, is_integer, first), prefix, counts[0]);
}

static bool count_digits(const Values *values, KeyPrefix prefix, int64_t *counts, Error *err) {
    (void)err;
    enum { SPAN_LENGTH = 1 << 17 };
    const int64_t count = values->count;
#pragma omp parallel for reduction(+ : counts[ : DIGIT_COUNT]) if (count > SPAN_LENGTH)
    for (int64_t first = 0; first < count; first += SPAN_LENGTH) {
        uint32_t local_counts[COUNTER_WAYS][COUNTER_ROW] = {};
        if (dtype_is_integer(values->dtype))
            count_span(values, true, first, min64(count, first + SPAN_LENGTH), prefix,
                       local_counts);
        else
            count_span(values, false, first, min64(count, first + SPAN_LENGTH), prefix,
                       local_counts);
        for (int digit = 0; digit < DIGIT_COUNT; digit++)
            for (int way = 0; way < COUNTER_WAYS; way++)
                counts[digit] += local_counts[way][digit];
    }
    return true;
}

INLINE double sum_span(const void *data, bool is_integer, int64_t first, int64_t end) {
    enum { ACCUMULATOR_COUNT = 32 }; // Several vectors, to hide the latency of the additions.
    double sums[ACCUMULATOR_COUNT] = {}, sum = 0;
    for (; first + ACCUMULATOR_COUNT <= end; first += ACCUMULATOR_COUNT) {
        prefetch_values(data, first, ACCUMULATOR_COUNT);
#pragma GCC unroll 32
        for (int i = 0; i < ACCUMULATOR_COUNT; i++)
            sums[i] +=
                load_value(data, is_integer, first + i) * load_value(data, is_integer, first + i);
    }
    for (; first < end; first++)
        sum += load_value(data, is_integer, first) * load_value(data, is_integer, first);
    for (int i = 0; i < ACCUMULATOR_COUNT; i++)
        sum += sums[i];
    return sum;
}

// Sums a fixed number of spans, so that the result is independent of the thread count.
static bool sum_squares(const Values *values, double *sum, Error *err) {
    (void)err;
    enum { SPAN_COUNT = 32 };
    const int64_t count = values->count;
    double sums[SPAN_COUNT];
#pragma omp parallel for if (count > PARALLEL_THRESHOLD)
    for (int span = 0; span < SPAN_COUNT; span++) {
        const int64_t first = count * span / SPAN_COUNT, end = count * (span + 1) / SPAN_COUNT;
        sums[span] = dtype_is_integer(values->dtype) ? sum_span(values->data, true, first, end)
                                                     : sum_span(values->data, false, first, end);
    }
    *sum = 0;
    for (int span = 0; span < SPAN_COUNT; span++)
        *sum += sums[span];
    return true;
}

// Branchless, because a branch on noise would be mispredicted.
INLINE void shrink_reals(Real *data, int64_t count, double threshold, bool is_hard) {
    const Real subtrahend = is_hard ? 0 : (Real)threshold;
    // The smallest Real that is not below `threshold`, so that the comparison is exact.
    const Real nearest = (Real)threshold;
    const Real min_magnitude = nearest < threshold ? nextafterf((float)nearest, INFINITY) : nearest;
    const Mask sign = (Mask) - (Vector){};
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        const Mask bits = (Mask)vector_load(data + i);
        const Vector magnitude = (Vector)(bits & ~sign);
        vector_store(data + i,
                     vector_apply_mask(magnitude >= min_magnitude,
                                       (Vector)((Mask)(magnitude - subtrahend) | (bits & sign))));
    }
    for (; i < count; i++)
        data[i] = (Real)shrink_value(data[i], threshold, is_hard);
}

static bool shrink_values(const Values *values, double threshold, bool is_hard, Error *err) {
    (void)err;
    enum { CHUNK_LENGTH = 4096 };
    const bool is_integer = dtype_is_integer(values->dtype);
#pragma omp parallel for if (values->count > PARALLEL_THRESHOLD)
    for (int64_t first = 0; first < values->count; first += CHUNK_LENGTH) {
        const int64_t count = min64(CHUNK_LENGTH, values->count - first);
        RealBits *integers = (RealBits *)values->data + first;
        if (!is_integer)
            shrink_reals((Real *)values->data + first, count, threshold, is_hard);
        for (int64_t i = 0; is_integer && i < count; i++) {
            // The largest int64 values round up to 2^63, which is out of range.
            const double value = rint(shrink_value((double)integers[i], threshold, is_hard));
            integers[i] = (RealBits)(value < 0x1p63 ? (int64_t)value : INT64_MAX);
        }
    }
    return true;
}

enum { WIENER_CHUNK = 1024 };

static void scale_chunk(const WienerJob *job, int64_t row, int64_t first, int64_t count) {
    const int64_t width = job->size[0], from = max64(0, first - WIENER_RADIUS),
                  end = min64(width, first + count + WIENER_RADIUS);
    const Real scale = (Real)wiener_get_scale(job);
    Real columns[WIENER_CHUNK + 2 * WIENER_RADIUS] = {},
                                    *interior = columns + (from - first + WIENER_RADIUS);
    for (int z = -wiener_get_radius(job, 2); z <= wiener_get_radius(job, 2); z++)
        for (int y = -wiener_get_radius(job, 1); y <= wiener_get_radius(job, 1); y++) {
            const Real *line =
                (const Real *)job->from + wiener_get_row(job, row, y, z) * width + from;
            for (int64_t i = 0; i < end - from; i++)
                interior[i] += line[i] * scale * (line[i] * scale);
        }
    for (int64_t k = 0; k < WIENER_RADIUS; k++) {
        const int64_t left = first - WIENER_RADIUS + k, right = first + count + k;
        columns[k] = interior[boundary_map_index(BOUNDARY_SYMMETRIC, left, width) - from];
        columns[WIENER_RADIUS + count + k] =
            interior[boundary_map_index(BOUNDARY_SYMMETRIC, right, width) - from];
    }
    const Real *restrict in = (const Real *)job->from + row * width + first;
    Real *restrict out = (Real *)job->to + row * width + first;
    for (int64_t i = 0; i < count; i++) {
        Real mean = 0;
        for (int k = 0; k < WIENER_SIDE; k++)
            mean += columns[i + k];
        out[i] = in[i] * (1 - 1 / (mean > 1 ? mean : 1));
    }
}

static bool apply_wiener(const WienerJob *job, Error *err) {
    (void)err;
    const int64_t width = job->size[0], chunk_count = ceil_div(width, WIENER_CHUNK),
                  row_count = job->size[1] * job->size[2];
#pragma omp parallel for if (row_count * width > PARALLEL_THRESHOLD)
    for (int64_t task = 0; task < row_count * chunk_count; task++) {
        const int64_t first = task % chunk_count * WIENER_CHUNK;
        scale_chunk(job, task / chunk_count, first, min64(WIENER_CHUNK, width - first));
    }
    return true;
}

static bool mix_colors(const Values *first, bool is_inverse, Error *err) {
    (void)err;
    Real *data = first->data, weights[3][3];
    const int64_t count = first->count;
    for (int i = 0; i < 9; i++)
        weights[i / 3][i % 3] =
            (Real)(is_inverse ? get_color_weight(i % 3, i / 3) : get_color_weight(i / 3, i % 3));
#pragma omp parallel for if (count > PARALLEL_THRESHOLD)
    for (int64_t i = 0; i < count; i++) {
        const Real a = data[i], b = data[count + i], c = data[2 * count + i];
        for (int to = 0; to < 3; to++)
            data[to * count + i] = weights[to][0] * a + weights[to][1] * b + weights[to][2] * c;
    }
    return true;
}

const ThresholdKernels SIMD_VARIANT(threshold_kernels) = {count_digits, sum_squares, shrink_values,
                                                          apply_wiener, mix_colors};
