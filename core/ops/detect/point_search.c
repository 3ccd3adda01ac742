#include "core/ops/detect/point_search.h"

#include <stdlib.h>

#include "core/base/memory.h"
#include "core/ops/detect/prominence.h"
#include "core/ops/detect/strongest.h"

static int64_t drop_missing_hits(Hit *hits, int64_t count) {
    int64_t retained_count = 0;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(hits[i].value))
            hits[retained_count++] = hits[i];
    return retained_count;
}

// The peaks that reach the minimum prominence, with their prominences, in raster order.
typedef struct {
    Field field; // on the host
    Scratch copy;
    Hit *peaks;
    double *values;
    int64_t count;
} Prominences;

static bool retain_prominent(Prominences *self, double min_prominence, const Detector *detector,
                             Hit *hits, int64_t *row_count, Error *err) {
    Field *field = &self->field;
    *field = detector->work.field;
    const int64_t bytes =
        field->plane_count * count_plane_elements(field) * get_real_size(field->precision);
    if (*row_count) {
        field->data = device_download(detector->device, field->data, bytes, &self->copy, err);
        if (!field->data)
            return false;
    }
    self->peaks = memory_alloc(*row_count, sizeof *self->peaks, err);
    self->values = self->peaks ? memory_alloc(*row_count, sizeof *self->values, err) : nullptr;
    if (!self->values || !measure_prominences(field, hits, *row_count, self->values, err))
        return false;
    for (int64_t i = 0; i < *row_count; i++)
        if (self->values[i] >= min_prominence)
            self->peaks[self->count] = hits[self->count] = hits[i],
            self->values[self->count++] = self->values[i];
    *row_count = self->count;
    return true;
}

// Compares two Hit or PeakShape values, which both begin with their index.
static int compare_indices(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

// As in SciPy, the distance is applied before the prominence. `top` is applied last.
static bool select_peaks(const PointSearch *self, Hit *hits, int64_t *row_count,
                         Prominences *prominences, Error *err) {
    const Detector *detector = &self->tiles->detector;
    const Field *field = &detector->work.field;
    if (!self->params->has_prominence)
        return select_strongest_peaks(field, &self->selection, hits, row_count, err);
    PeakSelection distance_only = self->selection;
    distance_only.top = 0;
    return select_strongest_peaks(field, &distance_only, hits, row_count, err) &&
           retain_prominent(prominences, self->params->prominence, detector, hits, row_count,
                            err) &&
           select_strongest_peaks(field, &(PeakSelection){{1, 1, 1}, self->selection.top}, hits,
                                  row_count, err);
}

static bool add_offsets(Detector *detector, const Hit *hits, int64_t row_count, PeakShape *shapes,
                        Error *err) {
    const int dims = detector->work.field.dims;
    double *offsets = memory_alloc(row_count * dims, sizeof *offsets, err);
    const bool ok = offsets && detector_fit_peaks(detector, hits, row_count, err) &&
                    device_read(detector->device, offsets, detector->work.offsets,
                                row_count * dims * (int64_t)sizeof *offsets, err);
    for (int64_t i = 0; ok && i < row_count * dims; i++)
        shapes[i / dims].offsets[i % dims] = offsets[i];
    memory_free(offsets);
    return ok;
}

static bool add_shapes(PointSearch *self, const Hit *hits, int64_t row_count,
                       const Prominences *prominences, Error *err) {
    const PeaksParams *params = self->params;
    if (!params->is_subpixel && !params->has_prominence)
        return true;
    PeakShape *shapes = list_extend(&self->shapes, row_count, sizeof *shapes, err);
    for (int64_t row = 0; shapes && row < row_count; row++) {
        shapes[row] = (PeakShape){.index = tiles_get_global_index(self->tiles, hits[row].index)};
        if (!prominences->peaks)
            continue;
        const Hit *match = bsearch(&hits[row], prominences->peaks, prominences->count,
                                   sizeof *match, compare_indices);
        shapes[row].prominence = prominences->values[match - prominences->peaks];
        shapes[row].width = measure_peak_width(&prominences->field, match, shapes[row].prominence);
    }
    return shapes && (!params->is_subpixel ||
                      add_offsets(&self->tiles->detector, hits, row_count, shapes, err));
}

static bool add_hits(PointSearch *self, Hit *hits, int64_t row_count, Error *err) {
    if (!self->tiles->is_tiled) {
        self->hits = (List){.items = hits, .count = row_count};
        return true;
    }
    Hit *added = list_extend(&self->hits, row_count, sizeof *added, err);
    for (int64_t row = 0; added && row < row_count; row++)
        added[row] = (Hit){tiles_get_global_index(self->tiles, hits[row].index), hits[row].value};
    return added != nullptr;
}

// Suppression shortens the download from the GPU, or bounds the hit list of a plane that is
// searched in strips.
static bool suppress_peaks(const PointSearch *self, Error *err) {
    enum { MIN_SUPPRESSED_HITS = 1 << 12 };
    Detector *detector = &self->tiles->detector;
    PeakSelection selection = self->selection;
    selection.top = self->params->has_prominence ? 0 : selection.top;
    const bool is_beneficial =
        tiles_are_strips(self->tiles) ||
        (detector->device != DEVICE_CPU && detector->hit_count > MIN_SUPPRESSED_HITS);
    return !is_beneficial ||
           detector_suppress_peaks(detector, &selection, detector->work.first_new_column,
                                   detector->resolved_column_count, err);
}

// Appends the points that the detector found in the current tile.
static bool collect_points(PointSearch *self, Error *err) {
    Detector *detector = &self->tiles->detector;
    if (self->finds_peaks && !suppress_peaks(self, err))
        return false;
    int64_t row_count = detector->hit_count;
    Hit *hits = detector_fetch(detector, detector->work.list, row_count * sizeof *hits, err);
    if (hits && detector->has_missing_values)
        row_count = drop_missing_hits(hits, row_count);
    Prominences prominences = {};
    const bool ok = hits &&
                    (tiles_are_strips(self->tiles) ||
                     select_peaks(self, hits, &row_count, &prominences, err)) &&
                    add_shapes(self, hits, row_count, &prominences, err) &&
                    add_hits(self, hits, row_count, err);
    scratch_free(&prominences.copy);
    memory_free(prominences.peaks), memory_free(prominences.values);
    return ok;
}

static bool detect_points(PointSearch *self, const Cuts *cuts, Error *err) {
    return (self->finds_peaks ? detector_find_peaks : detector_find)(
        &self->tiles->detector, cuts->values, cuts->count, err);
}

// Removes the shapes from index `first` on whose hits were removed, and orders the others like the
// hits.
static bool match_shapes(PointSearch *self, int64_t first, Error *err) {
    const int64_t shape_count = self->shapes.count - first, row_count = self->hits.count - first;
    if (shape_count <= 0)
        return true;
    PeakShape *shapes = (PeakShape *)self->shapes.items + first;
    PeakShape *sorted = memory_alloc(shape_count, sizeof *sorted, err);
    if (!sorted)
        return false;
    memory_copy(sorted, shapes, shape_count * (int64_t)sizeof *sorted);
    qsort(sorted, shape_count, sizeof *sorted, compare_indices);
    for (int64_t row = 0; row < row_count; row++)
        shapes[row] = *(PeakShape *)bsearch((Hit *)self->hits.items + first + row, sorted,
                                            shape_count, sizeof *sorted, compare_indices);
    self->shapes.count = first + row_count;
    memory_free(sorted);
    return true;
}

// Suppresses peaks among the hits from index `first` on, which cover one plane up to column `end`.
// Suppression within one strip cannot account for peaks in other strips.
static bool compact_hits(PointSearch *self, int64_t first, int64_t end, Error *err) {
    Hit *hits = (Hit *)self->hits.items + first;
    Detector host_detector = {
        .work = {.field = self->tiles->full_field, .has_next_strip = true, .list = hits},
        .hit_count = self->hits.count - first};
    const bool ok = detector_suppress_peaks(&host_detector, &self->selection, 0, end, err);
    if (ok && host_detector.work.list != hits)
        memory_copy(hits, host_detector.work.list, host_detector.hit_count * (int64_t)sizeof *hits);
    self->hits.count = first + host_detector.hit_count;
    detector_release(&host_detector);
    return ok && match_shapes(self, first, err);
}

// Once a plane has --top peaks, raises `cut` to the weakest of them.
static bool raise_cut(PointSearch *self, int64_t first, Cut *cut, Error *err) {
    Hit *hits = (Hit *)self->hits.items + first;
    int64_t row_count = self->hits.count - first;
    const Field *full_field = &self->tiles->full_field;
    if (!self->selection.top || has_min_distance(&self->selection) ||
        row_count / 2 < self->selection.top)
        return true;
    if (!sort_by_index(hits, row_count, err) ||
        !select_strongest_peaks(full_field, &self->selection, hits, &row_count, err))
        return false;
    self->hits.count = first + row_count;
    *cut =
        cut_from_threshold(nextafter(hits[row_count - 1].value, -INFINITY), full_field->precision);
    return match_shapes(self, first, err);
}

// For peaks, a strip begins one column before the first column that the previous strip left
// unresolved.
static bool search_strips(PointSearch *self, int64_t plane, const Cuts *cuts, Error *err) {
    Tiles *tiles = self->tiles;
    Detector *detector = &tiles->detector;
    const int64_t first = self->hits.count;
    int64_t max_hit_count =
        min64(CPU_TILE_BYTES, array_get_tile_bytes(tiles->array)) / (int64_t)sizeof(Hit);
    for (int64_t column = 0, end = 0; end < tiles->full_field.size[AXIS_X];) {
        const int64_t overlap = end - column;
        detector->work.first_new_column = overlap - 1;
        if (!tiles_read(tiles, plane, column, max64(tiles->column_count, 2 * overlap), err) ||
            !detect_points(self, cuts, err) || !collect_points(self, err) ||
            !raise_cut(self, first, cuts->values, err))
            return false;
        progress_add(tiles->progress,
                     (tiles->tile_region.column_count - overlap) * tiles->tile_region.row_count);
        end = column + tiles->tile_region.column_count;
        column = self->finds_peaks ? column + detector->resolved_column_count - 1 : end;
        if (self->hits.count - first <= max_hit_count)
            continue;
        if (!compact_hits(self, first, column + 1, err))
            return false;
        max_hit_count = max64(max_hit_count, 2 * (self->hits.count - first));
    }
    Hit *hits = (Hit *)self->hits.items + first;
    int64_t row_count = self->hits.count - first;
    const bool ok =
        sort_by_index(hits, row_count, err) &&
        select_strongest_peaks(&tiles->full_field, &self->selection, hits, &row_count, err);
    self->hits.count = first + row_count;
    return ok && match_shapes(self, first, err);
}

bool search_points(PointSearch *self, const CutRequest *request, const Context *context,
                   Error *err) {
    Tiles *tiles = self->tiles;
    bool ok = true;
    for (int64_t plane = 0; ok && plane < max64(1, tiles->full_field.plane_count);
         plane += tiles->plane_count) {
        Cuts cuts = {};
        ok = cuts_choose(&cuts, request, tiles, plane, context, err);
        if (ok && tiles_are_strips(tiles)) {
            ok = search_strips(self, plane, &cuts, err);
        } else if (ok) {
            ok = detect_points(self, &cuts, err) && collect_points(self, err);
            progress_add(tiles->progress, region2d_get_element_count(&tiles->tile_region));
        }
        memory_free(cuts.values);
    }
    return ok;
}
