#include "core/ops/detect/labels.h"

#include <stdlib.h>

#include "core/data/array/read_doubles.h"
#include "core/ops/detect/region_stats.h"

bool labels_are_distinct(const Array *array, const Field *field) {
    const int64_t size = count_plane_elements(field);
    for (int64_t plane = 0; plane < field->plane_count; plane++) {
        double lowest = INFINITY;
        double highest = -INFINITY;
#pragma omp parallel for reduction(min : lowest) reduction(max : highest) if (size > 1 << 17)
        for (int64_t first = 0; first < size; first += READ_CHUNK_SIZE) {
            double values[READ_CHUNK_SIZE];
            const int64_t count = min64(READ_CHUNK_SIZE, size - first);
            array_read_doubles(array, plane * size + first, count, values);
#pragma omp simd reduction(min : lowest) reduction(max : highest)
            for (int64_t i = 0; i < count; i++) {
                const double low = values[i] == 0 ? INFINITY : values[i];
                const double high = values[i] == 0 ? -INFINITY : values[i];
                lowest = low < lowest ? low : lowest;
                highest = high > highest ? high : highest;
            }
        }
        if (lowest < highest)
            return true;
    }
    return false;
}

// Returns the index after the run of equal elements that starts at `first`, within its row.
static int64_t find_run_end(const Field *field, int64_t first) {
    const int64_t row_end = (first / field->size[AXIS_X] + 1) * field->size[AXIS_X];
    const double label = field_get_value(field, first);
    int64_t end = first + 1;
    while (end < row_end && field_get_value(field, end) == label)
        end++;
    return end;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int compare_with_region(const void *label, const void *region) {
    return compare_doubles(label, &((const RegionStats *)region)->max);
}

static RegionStats *find_region(RegionStats *regions, int64_t count, double label) {
    if (label == 0 || count == 0)
        return nullptr;
    return bsearch(&label, regions, count, sizeof *regions, compare_with_region);
}

// Lists each label of `plane` at least once, in ascending order.
static bool list_labels(const Field *plane, List *labels, Error *err) {
    const int64_t width = plane->size[AXIS_X];
    for (int64_t first = 0; first < count_plane_elements(plane);
         first = find_run_end(plane, first)) {
        const double label = field_get_value(plane, first);
        if (label == 0 || (first >= width && field_get_value(plane, first - width) == label))
            continue;
        double *added = list_extend(labels, 1, sizeof *added, err);
        if (!added)
            return false;
        *added = label;
    }
    if (labels->count > 0)
        qsort(labels->items, labels->count, sizeof(double), compare_doubles);
    return true;
}

static bool add_empty_regions(const Field *plane, List *regions, Error *err) {
    List list = {};
    bool ok = list_labels(plane, &list, err);
    const double *labels = list.items;
    for (int64_t i = 0; ok && i < list.count; i++) {
        if (i > 0 && labels[i] == labels[i - 1])
            continue;
        RegionStats *added = list_extend(regions, 1, sizeof *added, err);
        ok = added != nullptr;
        if (ok)
            *added = (RegionStats){.max = labels[i]};
    }
    list_free(&list);
    return ok;
}

static RegionStats measure_run(const Field *field, int64_t first, int64_t end) {
    const Position start = get_element_position(field, first);
    const double label = field_get_value(field, first);
    RegionStats stats = {.first = first, .area = end - first, .max = label};
    stats.sum = label * (double)stats.area;
    for (int axis = 0; axis < AXES; axis++) {
        stats.low[axis] = start.coordinates[axis];
        stats.high[axis] = start.coordinates[axis] + (axis == AXIS_X ? stats.area - 1 : 0);
        stats.position[axis] = (double)((stats.low[axis] + stats.high[axis]) * stats.area) / 2;
        stats.weighted[axis] = stats.position[axis] * label;
    }
    return stats;
}

static void measure_plane(const Field *field, int64_t plane, RegionStats *regions, int64_t count) {
    const int64_t size = count_plane_elements(field);
    for (int64_t first = plane * size; first < (plane + 1) * size;) {
        const int64_t end = find_run_end(field, first);
        RegionStats *region = find_region(regions, count, field_get_value(field, first));
        if (region) {
            const RegionStats run = measure_run(field, first, end);
            if (region->area == 0)
                *region = run;
            else
                region_stats_add(region, &run);
        }
        first = end;
    }
}

bool labels_measure(const Field *field, int64_t min_area, List *regions, Error *err) {
    for (int64_t plane = 0; plane < field->plane_count; plane++) {
        const Field part = field_get_plane(field, plane);
        const int64_t first = regions->count;
        if (!add_empty_regions(&part, regions, err))
            return false;
        const int64_t end = regions->count;
        if (end == first)
            continue;
        RegionStats *stats = regions->items;
        measure_plane(field, plane, stats + first, end - first);
        regions->count = first;
        for (int64_t i = first; i < end; i++)
            if (stats[i].area >= min_area)
                stats[regions->count++] = stats[i];
    }
    return true;
}

void labels_write(const Field *field, const List *regions, Array *labels) {
    const int64_t size = count_plane_elements(field);
    RegionStats *stats = regions->items;
    int64_t end_region = 0;
    for (int64_t plane = 0; plane < field->plane_count; plane++) {
        const int64_t first_region = end_region;
        while (end_region < regions->count && stats[end_region].first / size == plane)
            end_region++;
        const int64_t count = end_region - first_region;
        for (int64_t i = plane * size; i < (plane + 1) * size;) {
            const double value = field_get_value(field, i);
            const bool is_listed = count > 0 && find_region(stats + first_region, count, value);
            const int64_t label = is_listed ? (int64_t)value : 0;
            for (const int64_t end = find_run_end(field, i); i < end; i++) {
                if (labels->dtype == DTYPE_I64)
                    ((int64_t *)labels->data)[i] = label;
                else
                    ((int32_t *)labels->data)[i] = (int32_t)label;
            }
        }
    }
}
