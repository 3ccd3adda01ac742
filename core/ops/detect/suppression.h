// Parallel non-maximum suppression of the peaks that select_strongest_peaks is certain to reject.
// The host then selects among the few that remain.
//
// For a minimum distance, the field is divided into cells of that size. In each round, a peak that
// is the strongest pending one in its cell and the neighbouring cells is selected, and the peaks
// near it are suppressed. Cells may share a slot, which only defers a peak to a later round.
//
// For the top N, a plane's peaks are distributed over N slots. A peak weaker than the minimum of
// the slots' maxima cannot be in the top N.
#pragma once

#include <math.h>
#include <string.h>

#include "core/ops/detect/sets.h"
#include "core/ops/detect/work.h"

enum { PEAK_PENDING, PEAK_SELECTED, PEAK_SUPPRESSED };

// Returns a key that increases as `value` decreases. -0 and 0 have the same key.
PORTABLE int64_t get_descending_key(double value) {
    value += 0.0;
    int64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits < 0 ? bits & INT64_MAX : ~bits;
}

PORTABLE bool positions_are_near(const Position *a, const Position *b,
                                 const int64_t distance[AXES]) {
    bool is_near = a->plane == b->plane;
    for (int axis = 0; axis < AXES; axis++)
        is_near &= max64(a->coordinates[axis] - b->coordinates[axis],
                         b->coordinates[axis] - a->coordinates[axis]) < distance[axis];
    return is_near;
}

PORTABLE void count_cells(const Field *field, const int64_t distance[AXES], int64_t cells[AXES]) {
    for (int axis = 0; axis < AXES; axis++)
        cells[axis] = (field->size[axis] - 1) / distance[axis] + 1;
}

PORTABLE int64_t get_cell_index(const Position *position, const int64_t distance[AXES],
                                const int64_t cells[AXES]) {
    int64_t cell = position->plane;
    for (int axis = 0; axis < AXES; axis++)
        cell = cell * cells[axis] +
               (cells[axis] > 1 ? position->coordinates[axis] / distance[axis] : 0);
    return cell;
}

// Writes `cell` and its neighbours to `neighbors`, and returns their count. At a border, some
// indices are of non-adjacent cells, or negative.
PORTABLE int list_neighbor_cells(int64_t cell, const int64_t cells[AXES], int64_t neighbors[27]) {
    const int z_radius = cells[AXIS_Z] > 1, y_radius = cells[AXIS_Y] > 1,
              x_radius = cells[AXIS_X] > 1;
    int count = 0;
    for (int dz = -z_radius; dz <= z_radius; dz++)
        for (int dy = -y_radius; dy <= y_radius; dy++)
            for (int dx = -x_radius; dx <= x_radius; dx++)
                neighbors[count++] = cell + (dz * cells[AXIS_Y] + dy) * cells[AXIS_X] + dx;
    return count;
}

PORTABLE SuppressionSlot *get_cell_slot(const NonMaximumSuppression *self, int64_t cell) {
    return &self->slots[cell & (self->slot_count - 1)];
}

typedef enum {
    PHASE_REDUCE_KEYS,
    PHASE_BREAK_TIES,
    PHASE_MARK_WINNERS,
    PHASE_SUPPRESS
} SuppressionPhase;

PORTABLE void run_suppression_phase(const Workspace *work, SuppressionPhase phase, int32_t hit) {
    const NonMaximumSuppression *self = &work->suppression;
    if (self->states[hit] != PEAK_PENDING)
        return;
    const Position position = get_element_position(&work->field, work->list[hit].index);
    const int64_t key = get_descending_key(work->list[hit].value);
    const int64_t cell = get_cell_index(&position, self->selection.distance, self->cells);
    SuppressionSlot *slot = get_cell_slot(self, cell);
    if (phase == PHASE_REDUCE_KEYS)
        atomic_min_i64(&slot->key, key);
    if (phase == PHASE_BREAK_TIES && slot->key == key)
        atomic_min_i64(&slot->index, position.index);
    const bool is_safe = position.coordinates[AXIS_X] >= self->first_safe_column &&
                         position.coordinates[AXIS_X] < self->end_safe_column;
    if (phase < PHASE_MARK_WINNERS ||
        (phase == PHASE_MARK_WINNERS && (slot->index != position.index || !is_safe)))
        return;
    int64_t neighbors[27];
    for (int i = list_neighbor_cells(cell, self->cells, neighbors) - 1; i >= 0; i--) {
        const SuppressionSlot *other = get_cell_slot(self, neighbors[i]);
        if (phase == PHASE_MARK_WINNERS &&
            (other->key < key || (other->key == key && other->index < position.index)))
            return;
        if (phase == PHASE_SUPPRESS && other->is_selected) {
            const Position winner = get_element_position(&work->field, other->index);
            if (positions_are_near(&position, &winner, self->selection.distance))
                self->states[hit] = PEAK_SUPPRESSED;
        }
    }
    if (phase == PHASE_MARK_WINNERS)
        slot->is_selected = true, self->states[hit] = PEAK_SELECTED;
}

// The slots are (planes, top), followed by one per plane for its lower bound.
PORTABLE SuppressionSlot *get_top_bound(const Workspace *work, int64_t plane) {
    return &work->suppression
                .slots[work->field.plane_count * work->suppression.selection.top + plane];
}

PORTABLE int64_t get_hit_plane(const Workspace *work, int64_t hit) {
    return work->field.plane_count > 1 ? work->list[hit].index / count_plane_elements(&work->field)
                                       : 0;
}

PORTABLE void reduce_top_key(const Workspace *work, int32_t hit) {
    const NonMaximumSuppression *self = &work->suppression;
    const int64_t top = self->selection.top;
    if (self->states[hit] == PEAK_SELECTED)
        atomic_min_i64(&self->slots[get_hit_plane(work, hit) * top + hit % (int32_t)top].key,
                       get_descending_key(work->list[hit].value));
}

PORTABLE void reduce_top_bound(const Workspace *work, int32_t slot) {
    const NonMaximumSuppression *self = &work->suppression;
    atomic_min_i64(&get_top_bound(work, slot / self->selection.top)->key, ~self->slots[slot].key);
}

PORTABLE bool is_unsuppressed(const Workspace *work, int64_t hit) {
    const NonMaximumSuppression *self = &work->suppression;
    return self->states[hit] != PEAK_SUPPRESSED &&
           (!self->selection.top || get_descending_key(work->list[hit].value) <=
                                        ~get_top_bound(work, get_hit_plane(work, hit))->key);
}

// A peak of infinite height represents a missing value.
PORTABLE void init_hit_state(const Workspace *work, int32_t hit) {
    work->suppression.states[hit] = work->list[hit].value == INFINITY ? PEAK_SUPPRESSED
                                    : has_min_distance(&work->suppression.selection)
                                        ? PEAK_PENDING
                                        : PEAK_SELECTED;
}
