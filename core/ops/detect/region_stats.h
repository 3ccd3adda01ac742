// Region statistics. Each back end sums the segments' statistics in its own fixed order.
#pragma once

#include "core/ops/detect/work.h"

PORTABLE RegionStats compute_segment_stats(const Field *field, Segment segment) {
    const Position position = get_word_position(field, segment.word);
    RegionStats stats;
    stats.first = position.index + segment.first;
    stats.area = segment.last - segment.first + 1;
    stats.sum = stats.max = field_get_value(field, position.index + segment.first);
    double moment = 0; // about the first element
    for (int i = 1; i < (int)stats.area; i++) {
        const double value = field_get_value(field, position.index + segment.first + i);
        stats.sum += value;
        moment += value * i;
        stats.max = value > stats.max ? value : stats.max;
    }
    for (int axis = 0; axis < AXES; axis++) {
        const bool is_x_axis = axis == AXIS_X;
        stats.low[axis] = position.coordinates[axis] + (is_x_axis ? segment.first : 0);
        stats.high[axis] = position.coordinates[axis] + (is_x_axis ? segment.last : 0);
        stats.position[axis] = (double)((stats.low[axis] + stats.high[axis]) * stats.area) / 2;
        stats.weighted[axis] = (double)stats.low[axis] * stats.sum + (is_x_axis ? moment : 0);
    }
    return stats;
}

PORTABLE void region_stats_add(RegionStats *stats, const RegionStats *other) {
    stats->first = min64(stats->first, other->first);
    stats->area += other->area;
    stats->sum += other->sum;
    stats->max = other->max > stats->max ? other->max : stats->max;
    for (int axis = 0; axis < AXES; axis++) {
        stats->position[axis] += other->position[axis];
        stats->weighted[axis] += other->weighted[axis];
        stats->low[axis] = min64(stats->low[axis], other->low[axis]);
        stats->high[axis] = max64(stats->high[axis], other->high[axis]);
    }
}
