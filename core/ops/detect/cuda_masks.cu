// The passes that convert each element to one mask bit. A warp builds a word from two ballots, so
// its loads are coalesced at any width, and it builds several words to keep many loads in flight.
// The kernels are memory-bound; horizontal neighbours come from L1.
#include "core/ops/detect/cuda.cuh"

enum {
    WARP_WORDS = 8,  // consecutive words per warp
    STRIP_ROWS = 16, // rows of one word each; two halo rows are also read
};

__device__ inline Word ballot_word(bool low, bool high) {
    return __ballot_sync(FULL_WARP, low) | (Word)__ballot_sync(FULL_WARP, high) << WARP;
}

// Returns the bits of columns `margin` to `width - 1 - margin` in the word that starts at column
// `x`.
__device__ inline Word make_column_mask(int64_t x, int64_t width, int margin) {
    const int first = x ? 0 : margin, last = (int)min64(WORD_BITS - 1, width - 1 - margin - x);
    return last < first ? 0 : make_bit_range(first, last);
}

// A warp owns WARP_WORDS consecutive mask words, and a block THREAD_COUNT / WARP warps. Lane l
// reads elements l and l + WARP of each word; lane k locates and stores word k. `field.data` is
// row-major, and `masks` and `ties` have one bit per element, with each row padded to full words.
// With FINDS_PEAKS, `masks` gets the strict peaks of 1-D signals, and `ties` the elements equal to
// their larger neighbour.
template <typename T, bool FINDS_PEAKS>
__global__ __launch_bounds__(THREAD_COUNT) void mask_words(Field field, T above, T below,
                                                           Word *masks, Word *ties) {
    const int lane = threadIdx.x % WARP;
    const int64_t word_count = count_field_words(&field), width = field.size[AXIS_X];
    const int64_t word = get_thread_index() / WARP * WARP_WORDS + lane % WARP_WORDS;
    const Position position = get_word_position(&field, min64(word, word_count - 1));
    // Lanes past the end of a row read the next row, and are masked later. Only the field's bounds
    // need clamping.
    const int64_t last = field.plane_count * count_plane_elements(&field) - 1 - FINDS_PEAKS;
    T values[WARP_WORDS][2], neighbor_max[WARP_WORDS][2];
#pragma unroll
    for (int k = 0; k < WARP_WORDS; k++) {
        const int64_t start = __shfl_sync(FULL_WARP, position.index, k) + lane;
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const int64_t index = min64(start + half * WARP, last);
            const T *element = (const T *)field.data + (FINDS_PEAKS ? max64(index, 1) : index);
            values[k][half] = __ldg(element);
            if constexpr (FINDS_PEAKS)
                neighbor_max[k][half] = max(__ldg(element - 1), __ldg(element + 1));
        }
    }
    Word mask_word = 0, tie_word = 0;
#pragma unroll
    for (int k = 0; k < WARP_WORDS; k++) {
        const T a = values[k][0], b = values[k][1];
        Word selected_bits = ballot_word(a > above || a<below, b> above || b < below), tie_bits = 0;
        if constexpr (FINDS_PEAKS) {
            tie_bits =
                selected_bits & ballot_word(a == neighbor_max[k][0], b == neighbor_max[k][1]);
            selected_bits &= ballot_word(a > neighbor_max[k][0], b > neighbor_max[k][1]);
        }
        if (lane == k)
            mask_word = selected_bits, tie_word = tie_bits;
    }
    if (lane >= WARP_WORDS || word >= word_count)
        return;
    const Word valid_bits = make_column_mask(position.coordinates[AXIS_X], width, FINDS_PEAKS);
    masks[word] = mask_word & valid_bits;
    if (FINDS_PEAKS)
        ties[word] = tie_word & valid_bits;
}

// Marks the peaks of images and volumes. A warp owns a strip of STRIP_ROWS rows, one word wide; the
// warps of a block are independent. Lane l owns columns l and l + WARP, and holds the 3-element
// maxima of the previous rows in registers. Lane r stores the words of row r. `field.data` is
// row-major, with the slices treated as consecutive rows; `masks` and `ties` are (rows, words per
// row).
template <typename T, bool IS_VOLUME>
__global__ __launch_bounds__(THREAD_COUNT) void mask_strips(Field field, T above, Word *masks,
                                                            Word *ties) {
    const int lane = threadIdx.x % WARP;
    const int64_t width = field.size[AXIS_X], height = field.size[AXIS_Y];
    const int64_t row_count = count_field_rows(&field), slice = height * width;
    const uint32_t words_per_row = (uint32_t)count_row_words(&field),
                   warp = (uint32_t)(get_thread_index() / WARP);
    const int64_t top = (int64_t)(warp / words_per_row) * STRIP_ROWS, column = warp % words_per_row;
    if (top >= row_count)
        return;
    const T *centres[2];
#pragma unroll
    for (int half = 0; half < 2; half++)
        centres[half] = (const T *)field.data + max64(top - 1, 0) * width +
                        max64(1, min64(column * WORD_BITS + half * WARP + lane, width - 2));
    const int remaining_rows = (int)min64(row_count - top, STRIP_ROWS + 1);
    T previous_row_max[2] = {}, middle[2] = {}, side_max[2] = {};
    Word mask_word = 0, tie_word = 0;
#pragma unroll
    for (int r = -1; r <= STRIP_ROWS; r++) {
        bool is_larger[2], is_equal[2];
        // The substitute for an out-of-range row affects only border rows, which are masked.
        const int64_t row_step = (r >= 0 || top > 0) && r + 1 < remaining_rows ? width : 0;
        const int64_t row = max64(0, min64(top + r, row_count - 1));
        const int64_t previous_slice = row >= height ? -slice : 0,
                      next_slice = row + height < row_count ? slice : 0;
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const T *element = centres[half];
            const T value = __ldg(element);
            T next_side_max = max(__ldg(element - 1), __ldg(element + 1));
            if (IS_VOLUME)
#pragma unroll
                for (int dx = -1; dx <= 1; dx++)
                    next_side_max = max(next_side_max, max(__ldg(element + previous_slice + dx),
                                                           __ldg(element + next_slice + dx)));
            const T neighbor_max =
                max(max(previous_row_max[half], side_max[half]), max(next_side_max, value));
            is_larger[half] = middle[half] > above && middle[half] > neighbor_max;
            is_equal[half] = middle[half] > above && middle[half] == neighbor_max;
            previous_row_max[half] = max(side_max[half], middle[half]);
            middle[half] = value;
            side_max[half] = next_side_max;
            centres[half] += row_step;
        }
        if (r < 1)
            continue;
        const Word selected_bits = ballot_word(is_larger[0], is_larger[1]),
                   tie_bits = ballot_word(is_equal[0], is_equal[1]);
        if (lane == r - 1)
            mask_word = selected_bits, tie_word = tie_bits;
    }
    if (lane >= STRIP_ROWS || top + lane >= row_count)
        return;
    const int64_t word = (top + lane) * words_per_row + column;
    const Position position = get_word_position(&field, word);
    const bool is_inner =
        row_is_inner(&field, position.coordinates[AXIS_Z], position.coordinates[AXIS_Y]);
    const Word valid_bits = is_inner ? make_column_mask(column * WORD_BITS, width, 1) : 0;
    masks[word] = mask_word & valid_bits;
    ties[word] = tie_word & valid_bits;
}

static unsigned count_word_blocks(const Field *field) {
    return count_launch_blocks(count_field_words(field), THREAD_COUNT / WARP * WARP_WORDS);
}

bool detect_compute_mask(const Field *field, Cut cut, Word *mask, Error *err) {
    return dispatch_precision(field->precision, [&](auto type) {
        using T = decltype(type);
        mask_words<T, false><<<count_word_blocks(field), THREAD_COUNT>>>(
            *field, (T)cut.above, (T)cut.below, mask, nullptr);
        return cuda_check_launch(err);
    });
}

bool detect_mask_peaks(const Workspace *work, double above, Error *err) {
    const Field *field = &work->field;
    const int64_t strip_count = ceil_div(count_field_rows(field), STRIP_ROWS);
    const unsigned block_count =
        count_launch_blocks(strip_count * count_row_words(field), THREAD_COUNT / WARP);
    return dispatch_precision(field->precision, [&](auto type) {
        using T = decltype(type);
        if (field->dims == 1)
            mask_words<T, true><<<count_word_blocks(field), THREAD_COUNT>>>(
                *field, (T)above, -(T)INFINITY, work->hits, work->mask);
        else
            (field->dims == 2 ? mask_strips<T, false>
                              : mask_strips<T, true>)<<<block_count, THREAD_COUNT>>>(
                *field, (T)above, work->hits, work->mask);
        return cuda_check_launch(err);
    });
}
