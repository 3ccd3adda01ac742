// Medians by radix selection on order-preserving integer keys. A short line is held in the
// registers of a few lanes, which resolve one bit at a time. A longer line is read once per 11-bit
// digit: by one block, or by many if there are few lines.
#include "core/ops/reduce/cuda.cuh"

enum {
    THREADS = 256,
    DIGIT_BITS = 11,
    RADIX = 1 << DIGIT_BITS,
    MAX_REGISTER_KEYS = 32,
    LOADS_IN_FLIGHT = 8
};

template <typename T>
using Key = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;

template <typename T>
constexpr int KEY_BITS = 8 * sizeof(T);

// NaN has the largest key.
template <typename T>
constexpr Key<T> MISSING_KEY = ~Key<T>{0};

template <typename T>
__device__ inline Key<T> encode_key(T value) {
    Key<T> bits;
    memcpy(&bits, &value, sizeof bits);
    return value != value              ? MISSING_KEY<T>
           : bits >> (KEY_BITS<T> - 1) ? ~bits
                                       : bits | ~(MISSING_KEY<T> >> 1);
}

template <typename T>
__device__ inline double decode_key(Key<T> key) {
    const Key<T> bits = key >> (KEY_BITS<T> - 1) ? key & MISSING_KEY<T> >> 1 : ~key;
    T value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

template <typename T>
__device__ inline void store_median(const Reduction &job, int64_t line, Key<T> lower,
                                    Key<T> upper) {
    const double low = decode_key<T>(lower),
                 median = lower == upper ? low : low / 2 + decode_key<T>(upper) / 2;
    if (job.result_precision == PRECISION_DOUBLE)
        ((double *)job.result)[line] = median;
    else
        ((float *)job.result)[line] = (float)median;
}

template <typename T>
__device__ inline const T *get_line_start(const Reduction &job, int64_t line) {
    const Lines lines = job.lines;
    return (const T *)job.data + line / lines.inner * lines.length * lines.inner +
           line % lines.inner;
}

__device__ inline int sum_over_lanes(int lane_count, int value) {
#if __CUDA_ARCH__ >= 800
    if (lane_count == WARP)
        return __reduce_add_sync(FULL_WARP, value);
#endif
    for (int distance = lane_count / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(FULL_WARP, value, distance);
    return value;
}

template <typename T, int KEY_COUNT>
__global__ void __launch_bounds__(THREADS)
    select_in_registers(const Reduction job, int lane_count) {
    const int64_t count = job.lines.outer * job.lines.inner;
    const int64_t line = (int64_t)blockIdx.x * (THREADS / lane_count) + threadIdx.x / lane_count;
    const int lane = threadIdx.x % lane_count;
    const T *data = get_line_start<T>(job, min64(line, count - 1));
    Key<T> keys[KEY_COUNT];
#pragma unroll
    for (int k = 0; k < KEY_COUNT; k++) {
        const int row = k * lane_count + lane;
        keys[k] = encode_key(row < job.lines.length ? data[row * job.lines.inner] : (T)NAN);
    }
    const auto count_below = [&](Key<T> bound) {
        int below_count = 0;
#pragma unroll
        for (int k = 0; k < KEY_COUNT; k++)
            below_count += keys[k] < bound;
        return sum_over_lanes(lane_count, below_count);
    };
    const auto find_min_from = [&](Key<T> bound) {
        Key<T> min_key = MISSING_KEY<T>;
#pragma unroll
        for (int k = 0; k < KEY_COUNT; k++)
            min_key = keys[k] >= bound ? min(min_key, keys[k]) : min_key;
        for (int distance = lane_count / 2; distance > 0; distance /= 2)
            min_key = min(min_key, __shfl_xor_sync(FULL_WARP, min_key, distance));
        return min_key;
    };
    const int valid_count = count_below(MISSING_KEY<T>), rank = max(valid_count - 1, 0) / 2;
    // Once exactly `rank` keys are below `bound`, the next key is the lower median.
    Key<T> bound = 0;
    bool is_found = rank == 0;
    for (int bit = KEY_BITS<T> - 1; bit >= 0 && !__all_sync(FULL_WARP, is_found); bit--) {
        const Key<T> trial = bound | Key<T>{1} << bit;
        const int below_count = count_below(trial);
        bound = below_count <= rank ? trial : bound;
        is_found |= below_count == rank;
    }
    const Key<T> lower = find_min_from(bound), next_key = find_min_from(lower + 1);
    const bool is_repeated = count_below(lower + 1) > valid_count / 2;
    if (lane == 0 && line < count)
        store_median<T>(job, line, lower, is_repeated || valid_count == 0 ? lower : next_key);
}

// The state of the selection for one line.
template <typename T>
struct RadixSelection {
    Key<T> prefix;              // the resolved digits, at their bit positions
    unsigned long long rank;    // of the lower median, among the keys with `prefix`
    Key<T> next_key_complement; // MISSING_KEY minus the smallest key above those; initially 0
    bool is_even;
};

// Builds the histogram of the digit at bit `shift`, over rows [row, end), in shared `counts`.
template <typename T>
__device__ inline void count_digits(const Reduction &job, int64_t line, int64_t row, int64_t end,
                                    int shift, RadixSelection<T> *search, unsigned *counts) {
    for (int digit = threadIdx.x; digit < RADIX; digit += THREADS)
        counts[digit] = 0;
    __syncthreads();
    const T *data = get_line_start<T>(job, line);
    const Key<T> prefix = search->prefix;
    const Key<T> last =
        shift + DIGIT_BITS >= KEY_BITS<T>
            ? MISSING_KEY<T> - 1
            : min(prefix | ((Key<T>{1} << (shift + DIGIT_BITS)) - 1), MISSING_KEY<T> - 1);
    Key<T> min_above = MISSING_KEY<T>;
    for (row += threadIdx.x; row < end; row += LOADS_IN_FLIGHT * THREADS) {
        T values[LOADS_IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < LOADS_IN_FLIGHT; k++)
            values[k] =
                row + k * THREADS < end ? data[(row + k * THREADS) * job.lines.inner] : (T)NAN;
#pragma unroll
        for (int k = 0; k < LOADS_IN_FLIGHT; k++) {
            const Key<T> key = encode_key(values[k]);
            min_above = key > last ? min(min_above, key) : min_above;
            if (key >= prefix && key <= last)
                atomicAdd(&counts[(key >> shift) % RADIX], 1);
        }
    }
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        min_above = min(min_above, __shfl_xor_sync(FULL_WARP, min_above, distance));
    if (shift == 0 && threadIdx.x % WARP == 0)
        atomicMax(&search->next_key_complement, MISSING_KEY<T> - min_above);
    __syncthreads();
}

// The most significant digit has the remaining bits, which may be fewer than DIGIT_BITS.
template <typename T>
constexpr int FIRST_SHIFT = (KEY_BITS<T> - 1) / DIGIT_BITS * DIGIT_BITS;

// The first warp finds the digit that contains the rank. After the last digit, it stores the
// median.
template <typename T, typename Count>
__device__ inline void choose_digit(const Reduction &job, int64_t line, int shift,
                                    RadixSelection<T> *search, const Count *counts) {
    constexpr int DIGITS_PER_LANE = RADIX / WARP;
    const int lane = threadIdx.x;
    if (lane >= WARP)
        return;
    unsigned long long lane_total = 0;
    for (int k = 0; k < DIGITS_PER_LANE; k++)
        lane_total += counts[lane * DIGITS_PER_LANE + (k + lane) % DIGITS_PER_LANE];
    unsigned long long inclusive_sum = lane_total;
    for (int distance = 1; distance < WARP; distance *= 2) {
        const unsigned long long preceding_sum = __shfl_up_sync(FULL_WARP, inclusive_sum, distance);
        inclusive_sum += lane >= distance ? preceding_sum : 0;
    }
    const unsigned long long total = __shfl_sync(FULL_WARP, inclusive_sum, WARP - 1);
    RadixSelection<T> state = *search;
    __syncwarp();
    if (shift == FIRST_SHIFT<T>)
        state.rank = (total - (total > 0)) / 2, state.is_even = total % 2 == 0;
    if (total == 0 && lane == 0 && shift == 0)
        store_median<T>(job, line, MISSING_KEY<T>, MISSING_KEY<T>);
    if (state.rank < inclusive_sum - lane_total || state.rank >= inclusive_sum)
        return;
    int digit = lane * DIGITS_PER_LANE;
    for (state.rank -= inclusive_sum - lane_total; state.rank >= counts[digit]; digit++)
        state.rank -= counts[digit];
    const Key<T> previous_prefix = state.prefix;
    state.prefix |= (Key<T>)digit << shift;
    *search = state;
    if (shift > 0)
        return;
    int next = digit + (state.is_even && state.rank + 1 == counts[digit]);
    while (next < RADIX && !counts[next])
        next++;
    store_median<T>(job, line, state.prefix,
                    next < RADIX ? previous_prefix | next
                                 : MISSING_KEY<T> - state.next_key_complement);
}

template <typename T>
__global__ void __launch_bounds__(THREADS) select_by_block(const Reduction job) {
    __shared__ unsigned counts[RADIX];
    __shared__ RadixSelection<T> search;
    if (threadIdx.x == 0)
        search = {};
    for (int shift = FIRST_SHIFT<T>; shift >= 0; shift -= DIGIT_BITS) {
        count_digits<T>(job, blockIdx.x, 0, job.lines.length, shift, &search, counts);
        choose_digit<T>(job, blockIdx.x, shift, &search, counts);
        __syncthreads();
    }
}

template <typename T>
struct LongLine {
    unsigned long long counts[RADIX];
    RadixSelection<T> search;
};

template <typename T>
__global__ void __launch_bounds__(THREADS)
    count_part(const Reduction job, int64_t part_length, int shift, LongLine<T> *lines) {
    __shared__ unsigned counts[RADIX];
    LongLine<T> *line = lines + blockIdx.y;
    const int64_t first_row = blockIdx.x * part_length;
    count_digits<T>(job, blockIdx.y, first_row, min64(first_row + part_length, job.lines.length),
                    shift, &line->search, counts);
    for (int digit = threadIdx.x; digit < RADIX; digit += THREADS)
        if (counts[digit])
            atomicAdd(&line->counts[digit], counts[digit]);
}

template <typename T>
__global__ void choose_digit_for_parts(const Reduction job, int shift, LongLine<T> *lines) {
    __shared__ unsigned long long counts[RADIX];
    LongLine<T> *line = lines + blockIdx.x;
    for (int digit = threadIdx.x; digit < RADIX; digit += THREADS)
        counts[digit] = line->counts[digit], line->counts[digit] = 0;
    __syncthreads();
    choose_digit<T>(job, blockIdx.x, shift, &line->search, counts);
}

template <typename T>
bool median_on_gpu(const Reduction *job, Scratch *scratch, Error *err) {
    enum {
        MIN_REGISTER_KEYS = 8,
        MIN_PART_LENGTH = 16 * THREADS * LOADS_IN_FLIGHT / 4,
        BLOCKS_PER_MULTIPROCESSOR = 8
    };
    const int64_t length = job->lines.length, count = job->lines.outer * job->lines.inner;
    const int64_t part_count =
        min64(gpu_get_multiprocessor_count() * BLOCKS_PER_MULTIPROCESSOR / count,
              length / MIN_PART_LENGTH);
    if (length <= MAX_REGISTER_KEYS * WARP) {
        int lane_count = 1;
        while (lane_count * MAX_REGISTER_KEYS < length)
            lane_count *= 2;
        const auto kernel = length <= MIN_REGISTER_KEYS ? select_in_registers<T, MIN_REGISTER_KEYS>
                            : length <= 2 * MIN_REGISTER_KEYS
                                ? select_in_registers<T, 2 * MIN_REGISTER_KEYS>
                                : select_in_registers<T, MAX_REGISTER_KEYS>;
        kernel<<<count_launch_blocks(count, THREADS / lane_count), THREADS>>>(*job, lane_count);
    } else if (part_count < 2) {
        select_by_block<T><<<(unsigned)count, THREADS>>>(*job);
    } else {
        const int64_t bytes = count * (int64_t)sizeof(LongLine<T>);
        const int64_t part_length =
            round_up(ceil_div(length, part_count), THREADS * LOADS_IN_FLIGHT);
        auto *lines = (LongLine<T> *)scratch_reserve(scratch, DEVICE_CUDA, bytes, err);
        if (!lines || !cuda_check(cudaMemsetAsync(lines, 0, bytes), err))
            return false;
        for (int shift = FIRST_SHIFT<T>; shift >= 0; shift -= DIGIT_BITS) {
            count_part<<<dim3(count_launch_blocks(length, part_length), (unsigned)count),
                         THREADS>>>(*job, part_length, shift, lines);
            choose_digit_for_parts<<<(unsigned)count, THREADS>>>(*job, shift, lines);
        }
    }
    return cuda_check_launch(err);
}

template bool median_on_gpu<float>(const Reduction *, Scratch *, Error *);
template bool median_on_gpu<double>(const Reduction *, Scratch *, Error *);
