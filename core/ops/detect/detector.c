#include "core/ops/detect/detector.h"

#include <float.h>
#include <inttypes.h>
#include <stddef.h>

#include "core/cuda/transfer.h"
#include "core/ops/detect/suppression.h"

const DetectKernels *detector_get_kernels(const Detector *detector) {
    return FOR_DEVICE(detector->device, detect_get_cpu_kernels,
                      detect_get_cuda_kernels)(detector->work.field.precision);
}

Cut cut_from_threshold(double threshold, Precision precision) {
    if (precision == PRECISION_DOUBLE)
        return (Cut){threshold, -INFINITY};
    const float nearest = (float)fmax(-FLT_MAX, fmin(threshold, FLT_MAX));
    return (Cut){nearest > threshold ? nextafterf(nearest, -INFINITY) : nearest, -INFINITY};
}

static void *reserve_buffer(Detector *detector, Scratch *scratch, int64_t count, int64_t size,
                            Error *err) {
    return scratch_reserve(scratch, detector->device, count * size, err);
}

static Word *reserve_mask(Detector *detector, Scratch *scratch, Error *err) {
    return reserve_buffer(detector, scratch, count_field_words(&detector->work.field), sizeof(Word),
                          err);
}

static bool run_steps(Detector *detector, DetectStep first, DetectStep last, int64_t item_count,
                      Error *err) {
    return !item_count ||
           detector_get_kernels(detector)->run_steps(&detector->work, first, last, item_count, err);
}

static bool run_step(Detector *detector, DetectStep step, int64_t item_count, Error *err) {
    return run_steps(detector, step, step, item_count, err);
}

static bool count_items(Detector *detector, CountKind kind, int64_t item_count, int64_t *total,
                        Error *err) {
    const int64_t tile_count = ceil_div(item_count, RANK_TILE);
    Ranks *ranks = &detector->work.ranks[kind];
    ranks->item_offsets =
        reserve_buffer(detector, &detector->memory.ranks[kind], tile_count,
                       RANK_TILE * sizeof *ranks->item_offsets + sizeof *ranks->tile_offsets, err);
    if (!ranks->item_offsets)
        return false;
    ranks->tile_offsets = (int64_t *)(ranks->item_offsets + tile_count * RANK_TILE);
    return detector_get_kernels(detector)->compute_ranks(&detector->work, kind, item_count, total,
                                                         err) &&
           (*total <= INT32_MAX ||
            fail(err,
                 "%" PRId64 " %s are too many: the limit is %d; raise --above, or split the input",
                 *total, kind == COUNT_HITS ? "rows" : "runs of elements", INT32_MAX));
}

static bool list_all_hits(Detector *detector, Error *err) {
    Workspace *work = &detector->work;
    const int64_t word_count = count_field_words(&work->field);
    if (!count_items(detector, COUNT_HITS, word_count, &detector->hit_count, err))
        return false;
    work->list =
        reserve_buffer(detector, &detector->memory.list, detector->hit_count, sizeof(Hit), err);
    return work->list && run_step(detector, STEP_LIST_HITS, word_count, err);
}

static bool list_all_segments(Detector *detector, Error *err) {
    Workspace *work = &detector->work;
    const int64_t word_count = count_field_words(&work->field);
    if (!count_items(detector, COUNT_SEGMENTS, word_count, &detector->segment_count, err))
        return false;
    if (!detector->segment_count)
        return true;
    work->segments = reserve_buffer(detector, &detector->memory.segments, detector->segment_count,
                                    sizeof(Segment) + 2 * sizeof(int32_t), err);
    if (!work->segments)
        return false;
    work->parents = (int32_t *)(work->segments + detector->segment_count);
    work->region_indices = work->parents + detector->segment_count;
    return run_step(detector, STEP_LIST_SEGMENTS, word_count, err);
}

static bool mask_planes(Detector *detector, const Cut *cuts, int64_t cut_count, Word *mask,
                        Error *err) {
    const Field *field = &detector->work.field;
    bool ok = mask != nullptr;
    for (int64_t i = 0; ok && i < cut_count; i++) {
        const Field part = cut_count > 1 ? field_get_plane(field, i) : *field;
        ok = detector_get_kernels(detector)->mask_elements(
            &part, cuts[i], mask + i * count_plane_words(&part), err);
    }
    return ok;
}

bool detector_find(Detector *detector, const Cut *cuts, int64_t cut_count, Error *err) {
    Workspace *work = &detector->work;
    detector->hit_count = 0;
    if (!count_field_words(&work->field))
        return true;
    work->hits = reserve_mask(detector, &detector->memory.hits, err);
    return mask_planes(detector, cuts, cut_count, work->hits, err) && list_all_hits(detector, err);
}

static bool has_inner_elements(const Field *field) {
    for (int axis = AXES - field->dims; axis < AXES; axis++)
        if (field->size[axis] < 3)
            return false;
    return field->plane_count > 0;
}

static bool mark_plateau_centres(Detector *detector, Error *err) {
    Workspace *work = &detector->work;
    work->connectivity = work->field.dims;
    work->plateaus = reserve_buffer(detector, &detector->memory.plateaus, detector->segment_count,
                                    sizeof(Plateau), err);
    work->unresolved_offset =
        reserve_buffer(detector, &detector->memory.slots, 1, sizeof(int64_t), err);
    int64_t unresolved_offset = 0;
    const bool ok =
        work->plateaus && work->unresolved_offset &&
        (!work->has_next_strip || detector_get_kernels(detector)->clear_memory(
                                      work->unresolved_offset, sizeof unresolved_offset, err)) &&
        run_steps(detector, STEP_INIT_PARENTS, STEP_MARK_CENTERS, detector->segment_count, err) &&
        (!work->has_next_strip ||
         device_read(detector->device, &unresolved_offset, work->unresolved_offset,
                     sizeof unresolved_offset, err));
    detector->resolved_column_count =
        min64(detector->resolved_column_count, work->field.size[AXIS_X] + unresolved_offset);
    return ok;
}

static bool mask_peaks(Detector *detector, const Cut *cuts, int64_t cut_count, Error *err) {
    Workspace part = detector->work;
    for (int64_t i = 0; i < cut_count; i++) {
        if (cut_count > 1)
            part.field = field_get_plane(&detector->work.field, i);
        if (!detector_get_kernels(detector)->mask_peaks(&part, cuts[i].above, err))
            return false;
        part.hits += count_plane_words(&part.field), part.mask += count_plane_words(&part.field);
    }
    return true;
}

bool detector_find_peaks(Detector *detector, const Cut *cuts, int64_t cut_count, Error *err) {
    Workspace *work = &detector->work;
    detector->hit_count = 0, detector->resolved_column_count = work->field.size[AXIS_X] - 1;
    if (!has_inner_elements(&work->field))
        return true;
    work->hits = reserve_mask(detector, &detector->memory.hits, err);
    work->mask = work->hits ? reserve_mask(detector, &detector->memory.mask, err) : nullptr;
    return work->mask && mask_peaks(detector, cuts, cut_count, err) &&
           (work->first_new_column <= 1 ||
            run_step(detector, STEP_DROP_OLD_HITS, count_field_rows(&work->field), err)) &&
           list_all_segments(detector, err) &&
           (!detector->segment_count || mark_plateau_centres(detector, err)) &&
           list_all_hits(detector, err);
}

// Each round suppresses about half of the pending peaks.
static bool suppress_close_peaks(Detector *detector, Error *err) {
    enum { ROUND_COUNT = 10 };
    bool ok = true;
    for (int round = 0; ok && round < ROUND_COUNT; round++)
        ok = run_step(detector, STEP_CLEAR_SLOTS, detector->work.suppression.slot_count, err) &&
             run_steps(detector, STEP_REDUCE_KEYS, STEP_SUPPRESS, detector->hit_count, err);
    return ok;
}

static bool find_top_bounds(Detector *detector, Error *err) {
    const int64_t plane_count = detector->work.field.plane_count,
                  top = detector->work.suppression.selection.top;
    return run_step(detector, STEP_CLEAR_SLOTS, plane_count * (top + 1), err) &&
           run_step(detector, STEP_REDUCE_TOP_KEYS, detector->hit_count, err) &&
           run_step(detector, STEP_REDUCE_TOP_BOUNDS, plane_count * top, err);
}

bool detector_suppress_peaks(Detector *detector, const PeakSelection *selection,
                             int64_t first_column, int64_t end_column, Error *err) {
    Workspace *work = &detector->work;
    NonMaximumSuppression *self = &work->suppression;
    const int64_t hit_count = detector->hit_count, plane_count = work->field.plane_count;
    const int64_t radius = selection->distance[AXIS_X] - 1;
    const bool is_spaced = has_min_distance(selection);
    *self = (NonMaximumSuppression){
        .selection = *selection,
        .first_safe_column = work->has_previous_strip ? first_column + radius : 0,
        .end_safe_column = work->has_next_strip ? end_column - radius : INT64_MAX};
    if (selection->top > hit_count / plane_count / 4)
        self->selection.top = 0;
    if (!hit_count || (!is_spaced && !self->selection.top))
        return true;
    count_cells(&work->field, selection->distance, self->cells);
    const int64_t cell_count =
        plane_count * self->cells[AXIS_Z] * self->cells[AXIS_Y] * self->cells[AXIS_X];
    self->slot_count =
        is_spaced ? (int64_t)2 << floor_log2(min64(min64(cell_count, hit_count), 1 << 29)) : 0;
    const int64_t slot_count = max64(self->slot_count, plane_count * (self->selection.top + 1));
    self->slots = reserve_buffer(detector, &detector->memory.slots,
                                 slot_count * (int64_t)sizeof(SuppressionSlot) + hit_count, 1, err);
    if (!self->slots)
        return false;
    self->states = (uint8_t *)(self->slots + slot_count);
    if (!run_step(detector, STEP_INIT_STATES, hit_count, err) ||
        (is_spaced && !suppress_close_peaks(detector, err)) ||
        (self->selection.top && !find_top_bounds(detector, err)) ||
        !count_items(detector, COUNT_UNSUPPRESSED, hit_count, &detector->hit_count, err))
        return false;
    self->unsuppressed_hits = reserve_buffer(detector, &detector->memory.suppression,
                                             detector->hit_count, sizeof(Hit), err);
    const bool ok =
        self->unsuppressed_hits && run_step(detector, STEP_COMPACT_HITS, hit_count, err);
    work->list = self->unsuppressed_hits;
    return ok;
}

bool detector_fit_peaks(Detector *detector, const Hit *peaks, int64_t count, Error *err) {
    Workspace *work = &detector->work;
    work->offsets = reserve_buffer(detector, &detector->memory.offsets, count * work->field.dims,
                                   sizeof(double), err);
    return work->offsets &&
           (peaks == work->list || !count ||
            device_write(detector->device, work->list, peaks, count * sizeof *peaks, err)) &&
           run_step(detector, STEP_FIT_PEAKS, count, err);
}

static bool retain_large_regions(Detector *detector, Error *err) {
    Workspace *work = &detector->work;
    work->retained_regions = work->region_stats;
    detector->retained_count = detector->region_count;
    if (work->min_area <= 1)
        return true;
    if (!count_items(detector, COUNT_RETAINED, detector->region_count, &detector->retained_count,
                     err))
        return false;
    work->retained_regions = reserve_buffer(detector, &detector->memory.retained,
                                            detector->retained_count, sizeof(RegionStats), err);
    return work->retained_regions &&
           run_step(detector, STEP_RETAIN_REGIONS, detector->region_count, err);
}

bool detector_find_regions(Detector *detector, const Cut *cuts, int64_t cut_count, int connectivity,
                           int64_t min_area, Error *err) {
    Workspace *work = &detector->work;
    work->connectivity = connectivity;
    work->min_area = min_area;
    work->plateaus = nullptr;
    detector->segment_count = detector->region_count = detector->retained_count = 0;
    if (!count_field_words(&work->field))
        return true;
    work->mask = reserve_mask(detector, &detector->memory.mask, err);
    if (!mask_planes(detector, cuts, cut_count, work->mask, err) ||
        !list_all_segments(detector, err))
        return false;
    const int64_t segment_count = detector->segment_count;
    if (!segment_count)
        return true;
    if (!run_steps(detector, STEP_INIT_PARENTS, STEP_JOIN, segment_count, err) ||
        !count_items(detector, COUNT_ROOTS, segment_count, &detector->region_count, err))
        return false;
    work->region_stats = reserve_buffer(detector, &detector->memory.region_stats,
                                        detector->region_count, sizeof(RegionStats), err);
    return work->region_stats && run_step(detector, STEP_NUMBER_REGIONS, segment_count, err) &&
           detector_get_kernels(detector)->compute_stats(
               work, segment_count, detector->region_count, &detector->memory.scratch, err) &&
           retain_large_regions(detector, err);
}

bool detector_list_edges(Detector *detector, Error *err) {
    Workspace *work = &detector->work;
    const int64_t row_end_count = 2 * count_field_rows(&work->field);
    work->edges =
        reserve_buffer(detector, &detector->memory.slots, row_end_count, sizeof *work->edges, err);
    return work->edges && run_step(detector, STEP_LIST_EDGES, row_end_count, err);
}

bool detector_paint(Detector *detector, int32_t *labels, Error *err) {
    const Field *field = &detector->work.field;
    const int64_t bytes =
        field->plane_count * count_plane_elements(field) * (int64_t)sizeof *labels;
    detector->work.labels = labels;
    return !bytes || (detector_get_kernels(detector)->clear_memory(labels, bytes, err) &&
                      run_step(detector, STEP_WRITE_LABELS, detector->segment_count, err));
}

void *detector_fetch(Detector *detector, void *result, int64_t bytes, Error *err) {
    if (detector->device == DEVICE_CPU && bytes)
        return result;
    void *copy = gpu_get_pinned_download_buffer(bytes);
    if (!copy)
        copy = scratch_reserve(&detector->memory.host, DEVICE_CPU, bytes, err);
    return copy && (!bytes || device_read(detector->device, copy, result, bytes, err)) ? copy
                                                                                       : nullptr;
}

void detector_release(Detector *detector) {
    Scratch *const buffers[] = {
        &detector->memory.hits,         &detector->memory.list,     &detector->memory.offsets,
        &detector->memory.mask,         &detector->memory.segments, &detector->memory.plateaus,
        &detector->memory.region_stats, &detector->memory.retained, &detector->memory.scratch,
        &detector->memory.host,         &detector->memory.slots,    &detector->memory.suppression};
    for (int i = 0; i < COUNT_OF(buffers); i++)
        scratch_free(buffers[i]);
    for (int kind = 0; kind < COUNT_KINDS; kind++)
        scratch_free(&detector->memory.ranks[kind]);
}
