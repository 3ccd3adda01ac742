// Connected-component labelling: the segments of a mask, and the sets of adjacent segments.
#pragma once

#include "core/ops/detect/sets.h"
#include "core/ops/detect/work.h"

PORTABLE void list_segments(const Workspace *work, int64_t word) {
    Word starts = find_run_starts(work->mask[word]), ends = find_run_ends(work->mask[word]);
    if (!starts)
        return;
    Segment *out = work->segments + get_rank(&work->ranks[COUNT_SEGMENTS], word);
    for (; starts; starts &= starts - 1, ends &= ends - 1) {
        const Segment segment = {(uint32_t)word, (uint16_t)find_lowest_bit(starts),
                                 (uint16_t)find_lowest_bit(ends)};
        *out++ = segment;
    }
}

// Returns the bits of a neighbouring row that are adjacent to `segment`, in the word at offset
// `side` (-1, 0 or 1) from the segment's word.
PORTABLE Word get_adjacent_bits(Segment segment, int side, bool is_diagonal) {
    const Word span = make_bit_range(segment.first, segment.last);
    if (side == 0)
        return is_diagonal ? span | span << 1 | span >> 1 : span;
    return !is_diagonal ? 0 : side < 0 ? span << (WORD_BITS - 1) : span >> (WORD_BITS - 1);
}

// Returns the first earlier segment adjacent to segment `self`, or `self` if there is none. With
// `joins_all`, also joins `self` to the other adjacent earlier segments.
PORTABLE int32_t link_neighbors(const Workspace *work, int32_t self, bool joins_all) {
    const Field *field = &work->field;
    const Segment segment = work->segments[self];
    const Position position = get_word_position(field, segment.word);
    const int64_t words_per_row = count_row_words(field), height = field->size[AXIS_Y];
    const int leftmost = segment.first == 0 && position.coordinates[AXIS_X] > 0 ? -1 : 0;
    const int rightmost = segment.last == WORD_BITS - 1 &&
                          position.coordinates[AXIS_X] + WORD_BITS < field->size[AXIS_X];
    const bool is_continuation = leftmost && work->mask[segment.word - 1] >> (WORD_BITS - 1);
    int32_t first = self - is_continuation;
    // Visits three rows of the previous slice, then the previous row.
    for (int row = position.coordinates[AXIS_Z] ? 0 : 3; row < 4; row++) {
        const int dz = row / 3 - 1, dy = row % 3 - 1,
                  remaining_axes = work->connectivity + dz - (dy != 0);
        if (remaining_axes < 0 || position.coordinates[AXIS_Y] + dy < 0 ||
            position.coordinates[AXIS_Y] + dy >= height)
            continue;
        for (int side = leftmost; side <= rightmost; side++) {
            const int64_t word = segment.word + (dz * height + dy) * words_per_row + side;
            const Word bits = work->mask[word],
                       adjacent = bits & get_adjacent_bits(segment, side, remaining_axes > 0);
            if (!adjacent)
                continue;
            int32_t other =
                (int32_t)get_rank(&work->ranks[COUNT_SEGMENTS], word) +
                count_bits(find_run_ends(bits) & (((Word)1 << find_lowest_bit(adjacent)) - 1));
            const int32_t end = other + count_bits(find_run_starts(adjacent));
            if (first == self)
                first = other++;
            if (!joins_all)
                return first;
            for (; other < end; other++)
                set_join(work->parents, self, other);
        }
    }
    return first;
}
