#include "core/ops/detect/strongest.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/ops/detect/suppression.h"

enum { DIGIT_BITS = 8, RADIX = 1 << DIGIT_BITS };

static uint64_t get_sort_key(const Hit *peak, bool sorts_by_value) {
    return sorts_by_value ? (uint64_t)get_descending_key(peak->value) ^ (uint64_t)1 << 63
                          : (uint64_t)peak->index;
}

// A stable radix sort, which skips the digits that all keys share.
static void sort_peaks(Hit *peaks, Hit *scratch, int64_t count, bool sorts_by_value) {
    uint64_t varying_bits = 0;
    for (int64_t i = 1; i < count; i++)
        varying_bits |=
            get_sort_key(&peaks[i], sorts_by_value) ^ get_sort_key(peaks, sorts_by_value);
    Hit *src = peaks, *dst = scratch;
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying_bits >> shift) % RADIX == 0)
            continue;
        int64_t starts[RADIX + 1] = {};
        for (int64_t i = 0; i < count; i++)
            starts[(get_sort_key(&src[i], sorts_by_value) >> shift) % RADIX + 1]++;
        for (int digit = 1; digit < RADIX; digit++)
            starts[digit] += starts[digit - 1];
        for (int64_t i = 0; i < count; i++)
            dst[starts[(get_sort_key(&src[i], sorts_by_value) >> shift) % RADIX]++] = src[i];
        Hit *const sorted = dst;
        dst = src;
        src = sorted;
    }
    if (src != peaks)
        memcpy(peaks, src, count * sizeof *peaks);
}

// Moves the `top` strongest peaks to the front, sorted, and returns their count. Only peaks
// stronger than the weakest candidate are gathered, and they are sorted one batch at a time.
static int64_t select_top(Hit *peaks, Hit *scratch, int64_t count, int64_t top) {
    const int64_t batch_size = max64(2 * min64(top, count), 4096);
    int64_t candidate_count = min64(count, batch_size);
    for (int64_t next = candidate_count;;) {
        sort_peaks(peaks, scratch, candidate_count, true);
        candidate_count = min64(candidate_count, top);
        if (next == count)
            return candidate_count;
        for (; next < count && candidate_count < batch_size; next++)
            if (peaks[next].value > peaks[top - 1].value)
                peaks[candidate_count++] = peaks[next];
    }
}

typedef struct {
    int64_t cell_plus_one, index;
} Bucket;

// Divides the field into cells of size `distance`, each of which can contain one selected peak. The
// occupied cells are in a hash table.
typedef struct {
    const Field *field;
    const int64_t *distance; // (AXES)
    int64_t size[AXES];
    Bucket *buckets;
    int hash_bits;
} CellTable;

// Returns the bucket of `cell`, or the empty bucket at which to insert it. Adjacent cells of a row
// share a cache line.
static Bucket *find_bucket(const CellTable *cells, int64_t cell) {
    const uint64_t mask = ((uint64_t)1 << cells->hash_bits) - 1;
    uint64_t index =
        (((uint64_t)cell / 4 * 0x9e3779b97f4a7c15U) >> (64 - cells->hash_bits)) * 4 + cell % 4;
    while (cells->buckets[index & mask].cell_plus_one &&
           cells->buckets[index & mask].cell_plus_one != cell + 1)
        index++;
    return &cells->buckets[index & mask];
}

static bool try_select_peak(const CellTable *cells, const Hit *peak) {
    const Position position = get_element_position(cells->field, peak->index);
    const int64_t cell = get_cell_index(&position, cells->distance, cells->size);
    Bucket *cell_bucket = find_bucket(cells, cell);
    if (cell_bucket->cell_plus_one)
        return false;
    int64_t neighbors[27];
    for (int i = list_neighbor_cells(cell, cells->size, neighbors) - 1; i >= 0; i--) {
        const Bucket *bucket = find_bucket(cells, max64(0, neighbors[i]));
        if (!bucket->cell_plus_one)
            continue;
        const Position other = get_element_position(cells->field, bucket->index);
        if (positions_are_near(&position, &other, cells->distance))
            return false;
    }
    *cell_bucket = (Bucket){cell + 1, peak->index};
    return true;
}

// Moves the selected peaks to the front, and returns their count.
static int64_t select_spaced(const CellTable *cells, Hit *peaks, Hit *scratch, int64_t count,
                             int64_t top) {
    sort_peaks(peaks, scratch, count, true);
    int64_t selected_count = 0;
    for (int64_t i = 0; i < count && (!top || selected_count < top); i++)
        if (try_select_peak(cells, &peaks[i]))
            peaks[selected_count++] = peaks[i];
    if (!top)
        sort_peaks(peaks, scratch, selected_count, false);
    return selected_count;
}

bool select_strongest_peaks(const Field *field, const PeakSelection *selection, Hit *peaks,
                            int64_t *count, Error *err) {
    const bool is_spaced = has_min_distance(selection);
    const int64_t top = selection->top;
    if (!*count || (!is_spaced && !top))
        return true;
    CellTable cells = {.field = field, .distance = selection->distance};
    count_cells(field, selection->distance, cells.size);
    const int64_t cells_per_plane = cells.size[AXIS_Z] * cells.size[AXIS_Y] * cells.size[AXIS_X];
    const int64_t max_count =
        min64(*count, field->plane_count * (top ? min64(top, cells_per_plane) : cells_per_plane));
    cells.hash_bits = is_spaced ? floor_log2(max_count + max_count / 2) + 1 : 0;
    cells.buckets = memory_alloc_zeroed((int64_t)1 << cells.hash_bits, sizeof *cells.buckets, err);
    Hit *scratch = cells.buckets ? memory_alloc(*count, sizeof *scratch, err) : nullptr;
    const bool ok = scratch;
    const int64_t plane_size = count_plane_elements(field);
    int64_t retained_count = 0;
    for (int64_t first = 0, end = 0; ok && first < *count; first = end) {
        const int64_t next_plane = (peaks[first].index / plane_size + 1) * plane_size;
        while (end < *count && peaks[end].index < next_plane)
            end++;
        const int64_t selected_count =
            is_spaced ? select_spaced(&cells, peaks + first, scratch, end - first, top)
                      : select_top(peaks + first, scratch, end - first, top);
        memmove(peaks + retained_count, peaks + first, selected_count * sizeof *peaks);
        retained_count += selected_count;
    }
    *count = retained_count;
    memory_free(cells.buckets);
    memory_free(scratch);
    return ok;
}

bool sort_by_index(Hit *hits, int64_t count, Error *err) {
    Hit *scratch = memory_alloc(count, sizeof *scratch, err);
    if (scratch && count)
        sort_peaks(hits, scratch, count, false);
    memory_free(scratch);
    return scratch != nullptr;
}
