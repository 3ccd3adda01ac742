// One level of a short filter bank on both axes, in one pass over memory.
#include "core/ops/dwt/cuda.cuh"

enum {
    THREAD_COUNT = 128,
    // The sums need two registers per tap; above this, one pass per axis is as fast.
    MAX_TAPS = 20,
    PREFETCH_DISTANCE = 2, // In rows.
    // A segment rereads span - 2 rows of the next one. Short segments find them in L2.
    SHORT_SEGMENT = 8,
    SEGMENT_PAIRS = 32,
    // Per multiprocessor; a small level uses shorter segments to reach it.
    TARGET_THREAD_COUNT = 2048,
};

template <typename T>
struct BankPass {
    DwtRule rule;
    DwtPass pass;
    int y_pair_count, x_pair_count, strip_count, segment_count, segment_pairs;
    T taps[2][MAX_TAPS];
};

// Returns the stored row or column of `position`. The inverse wraps, as periodization requires; in
// the other modes, values outside a band affect no output sample.
template <typename T>
__device__ __noinline__ int get_stored_index(const BankPass<T> &job, int position, bool is_y_axis) {
    if (job.rule.inverse)
        return (int)wrap_index(position >> 1,
                               is_y_axis ? job.pass.band_height[0] : job.pass.band_width[0]);
    return (int)dwt_mode_map_index(job.rule.mode, position,
                                   is_y_axis ? job.pass.height : job.pass.width);
}

// The part of a pass that one warp owns.
struct Segment {
    int64_t plane;
    // This thread's pair in x; beyond the edge it is clamped, and the thread stores nothing.
    int pair;
    bool is_active;
    int first, end;  // Range of pairs in y.
    const int *rows; // Stored row of each position read, plus PREFETCH_DISTANCE more; -1 for zeros.
};

// `load(row, prefetch_row, high, v)` loads this thread's SPAN inputs of `row`, and prefetches
// `prefetch_row`.
template <typename T, int SPAN, typename Load, typename Store>
__device__ inline void filter_segment(const BankPass<T> &job, const Segment &segment, Load load,
                                      Store store) {
    constexpr int DEPTH = SPAN / 2;
    T sums[DEPTH][2][2] = {}; // Indexed by row pair (oldest first), y band and x band.
    const int *rows = segment.rows;
#pragma unroll 1
    for (int m = segment.first - (DEPTH - 1); m < segment.end; m++, rows += 2) {
        T v[2][SPAN], x_sums[2][2] = {};
        load(rows[0], rows[PREFETCH_DISTANCE], 0, v[0]);
        load(rows[1], rows[PREFETCH_DISTANCE + 1], 1, v[1]);
#pragma unroll
        for (int t = 0; t < SPAN; t++)
#pragma unroll
            for (int i = 0; i < 4; i++)
                x_sums[i / 2][i % 2] += v[i / 2][t] * job.taps[i % 2][t];
#pragma unroll
        for (int age = 0; age < DEPTH; age++)
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const T *taps = &job.taps[i / 2][SPAN - 2 - 2 * age];
                const T before = age + 1 < DEPTH ? sums[age + 1][i / 2][i % 2] : 0;
                sums[age][i / 2][i % 2] =
                    before + x_sums[0][i % 2] * taps[0] + x_sums[1][i % 2] * taps[1];
            }
        if (segment.is_active && m >= segment.first)
            store(m, sums[0]);
    }
}

// With IS_INTERIOR, the warp reads no column outside the image and no row of zeros.
template <bool IS_INTERIOR, int SPAN, typename T, typename Pixel>
__device__ inline void split_segment(const BankPass<T> &job, const Segment &segment,
                                     const Pixel *image) {
    const DwtPass &pass = job.pass;
    const int x = 2 * segment.pair + job.rule.in_shift, width = (int)pass.width;
    int columns[SPAN];
#pragma unroll
    for (int t = 0; t < SPAN; t++)
        columns[t] = IS_INTERIOR ? t : get_stored_index(job, x + t, false);
    image += segment.plane * pass.height * width + IS_INTERIOR * x;
    const int64_t origin = segment.plane * job.y_pair_count * job.x_pair_count + segment.pair;
    filter_segment<T, SPAN>(
        job, segment,
        [&](int row, int prefetch_row, int, T(&v)[SPAN]) {
            const Pixel *from = get_pitched_row(image, row, width);
            prefetch_to_l2(get_pitched_row(image, max(prefetch_row, 0), width) +
                           max(columns[SPAN - 1], 0));
#pragma unroll
            for (int t = 0; t < SPAN; t++)
                v[t] = IS_INTERIOR || (row | columns[t]) >= 0 ? (T)__ldg(from + columns[t]) : 0;
        },
        [&](int m, const T(&out)[2][2]) {
#pragma unroll
            for (int code = 0; code < 4; code++)
                *get_pitched_row((T *)pass.bands[code] + origin, m, job.x_pair_count) =
                    out[code / 2][code % 2];
        });
}

template <bool IS_INTERIOR, int SPAN, typename T>
__device__ inline void join_segment(const BankPass<T> &job, const Segment &segment) {
    const DwtPass &pass = job.pass;
    const int position = 2 * segment.pair + job.rule.in_shift, band_width = (int)pass.band_width[0];
    int columns[SPAN / 2];
#pragma unroll
    for (int t = 0; t < SPAN / 2; t++)
        columns[t] = IS_INTERIOR ? t : get_stored_index(job, position + 2 * t, false);
    const int64_t origin =
        segment.plane * pass.band_height[0] * band_width + IS_INTERIOR * position / 2;
    const int x = 2 * segment.pair + job.rule.out_shift, width = (int)pass.width;
    const bool is_aligned = width % 2 == 0 && job.rule.out_shift == 0;
    T *image = (T *)pass.image + segment.plane * pass.height * width + x;
    filter_segment<T, SPAN>(
        job, segment,
        [&](int row, int prefetch_row, int high, T(&v)[SPAN]) {
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const T *band = (const T *)pass.bands[2 * high + half] + origin;
                prefetch_to_l2(get_pitched_row(band, prefetch_row, band_width) +
                               columns[SPAN / 2 - 1]);
#pragma unroll
                for (int t = 0; t < SPAN / 2; t++)
                    v[2 * t + half] = __ldg(get_pitched_row(band, row, band_width) + columns[t]);
            }
        },
        [&](int m, const T(&out)[2][2]) {
#pragma unroll
            for (int i = 0; i < 2; i++) {
                const int y = 2 * m + job.rule.out_shift + i;
                const bool is_valid_row = (unsigned)y < (unsigned)pass.height;
                T *to = get_pitched_row(image, y, width);
                if (is_valid_row && is_aligned)
                    *(Pack<T, 2> *)to = {out[i][0], out[i][1]};
                if (is_valid_row && !is_aligned && x >= 0)
                    to[0] = out[i][0];
                if (is_valid_row && !is_aligned && x + 1 < width)
                    to[1] = out[i][1];
            }
        });
}

// A warp owns a segment of rows, WARP column pairs wide, and a block owns THREAD_COUNT / WARP
// segments. A thread owns one pair of output columns: it filters each row in x from L1, and adds it
// to the pending output rows in registers.
// Layout: the image and the four bands are row-major (planes, height, width). Shared memory holds
// only each warp's row indices. Bound by L2 up to about 12 taps, and by arithmetic above that.
template <typename T, int SPAN, bool INVERSE>
__global__ void __launch_bounds__(THREAD_COUNT)
    filter_plane(const __grid_constant__ BankPass<T> job) {
    __shared__ int rows[THREAD_COUNT / WARP][2 * SEGMENT_PAIRS + SPAN + PREFETCH_DISTANCE];
    const int lane = threadIdx.x % WARP, warp = __shfl_sync(FULL_WARP, threadIdx.x / WARP, 0);
    const unsigned task = blockIdx.x * (THREAD_COUNT / WARP) + warp, line = task / job.strip_count;
    const int left = (int)(task % job.strip_count) * WARP;
    Segment segment;
    segment.plane = line / job.segment_count;
    if (segment.plane >= job.pass.plane_count)
        return;
    segment.is_active = left + lane < job.x_pair_count;
    segment.pair = min(left + lane, job.x_pair_count - 1);
    segment.first = (int)(line % job.segment_count) * job.segment_pairs;
    segment.end = min(segment.first + job.segment_pairs, job.y_pair_count);
    segment.rows = rows[warp];
    const int count = 2 * (segment.end - segment.first) + SPAN - 2,
              top = 2 * segment.first + job.rule.in_shift;
    for (int i = lane; i < count + PREFETCH_DISTANCE; i += WARP)
        rows[warp][i] = get_stored_index(job, top + min(i, count - 1), true);
    __syncwarp();
    wait_for_previous_kernel();

    const int x = 2 * left + job.rule.in_shift;
    const int64_t width = INVERSE ? 2 * job.pass.band_width[0] : job.pass.width;
    const bool has_zero_rows =
        job.rule.mode == MODE_ZERO && (top < 0 || top + count > job.pass.height);
    const bool is_interior = x >= 0 && x + 2 * WARP + SPAN <= width && !has_zero_rows;
    if constexpr (INVERSE)
        is_interior ? join_segment<true, SPAN>(job, segment)
                    : join_segment<false, SPAN>(job, segment);
    else
        dispatch_image_type<T>(job.pass.image, job.pass.image_dtype, [&](auto *image) {
            is_interior ? split_segment<true, SPAN>(job, segment, image)
                        : split_segment<false, SPAN>(job, segment, image);
        });
}

template <typename T, int SPAN = 2>
static auto select_kernel(const DwtRule &rule) -> void (*)(BankPass<T>) {
    if constexpr (SPAN < MAX_TAPS)
        if (rule.span > SPAN)
            return select_kernel<T, SPAN + 2>(rule);
    return rule.inverse ? filter_plane<T, SPAN, true> : filter_plane<T, SPAN, false>;
}

template <typename T>
static bool launch_pass(const DwtPlan *plan, const DwtPass *pass, Error *err) {
    BankPass<T> job = {};
    job.rule = plan->rule;
    job.pass = *pass;
    for (int i = 0; i < 2 * plan->rule.span; i++)
        job.taps[i % 2][i / 2] = (T)plan->taps[i % 2][i / 2];
    job.y_pair_count = (int)dwt_count_pairs(&plan->rule, pass->height, pass->band_height[0]);
    job.x_pair_count = (int)dwt_count_pairs(&plan->rule, pass->width, pass->band_width[0]);
    job.strip_count = (int)ceil_div(job.x_pair_count, WARP);
    const int64_t column_count = pass->plane_count * job.strip_count * WARP;
    const int64_t pairs_per_thread =
        column_count * job.y_pair_count / (gpu_get_multiprocessor_count() * TARGET_THREAD_COUNT);
    job.segment_pairs =
        (int)max64(2, min64(plan->rule.span <= SHORT_SEGMENT ? SHORT_SEGMENT : SEGMENT_PAIRS,
                            pairs_per_thread));
    job.segment_count = (int)ceil_div(job.y_pair_count, job.segment_pairs);
    return launch_dependent_kernel(
        select_kernel<T>(plan->rule),
        count_launch_blocks(column_count * job.segment_count, THREAD_COUNT), THREAD_COUNT, job,
        err);
}

bool dwt_bank_is_supported(const DwtRule *rule) {
    return rule->span <= MAX_TAPS && (rule->inverse || dwt_mode_is_copying(rule->mode));
}

bool dwt_launch_bank(const DwtPlan *plan, const DwtPass *pass, Error *err) {
    return plan->dtype == DTYPE_F64 ? launch_pass<double>(plan, pass, err)
                                    : launch_pass<float>(plan, pass, err);
}
