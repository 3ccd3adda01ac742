// Flat peaks. The mask holds the interior elements that equal their largest neighbour. Two adjacent
// mask elements are equal, so each connected set of segments has one value. The set is a complete
// plateau, and so a peak, unless it is adjacent to an equal element outside the mask: one on the
// border, or one next to a larger element.
#pragma once

#include <math.h>

#include "core/ops/detect/segments.h"

PORTABLE void init_plateau(Plateau *plateau) {
    for (int axis = 0; axis < AXES; axis++)
        plateau->low[axis] = plateau->negated_high[axis] = INT64_MAX;
    plateau->center_key = INT64_MAX;
}

// Returns 0 if `segment` is adjacent to no equal element outside the mask, UNRESOLVED if all such
// elements are in the last column of a strip that continues, and otherwise NO_PEAK.
PORTABLE int classify_segment(const Workspace *work, Segment segment, const Position *word) {
    const Field *field = &work->field;
    const int64_t word_start = word->index,
                  last_bit = field->size[AXIS_X] - 1 - word->coordinates[AXIS_X];
    int status = 0;
    const double level = field_get_value(field, word_start + segment.first);
    if (level == INFINITY) // a missing value
        return NO_PEAK;
    const int z_radius = field->dims > 2, y_radius = field->dims > 1;
    for (int dz = -z_radius; dz <= z_radius; dz++)
        for (int dy = -y_radius; dy <= y_radius; dy++)
            for (int side = -1; side <= 1; side++) {
                const int64_t row_offset = dz * field->size[AXIS_Y] + dy;
                const int64_t start =
                    word_start + row_offset * field->size[AXIS_X] + side * WORD_BITS;
                Word border_bits = get_adjacent_bits(segment, side, true);
                if (border_bits)
                    border_bits &=
                        ~work->mask[segment.word + row_offset * count_row_words(field) + side];
                for (; border_bits; border_bits &= border_bits - 1) {
                    if (field_get_value(field, start + find_lowest_bit(border_bits)) != level)
                        continue;
                    if (!work->has_next_strip ||
                        side * WORD_BITS + find_lowest_bit(border_bits) != last_bit)
                        return NO_PEAK;
                    status = UNRESOLVED;
                }
            }
    return status;
}

PORTABLE void measure_plateau(const Workspace *work, int32_t self) {
    const int32_t root = work->region_indices[self] = set_find_root(work->parents, self);
    Plateau *plateau = &work->plateaus[root];
    if (ATOMIC_LOAD_RELAXED(&plateau->center_key) == NO_PEAK)
        return;
    const Segment segment = work->segments[self];
    const Position position = get_word_position(&work->field, segment.word);
    const int status = classify_segment(work, segment, &position);
    if (status)
        atomic_min_i64(&plateau->center_key, status);
    for (int axis = 0; status != NO_PEAK && axis < AXES; axis++) {
        atomic_min_i64(&plateau->low[axis],
                       position.coordinates[axis] + (axis == AXIS_X ? segment.first : 0));
        atomic_min_i64(&plateau->negated_high[axis],
                       -position.coordinates[axis] - (axis == AXIS_X ? segment.last : 0));
    }
}

// Keys order the segments by distance from the centre of the plateau's bounding box, then by index.
// Without `marks_center`, reduces the minimum key. With it, the segment that has that key sets its
// bit in `work->hits`.
PORTABLE void select_plateau_center(const Workspace *work, int32_t self, bool marks_center) {
    Plateau *plateau = &work->plateaus[work->region_indices[self]];
    const int64_t best_key = ATOMIC_LOAD_RELAXED(&plateau->center_key);
    if (best_key == UNRESOLVED)
        atomic_min_i64(work->unresolved_offset, plateau->low[AXIS_X] - work->field.size[AXIS_X]);
    if (best_key <= UNRESOLVED || -plateau->negated_high[AXIS_X] < work->first_new_column)
        return;
    const Segment segment = work->segments[self];
    Position position = get_word_position(&work->field, segment.word);
    const int64_t centre = (plateau->low[AXIS_X] - plateau->negated_high[AXIS_X]) / 2;
    const int64_t bit =
        max64(segment.first, min64(segment.last, centre - position.coordinates[AXIS_X]));
    position.coordinates[AXIS_X] += bit;
    int64_t double_distance = 0;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t offset =
            2 * position.coordinates[axis] - plateau->low[axis] + plateau->negated_high[axis];
        double_distance += max64(offset, -offset);
    }
    const int64_t key = min64(double_distance, UINT32_MAX) << 31 | self;
    if (!marks_center)
        atomic_min_i64(&plateau->center_key, key);
    else if (key == best_key)
        atomic_set_bits(&work->hits[segment.word], (Word)1 << bit);
}
