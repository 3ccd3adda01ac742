#include "core/ops/detect/strip_merge.h"

#include <stddef.h>

#include "core/ops/detect/region_stats.h"
#include "core/ops/detect/sets.h"

void translate_region_stats(RegionStats *stats, const Tiles *tiles) {
    const int64_t column = tiles->tile_region.first_column;
    stats->first = tiles_get_global_index(tiles, stats->first);
    stats->position[AXIS_X] += (double)(stats->area * column);
    stats->weighted[AXIS_X] += stats->sum * (double)column;
    stats->low[AXIS_X] += column, stats->high[AXIS_X] += column;
}

// The parts of regions that touch either boundary of a strip: first those carried from the previous
// strip, then those of this strip.
typedef struct {
    RegionStats *parts;
    int32_t *parents, *new_indices;
    int32_t *previous_parts; // (rows): the part to the left of each row of the strip, or -1
    int32_t *edges;          // (rows, 2): the part at each end of the row
    int32_t count;
    int64_t row_count;
} BoundaryParts;

static bool reserve_parts(StripMerger *self, int64_t row_count, BoundaryParts *parts, Error *err) {
    const int64_t max_count = 3 * row_count;
    RegionStats *memory =
        scratch_reserve(&self->memory, DEVICE_CPU,
                        max_count * (int64_t)(sizeof *memory + 3 * sizeof(int32_t)), err);
    if (!memory)
        return false;
    int32_t *indices = (int32_t *)(memory + max_count);
    *parts = (BoundaryParts){memory,
                             indices,
                             indices + max_count,
                             indices + 2 * max_count,
                             indices + 2 * max_count + row_count,
                             self->open_count,
                             row_count};
    return true;
}

// A region that was moved to `parts` is marked by an area of -1 - its part index.
static void collect_edge_parts(BoundaryParts *parts, RegionStats *regions) {
    for (int32_t *edge = parts->edges; edge < parts->edges + 2 * parts->row_count; edge++) {
        if (*edge < 0)
            continue;
        if (regions[*edge].area > 0) {
            parts->parts[parts->count] = regions[*edge];
            regions[*edge].area = -1 - parts->count++;
        }
        *edge = (int32_t)(-1 - regions[*edge].area);
    }
}

static void join_parts(const StripMerger *self, BoundaryParts *parts) {
    for (int32_t part = 0; part < parts->count; part++)
        parts->parents[part] = part, parts->new_indices[part] = -1;
    for (int64_t row = 0; self->open_count && row < parts->row_count; row++)
        for (int64_t other = max64(0, row - self->is_diagonal);
             other <= min64(parts->row_count - 1, row + self->is_diagonal); other++)
            if (parts->edges[2 * row] >= 0 && parts->previous_parts[other] >= 0)
                set_join(parts->parents, parts->edges[2 * row], parts->previous_parts[other]);
    for (int32_t part = 0; part < parts->count; part++)
        if (set_find_root(parts->parents, part) != part)
            region_stats_add(&parts->parts[set_find_root(parts->parents, part)],
                             &parts->parts[part]);
}

static bool emit_region(StripMerger *self, const RegionStats *stats, Error *err) {
    if (stats->area < max64(1, self->min_area))
        return true;
    RegionStats *entry = list_extend(self->regions, 1, sizeof *entry, err);
    if (entry)
        *entry = *stats;
    return entry != nullptr;
}

// Moves the parts that touch the strip's last column to the front, and emits the others as complete
// regions.
static bool carry_open_parts(StripMerger *self, BoundaryParts *parts, Error *err) {
    for (int64_t row = 0; row < parts->row_count; row++) {
        const int32_t edge = parts->edges[2 * row + 1];
        parts->previous_parts[row] = edge < 0 ? -1 : set_find_root(parts->parents, edge);
        if (edge >= 0)
            parts->new_indices[parts->previous_parts[row]] = 0;
    }
    self->open_count = 0;
    for (int32_t part = 0; part < parts->count; part++)
        if (parts->new_indices[part] == 0)
            parts->parts[parts->new_indices[part] = self->open_count++] = parts->parts[part];
        else if (parts->parents[part] == part && !emit_region(self, &parts->parts[part], err))
            return false;
    for (int64_t row = 0; row < parts->row_count; row++)
        if (parts->previous_parts[row] >= 0)
            parts->previous_parts[row] = parts->new_indices[parts->previous_parts[row]];
    return true;
}

bool strip_merger_add(StripMerger *self, Tiles *tiles, Error *err) {
    Detector *detector = &tiles->detector;
    BoundaryParts parts;
    if (!reserve_parts(self, tiles->tile_region.row_count, &parts, err) ||
        !detector_list_edges(detector, err) ||
        !device_read(detector->device, parts.edges, detector->work.edges,
                     2 * parts.row_count * (int64_t)sizeof *parts.edges, err))
        return false;
    RegionStats *regions = detector_fetch(detector, detector->work.retained_regions,
                                          detector->retained_count * sizeof *regions, err);
    if (!regions)
        return false;
    for (int64_t i = 0; i < detector->retained_count; i++)
        translate_region_stats(&regions[i], tiles);
    collect_edge_parts(&parts, regions);
    for (int64_t i = 0; i < detector->retained_count; i++)
        if (!emit_region(self, &regions[i], err))
            return false;
    join_parts(self, &parts);
    return carry_open_parts(self, &parts, err);
}
