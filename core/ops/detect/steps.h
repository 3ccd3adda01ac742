// The work on one word, segment, region or hit. Both back ends run this code concurrently on all
// items, in any order.
#pragma once

#include "core/ops/detect/kernels.h"
#include "core/ops/detect/plateaus.h"
#include "core/ops/detect/suppression.h"
#include "core/ops/subpixel.h"

// A small region at a strip boundary is retained, since it may be part of a large one.
PORTABLE bool is_retained(const Workspace *work, const RegionStats *stats) {
    return stats->area >= work->min_area || (work->has_previous_strip && stats->low[AXIS_X] == 0) ||
           (work->has_next_strip && stats->high[AXIS_X] == work->field.size[AXIS_X] - 1);
}

PORTABLE int count_in_item(const Workspace *work, CountKind kind, int64_t item) {
    switch (kind) {
    case COUNT_HITS:
        return count_bits(work->hits[item]);
    case COUNT_SEGMENTS:
        return count_bits(find_run_starts(work->mask[item]));
    case COUNT_ROOTS:
        return work->parents[item] == item;
    case COUNT_UNSUPPRESSED:
        return is_unsuppressed(work, item);
    default:
        return is_retained(work, &work->region_stats[item]);
    }
}

PORTABLE void list_hits(const Workspace *work, int64_t word) {
    Word bits = work->hits[word];
    if (!bits)
        return;
    const int64_t start = get_word_position(&work->field, word).index;
    Hit *out = work->list + get_rank(&work->ranks[COUNT_HITS], word);
    for (; bits; bits &= bits - 1, out++) {
        out->index = start + find_lowest_bit(bits);
        out->value = field_get_value(&work->field, start + find_lowest_bit(bits));
    }
}

PORTABLE void drop_old_hits(const Workspace *work, int64_t row) {
    Word *word_count = work->hits + row * count_row_words(&work->field);
    for (int64_t remaining_count = work->first_new_column; remaining_count > 0;
         remaining_count -= WORD_BITS)
        *word_count++ &= ~make_bit_range(0, (int)min64(remaining_count, WORD_BITS) - 1);
}

PORTABLE void fit_peak(const Workspace *work, int64_t hit) {
    const Field *field = &work->field;
    const int64_t index = work->list[hit].index;
    int64_t stride = 1;
    for (int reverse_index = 0; reverse_index < AXES; reverse_index++) {
        if (reverse_index < field->dims)
            work->offsets[(hit + 1) * field->dims - 1 - reverse_index] = estimate_subpixel_offset(
                field_get_value(field, index - stride), field_get_value(field, index),
                field_get_value(field, index + stride));
        stride *= field->size[AXIS_X - reverse_index];
    }
}

PORTABLE int64_t count_retained_before(const Workspace *work, int64_t region) {
    return work->min_area > 1 ? get_rank(&work->ranks[COUNT_RETAINED], region) : region;
}

PORTABLE void list_edge(const Workspace *work, int32_t end) {
    const int64_t x = end % 2 ? work->field.size[AXIS_X] - 1 : 0;
    const int64_t word = end / 2 * count_row_words(&work->field) + x / WORD_BITS;
    const Word bits = work->mask[word];
    work->edges[end] = -1;
    if (!(bits >> x % WORD_BITS & 1) ||
        !(end % 2 ? work->has_next_strip : work->has_previous_strip))
        return;
    const int64_t segment = get_rank(&work->ranks[COUNT_SEGMENTS], word) +
                            (end % 2 ? count_bits(find_run_starts(bits)) - 1 : 0);
    work->edges[end] = (int32_t)count_retained_before(work, work->region_indices[segment]);
}

PORTABLE void write_segment_labels(const Workspace *work, int32_t self) {
    const int32_t region = work->region_indices[self];
    if (work->min_area > 1 && !count_in_item(work, COUNT_RETAINED, region))
        return;
    const Segment segment = work->segments[self];
    const Position position = get_word_position(&work->field, segment.word);
    const int64_t plane_segment =
        get_rank(&work->ranks[COUNT_SEGMENTS], position.plane * count_plane_words(&work->field));
    const int64_t plane_region = get_rank(&work->ranks[COUNT_ROOTS], plane_segment);
    const int32_t label = (int32_t)(count_retained_before(work, region) -
                                    count_retained_before(work, plane_region) + 1);
    for (int bit = segment.first; bit <= segment.last; bit++)
        work->labels[position.index + bit] = label;
}

__attribute__((always_inline)) PORTABLE void run_item_step(const Workspace *work, DetectStep step,
                                                           int32_t item) {
    switch (step) {
    case STEP_LIST_HITS:
        list_hits(work, item);
        break;
    case STEP_FIT_PEAKS:
        fit_peak(work, item);
        break;
    case STEP_LIST_SEGMENTS:
        list_segments(work, item);
        break;
    case STEP_INIT_PARENTS:
        work->parents[item] = link_neighbors(work, item, false);
        if (work->plateaus && work->parents[item] == item)
            init_plateau(&work->plateaus[item]);
        break;
    case STEP_COMPRESS_PATHS:
        ATOMIC_STORE_RELAXED(&work->parents[item], set_find_root(work->parents, item));
        break;
    case STEP_JOIN:
        link_neighbors(work, item, true);
        break;
    case STEP_MEASURE_PLATEAUS:
        measure_plateau(work, item);
        break;
    case STEP_REDUCE_CENTERS:
    case STEP_MARK_CENTERS:
        select_plateau_center(work, item, step == STEP_MARK_CENTERS);
        break;
    case STEP_NUMBER_REGIONS:
        work->region_indices[item] =
            (int32_t)get_rank(&work->ranks[COUNT_ROOTS], set_find_root(work->parents, item));
        break;
    case STEP_WRITE_LABELS:
        write_segment_labels(work, item);
        break;
    case STEP_LIST_EDGES:
        list_edge(work, item);
        break;
    case STEP_DROP_OLD_HITS:
        drop_old_hits(work, item);
        break;
    case STEP_CLEAR_SLOTS:
        work->suppression.slots[item].key = work->suppression.slots[item].index = INT64_MAX;
        work->suppression.slots[item].is_selected = false;
        break;
    case STEP_REDUCE_TOP_BOUNDS:
        reduce_top_bound(work, item);
        break;
    case STEP_INIT_STATES:
        init_hit_state(work, item);
        break;
    case STEP_REDUCE_KEYS:
    case STEP_BREAK_TIES:
    case STEP_MARK_WINNERS:
    case STEP_SUPPRESS:
        run_suppression_phase(work, (SuppressionPhase)(step - STEP_REDUCE_KEYS), item);
        break;
    case STEP_REDUCE_TOP_KEYS:
        reduce_top_key(work, item);
        break;
    case STEP_COMPACT_HITS:
        if (is_unsuppressed(work, item))
            work->suppression.unsuppressed_hits[get_rank(&work->ranks[COUNT_UNSUPPRESSED], item)] =
                work->list[item];
        break;
    case STEP_RETAIN_REGIONS:
        if (count_in_item(work, COUNT_RETAINED, item))
            work->retained_regions[count_retained_before(work, item)] = work->region_stats[item];
        break;
    }
}
