#include "core/ops/align/align.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/memory.h"
#include "core/base/progress.h"
#include "core/data/array/broadcast.h"
#include "core/data/axes/coordinates.h"
#include "core/data/lazy/tiling.h"
#include "core/machine.h"
#include "core/ops/align/detail.h"
#include "core/ops/align/shifter.h"
#include "core/ops/align/table.h"

typedef struct {
    const AlignParams *params;
    int dims;
    Frames frames, reference;
    ShiftFinder finder;
    DetailFinder detail_finder;
    Shift *shifts;
} Alignment;

// Returns the number of axes of a frame; a time axis is never its depth. With `has_frames`, the
// first axis of a stack indexes the frames.
static int count_frame_dims(const Array *array, bool has_frames) {
    const Axes axes = array->axes;
    const int dims = axes_count_operation_dims(&axes);
    const bool is_stack =
        dims == axes.ndim && (dims > 2 || (dims == 2 && !axes_are_spatial_grid(&axes)));
    return has_frames && is_stack ? dims - 1 : dims;
}

static bool choose_dims(const AlignParams *params, const Array *array, const Context *context,
                        int *dims, Error *err) {
    const Array *reference_array = params->reference ? &params->reference->array : nullptr;
    *dims = context->dims     ? context->dims
            : reference_array ? (int)min64(count_frame_dims(array, false),
                                           count_frame_dims(reference_array, false))
                              : count_frame_dims(array, true);
    if (dtype_is_complex(array->dtype) ||
        (reference_array && dtype_is_complex(reference_array->dtype)))
        return fail(err, "align takes real data");
    return (*dims >= 1 && *dims <= min64(ALIGN_MAX_DIMS, array->shape.ndim)) ||
           fail(err, "align works along 1 to %d axes, and its shape is %s; see --dims",
                ALIGN_MAX_DIMS, format_shape(&array->shape).text);
}

Cost align_estimate_cost(const AlignParams *params, const Dataset *dataset,
                         const Context *context) {
    const Array *array = dataset_get_main(dataset);
    int dims = 0;
    if (!choose_dims(params, array, context, &dims, &(Error){}))
        return (Cost){};
    const double sample_count =
                     (double)array_get_element_count(array) * context_get_precision_factor(context),
                 relative_cost = dims == 1 ? 8 : dims - 1;
    return (Cost){.cpu = sample_count * relative_cost * 5e-9 / context_get_thread_count(context),
                  .cuda = sample_count * relative_cost * 25e-12,
                  .cuda_transfer =
                      estimate_transfer_seconds(8 * sample_count) + 20 * machine.cuda_wait_seconds,
                  .cuda_setup = 0.04};
}

static bool measure_geometry(const Alignment *self, const Context *context, FrameGeometry *geometry,
                             Error *err) {
    const Array *array = &self->frames.array;
    for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++) {
        geometry->a[reverse_index] = self->frames.size[reverse_index],
        geometry->b[reverse_index] = self->reference.size[reverse_index];
        const int64_t min_size = min64(geometry->a[reverse_index], geometry->b[reverse_index]);
        geometry->max_lag[reverse_index] = min_size < MIN_SEARCH_SIZE ? 0 : INFINITY;
        if (min_size < MIN_SEARCH_SIZE && reverse_index == 0)
            return fail(err, "align needs %d samples or more along the last axis, not %" PRId64,
                        MIN_SEARCH_SIZE, min_size);
        if (min_size < MIN_SEARCH_SIZE && min_size > 1)
            context_log_warning(
                context, "its axis %s has under %d samples, so nothing moves along it",
                axes_get_name(&array->axes, array->shape.ndim - 1 - reverse_index).text,
                MIN_SEARCH_SIZE);
        if (min_size >= MIN_SEARCH_SIZE && self->params->max_lag.value > 0 &&
            !axis_convert_length(axes_get_from_end(&array->axes, reverse_index),
                                 self->params->max_lag, &geometry->max_lag[reverse_index], err))
            return false;
    }
    return true;
}

static bool open_frames(Alignment *self, Array *array, const Context *context, Error *err) {
    const Operand *reference_operand = self->params->reference;
    const bool sums_colors =
        self->dims > 1 && (reference_operand || array->shape.ndim > self->dims + 1);
    self->frames = frames_from_array(array, self->dims, sums_colors, context);
    // A file is read twice, a few frames at a time, unless it fits in GPU memory.
    const DType dtype = precision_get_real_dtype(context->precision);
    const bool is_on_device =
        context->device == DEVICE_CUDA && self->frames.color_count == 1 &&
        (array_get_device(array) == DEVICE_CUDA ||
         (array->dtype == dtype &&
          array_get_byte_count(array) < device_get_available_bytes(DEVICE_CUDA) / 4));
    const bool is_seekable = self->dims > 1 && array->producer && !array->producer->is_computed &&
                             array_has_random_access(array);
    if (is_on_device
            ? !array_move_to_device(array, dtype, DEVICE_CUDA, err)
            : !is_seekable && !array_cast(array, self->dims == 1 ? dtype : array->dtype, err))
        return false;
    self->frames.array = *array;
    self->reference = frames_from_array(reference_operand ? &reference_operand->array : array,
                                        self->dims, sums_colors, context);
    if (!reference_operand && self->frames.count < 2)
        return fail(
            err, "it has one frame; give a reference, or for a directory of frames --with first");
    return !reference_operand || self->reference.count == 1 ||
           self->reference.count == self->frames.count ||
           fail(err,
                "it has %" PRId64 " frames, and %s has %" PRId64
                "; a reference has one, or one for each",
                self->frames.count, reference_operand->name, self->reference.count);
}

// Matches `count` frames from index `first` with `single_reference` or, if that is nullptr, with
// the reference frames from `reference_index` on.
static bool match_frames(Alignment *self, int64_t first, int64_t count,
                         const void *single_reference, int64_t reference_index, Shift *shifts,
                         Error *err) {
    FramePairs pairs = {frames_read(&self->frames, first, count, err), single_reference, count,
                        single_reference ? 1 : count};
    if (!pairs.a)
        return false;
    if (!single_reference)
        pairs.b = frames_read(&self->reference, reference_index, count, err);
    if (!pairs.b)
        return false;
    if (!shift_finder_run(&self->finder, &pairs, shifts, err))
        return false;
    return detail_finder_correct(&self->detail_finder, &pairs, shifts, err);
}

// Converts shifts between adjacent frames to shifts relative to the last frame. Unmatched frames
// are skipped.
static bool accumulate_shifts(Alignment *self, Error *err) {
    Shift *shifts = self->shifts;
    int64_t anchor = self->frames.count - 1;
    shifts[anchor] = (Shift){.value = 1, .is_valid = true};
    for (int64_t i = anchor - 1; i >= 0; i--) {
        Shift anchor_shift = {};
        if (anchor > i + 1 && !match_frames(self, i, 1, nullptr, anchor, &anchor_shift, err))
            return false;
        const Shift *base = &shifts[anchor_shift.is_valid ? anchor : i + 1];
        shifts[i] = anchor_shift.is_valid ? anchor_shift : shifts[i];
        for (int reverse_index = 0; shifts[i].is_valid && reverse_index < FRAME_AXES;
             reverse_index++)
            shifts[i].lag[reverse_index] += base->lag[reverse_index];
        anchor = shifts[i].is_valid ? i : anchor;
    }
    return true;
}

static bool find_shifts(Alignment *self, const Context *context, Error *err) {
    enum { SEARCH_COPIES = 40 }; // search memory, in copies of an unbinned frame
    const bool follows_next = self->params->follows_next,
               has_single_reference =
                   !follows_next && (!self->params->reference || self->reference.count == 1);
    const int64_t pair_count = self->frames.count - follows_next,
                  bytes =
                      frame_count_elements(self->frames.size) * get_real_size(context->precision);
    const int64_t capacity_bytes =
        min64(context->device == DEVICE_CUDA ? 8 * (int64_t)GPU_TILE_BYTES : 4 * CPU_TILE_BYTES,
              min64(memory_get_available_bytes(), device_get_available_bytes(context->device)) / 4);
    const int64_t max_batch_size = max64(
                      1, capacity_bytes / (2 * bytes + SEARCH_COPIES * bytes /
                                                           frame_count_elements(
                                                               self->finder.binned_search.bin))),
                  batch_size = ceil_div(pair_count, ceil_div(pair_count, max_batch_size));
    const void *single_reference =
        has_single_reference ? frames_read(&self->reference, 0, 1, err) : nullptr;
    bool ok = (single_reference || !has_single_reference) &&
              (self->shifts = memory_alloc(self->frames.count, sizeof(Shift), err));
    ProgressCounter *progress = progress_open(pair_count, "frames");
    for (int64_t first = 0, count = 0; ok && first < pair_count;
         first += count, progress_add(progress, count)) {
        count = min64(batch_size, pair_count - first);
        ok = progress_check(err) && match_frames(self, first, count, single_reference,
                                                 first + follows_next, self->shifts + first, err);
    }
    progress_close(progress);
    return ok && (!follows_next || accumulate_shifts(self, err));
}

static void warn_about_unmatched(const Alignment *self, const Context *context) {
    int64_t unmatched_count = 0;
    for (int64_t i = 0; i < self->frames.count; i++)
        unmatched_count += !self->shifts[i].is_valid;
    const char *lag_limit_text = self->params->max_lag.value > 0 ? " within --max-lag" : "";
    if (unmatched_count && self->frames.count == 1)
        context_log_warning(context, "it has no credible match%s, and stays where it is",
                            lag_limit_text);
    else if (unmatched_count)
        context_log_warning(context,
                            "no credible match%s for %" PRId64 " of its %" PRId64
                            " %s, which stay where they are; --shifts marks them",
                            lag_limit_text, unmatched_count, self->frames.count,
                            self->dims == 1 ? "channels" : "frames");
}

// Crops the shape of `array` to the region that all frames cover, rounded to integer samples.
static bool crop_to_overlap(const Alignment *self, Array *array, int64_t *crop_origin, Error *err) {
    for (int reverse_index = 0; reverse_index < self->dims; reverse_index++) {
        int64_t *size = &array->shape.size[array->shape.ndim - 1 - reverse_index], end = *size;
        for (int64_t i = 0; i < self->frames.count; i++) {
            const int64_t lag = llround(self->shifts[i].lag[reverse_index]);
            crop_origin[reverse_index] = max64(crop_origin[reverse_index], -lag),
            end = min64(end, self->frames.size[reverse_index] - lag);
        }
        if (end <= crop_origin[reverse_index])
            return fail(err, "its frames share no part; leave out --crop");
        *size = end - crop_origin[reverse_index];
        axis_resample(&array->axes.items[array->shape.ndim - 1 - reverse_index],
                      (double)crop_origin[reverse_index], 1);
    }
    return true;
}

bool align_run(const AlignParams *params, Dataset *dataset, const Context *context, Error *err) {
    Array *array = dataset_get_main(dataset);
    Alignment self = {.params = params};
    FrameGeometry geometry;
    if (!dataset_require_plain(dataset, err) ||
        !choose_dims(params, array, context, &self.dims, err) ||
        !open_frames(&self, array, context, err) ||
        !measure_geometry(&self, context, &geometry, err))
        return false;
    self.finder = shift_finder_make(&geometry, context);
    self.detail_finder = detail_finder_make(&geometry, context);
    const bool has_channel_rows = self.frames.color_count == 1 &&
                                  array->shape.ndim == self.dims + 1 &&
                                  (self.dims == 1 || array->axes.items[0].role == ROLE_CHANNEL);
    int64_t crop_origin[FRAME_AXES] = {};
    Array result = *array;
    const bool ok =
        find_shifts(&self, context, err) &&
        (!params->crops || crop_to_overlap(&self, &result, crop_origin, err)) &&
        (!context->side_table || shifts_tabulate(self.shifts, self.frames.count, has_channel_rows,
                                                 self.dims, dataset, context->side_table, err));
    shift_finder_free(&self.finder);
    detail_finder_free(&self.detail_finder);
    frames_release(&self.reference), frames_release(&self.frames);
    if (!ok) {
        memory_free(self.shifts);
        return false;
    }
    warn_about_unmatched(&self, context);
    *array = result;
    return shifter_attach(&self.frames, self.shifts, self.dims, crop_origin, array, err);
}
