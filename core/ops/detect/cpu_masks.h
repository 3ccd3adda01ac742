// The passes that convert each element to one mask bit, included by cpu.simd.c. A task is a range
// of words.
#pragma once

#include "core/cpu/lane_bits.h"
#include "core/ops/detect/kernels.h"

enum { TASK_WORDS = 1024 };

INLINE Word mask_outside_range(const Real *values, int count, Real above, Real below) {
    Word bits = 0;
    int i = 0;
    for (; i + LANES <= count; i += LANES) {
        const Vector vector = vector_load(values + i);
        bits |= get_lane_mask_bits((vector > above) | (vector < below)) << i;
    }
    for (; i < count; i++)
        bits |= (Word)(values[i] > above || values[i] < below) << i;
    return bits;
}

// Advances `position` to the first bit of `next_word`.
INLINE void advance_position(const Field *field, int64_t next_word, Position *position) {
    position->index += WORD_BITS;
    position->coordinates[AXIS_X] += WORD_BITS;
    if (position->coordinates[AXIS_X] >= field->size[AXIS_X])
        *position = get_word_position(field, next_word);
}

static bool mask_elements(const Field *field, Cut cut, Word *mask_elements, Error *err) {
    (void)err;
    const int64_t word_count = count_field_words(field);
    const Real above = (Real)cut.above, below = (Real)cut.below;
#pragma omp parallel for if (word_count > 4 * TASK_WORDS)
    for (int64_t first = 0; first < word_count; first += TASK_WORDS) {
        const Field local_field = *field;
        Position position = get_word_position(&local_field, first);
        for (int64_t word = first; word < min64(word_count, first + TASK_WORDS); word++) {
            const Real *values = (const Real *)local_field.data + position.index;
            const int64_t remaining_count = local_field.size[AXIS_X] - position.coordinates[AXIS_X];
            mask_elements[word] =
                remaining_count >= WORD_BITS
                    ? mask_outside_range(values, WORD_BITS, above, below)
                    : mask_outside_range(values, (int)remaining_count, above, below);
            advance_position(&local_field, word + 1, &position);
        }
    }
    return true;
}

INLINE Real max_real(Real a, Real b) {
    return a > b ? a : b;
}

INLINE Real max_of_three(const Real *middle) {
    return max_real(max_real(middle[-1], middle[0]), middle[1]);
}

INLINE Real max_of_nine(const Real *middle, int64_t width) {
    return max_real(max_real(max_of_three(middle - width), max_of_three(middle)),
                    max_of_three(middle + width));
}

typedef struct {
    Word larger, equal;
} Comparison;

// Compares each of `count` interior elements with its largest neighbour.
INLINE Comparison compare_with_neighbours(const Field *field, const Real *values, int count,
                                          Real above) {
    Comparison comparison = {0, 0};
    const Word candidates = mask_outside_range(values, count, above, -INFINITY);
    if (!candidates)
        return comparison;
    const int64_t width = field->size[AXIS_X], slice = width * field->size[AXIS_Y];
    Real neighbor_max[WORD_BITS];
    for (int i = 0; i < count; i++)
        neighbor_max[i] = max_real(values[i - 1], values[i + 1]);
    if (field->dims > 1)
        for (int i = 0; i < count; i++)
            neighbor_max[i] = max_real(neighbor_max[i], max_real(max_of_three(values + i - width),
                                                                 max_of_three(values + i + width)));
    if (field->dims > 2)
        for (int i = 0; i < count; i++)
            neighbor_max[i] =
                max_real(neighbor_max[i], max_real(max_of_nine(values + i - slice, width),
                                                   max_of_nine(values + i + slice, width)));
    int i = 0;
    for (; i + LANES <= count; i += LANES) {
        comparison.larger |=
            get_lane_mask_bits(vector_load(values + i) > vector_load(neighbor_max + i)) << i;
        comparison.equal |=
            get_lane_mask_bits(vector_load(values + i) == vector_load(neighbor_max + i)) << i;
    }
    for (; i < count; i++) {
        comparison.larger |= (Word)(values[i] > neighbor_max[i]) << i;
        comparison.equal |= (Word)(values[i] == neighbor_max[i]) << i;
    }
    return (Comparison){comparison.larger & candidates, comparison.equal & candidates};
}

static bool mask_peaks(const Workspace *work, double above, Error *err) {
    (void)err;
    const int64_t word_count = count_field_words(&work->field);
#pragma omp parallel for if (word_count > 2 * TASK_WORDS)
    for (int64_t first = 0; first < word_count; first += TASK_WORDS) {
        const Field field = work->field;
        Position position = get_word_position(&field, first);
        for (int64_t word = first; word < min64(word_count, first + TASK_WORDS); word++) {
            const int border_offset = position.coordinates[AXIS_X] == 0;
            const int count =
                (int)min64(WORD_BITS, field.size[AXIS_X] - 1 - position.coordinates[AXIS_X]) -
                border_offset;
            const Real *values = (const Real *)field.data + position.index + border_offset;
            Comparison comparison = {0, 0};
            if (row_is_inner(&field, position.coordinates[AXIS_Z], position.coordinates[AXIS_Y]))
                comparison = count == WORD_BITS
                                 ? compare_with_neighbours(&field, values, WORD_BITS, (Real)above)
                                 : compare_with_neighbours(&field, values, count, (Real)above);
            work->hits[word] = comparison.larger << border_offset;
            work->mask[word] = comparison.equal << border_offset;
            advance_position(&field, word + 1, &position);
        }
    }
    return true;
}
