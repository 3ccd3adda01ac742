#include "core/ops/stationary/stationary.h"

#include <math.h>

#include "core/base/progress.h"
#include "core/data/array/broadcast.h"
#include "core/ops/pad/pad.h"
#include "core/ops/stationary/deferred.h"

// Pads or crops `array` to `shape`, and leaves it on `context->device`.
static bool pad_or_crop(Array *array, Shape shape, int dims, Padding job, const Context *context,
                        Error *err) {
    bool needs_copy = !shape_equal(&shape, &array->shape);
    job.plane_count = shape_get_element_count(&shape);
    for (int reverse_axis = 0; reverse_axis < PAD_AXES; reverse_axis++) {
        job.in[reverse_axis] =
            reverse_axis < dims ? shape_get_size_from_end(&array->shape, reverse_axis) : 1;
        job.out[reverse_axis] =
            reverse_axis < dims ? shape_get_size_from_end(&shape, reverse_axis) : 1;
        job.plane_count /= job.out[reverse_axis], needs_copy |= job.origin[reverse_axis] != 0;
    }
    job.from = array_move_to_device(array, precision_get_real_dtype(context->precision),
                                    context->device, err);
    if (!job.from || !needs_copy)
        return job.from != nullptr;
    Array old = array_move(array);
    array->shape = shape;
    job.to = array_alloc_on(array, context->device, err);
    const bool ok = job.to && pad_planes(&job, context->precision, context->device, err);
    array_free(&old);
    return ok;
}

static bool split_all_levels(LevelTransform *levels, Array *source, Dataset *result, Error *err) {
    const DwtLayout *layout = &levels->layout;
    Array *approx = dwt_find_band(result, layout, layout->levels, 0);
    // The approximations alternate between two arrays.
    void *approximations[2] = {array_make_writable_on(source, source->dtype, levels->device, err),
                               array_alloc_on(approx, levels->device, err)};
    bool ok = approximations[0] && approximations[1];
    for (int level = 1; ok && level <= layout->levels; level++) {
        void *bands[DWT_MAX_BANDS] = {approximations[level % 2]};
        for (int code = 1; ok && code < dwt_count_band_codes(layout); code++)
            ok = (bands[code] = array_alloc_on(dwt_find_band(result, layout, level, code),
                                               levels->device, err)) != nullptr;
        ok = ok && levels_split(levels, level, approximations[1 - level % 2], bands, err);
    }
    if (ok && layout->levels % 2 == 0)
        array_move_elements(approx, source);
    return ok;
}

bool stationary_split(const DwtLayout *layout, Array *source, const Context *context,
                      Dataset *result, Error *err) {
    const Shape shape = dwt_get_band_shape(layout, 1, 0);
    Padding padding = {.boundary = (Boundary)layout->mode};
    for (int reverse_axis = 0; reverse_axis < layout->dims; reverse_axis++)
        padding.origin[reverse_axis] = -layout->margins[reverse_axis][0];
    Array padded = array_move(source);
    bool ok = pad_or_crop(&padded, shape, layout->dims, padding, context, err);
    for (DwtBandId band_id = {}; ok && dwt_get_next_band(layout, &band_id);)
        ok = dataset_add(result, dwt_format_band_name(layout, band_id.level, band_id.code).text,
                         padded.dtype, shape, err);
    LevelTransform levels = {*layout, context->device, .precision = context->precision};
    ok = ok && (context->is_inverted ? deferred_attach(&levels, &padded, result, err)
                                     : split_all_levels(&levels, &padded, result, err));
    levels_free(&levels);
    array_free(&padded);
    return ok;
}

// `level_bands[0]` already holds the approximation, unless `level` is the last level.
static bool fetch_level(const DwtLayout *layout, int level, Dataset *dataset,
                        DeferredBands *deferred, Array *level_bands, Error *err) {
    const int first = level < layout->levels, code_count = dwt_count_band_codes(layout);
    if (deferred)
        return deferred_compute_bands(deferred, level, (1U << code_count) - 1 - first, level_bands,
                                      err);
    for (int code = first; code < code_count; code++)
        array_move_elements(&level_bands[code], dwt_find_band(dataset, layout, level, code));
    return true;
}

bool stationary_join(const DwtLayout *layout, Dataset *bands, const Context *context, Array *data,
                     Error *err) {
    if (layout->is_trimmed)
        return fail(err, "its bands have lost the margins that the inverse needs");
    DeferredBands *deferred = deferred_find(bands, context);
    LevelTransform levels = {*layout, context->device, .precision = context->precision};
    Array level_bands[DWT_MAX_BANDS] = {},
          image = {.dtype = data->dtype, .shape = dwt_get_band_shape(layout, 1, 0)};
    ProgressCounter *progress = progress_open(layout->levels, "levels");
    bool ok = array_alloc_on(&image, context->device, err) != nullptr;
    for (int level = layout->levels; ok && level >= 1; level--, progress_add(progress, 1)) {
        void *addresses[DWT_MAX_BANDS] = {};
        ok = progress_check(err) && fetch_level(layout, level, bands, deferred, level_bands, err);
        for (int code = 0; ok && code < dwt_count_band_codes(layout); code++)
            ok = (addresses[code] = array_make_writable_on(&level_bands[code], data->dtype,
                                                           context->device, err)) != nullptr;
        ok = ok &&
             levels_join(&levels, level, addresses,
                         array_make_writable_on(&image, data->dtype, context->device, err), err);
        const Array previous = level_bands[0];
        level_bands[0] = image, image = previous;
    }
    progress_close(progress);
    array_free(&image);
    for (int code = 1; code < DWT_MAX_BANDS; code++)
        array_free(&level_bands[code]);
    Padding crop = {};
    for (int reverse_axis = 0; reverse_axis < layout->dims; reverse_axis++)
        crop.origin[reverse_axis] = layout->margins[reverse_axis][0];
    ok = ok && pad_or_crop(level_bands, layout->shape, layout->dims, crop, context, err);
    if (ok)
        array_move_elements(data, level_bands);
    array_free(level_bands);
    levels_free(&levels);
    return ok;
}

bool stationary_trim(Dataset *bands, Error *err) {
    DwtLayout layout;
    if (!dwt_layout_read(bands, &layout, &(Error){}) || layout.kind != DWT_STATIONARY ||
        layout.is_trimmed)
        return true;
    for (DwtBandId band_id = {}; dwt_get_next_band(&layout, &band_id);) {
        Array *band = dwt_find_band(bands, &layout, band_id.level, band_id.code);
        const Context context = {array_get_device(band),
                                 .precision = dtype_get_precision(band->dtype)};
        Padding roll = {.boundary = BOUNDARY_PERIODIC};
        for (int reverse_axis = 0; reverse_axis < layout.dims; reverse_axis++)
            roll.origin[reverse_axis] =
                -llround(dwt_get_band_center(&layout, band_id.level, band_id.code, reverse_axis));
        if (!pad_or_crop(band, layout.shape, layout.dims, roll, &context, err))
            return false;
    }
    json_object_set_new(bands->transform, "margins", json_null());
    bands->kind->assign_axes(bands);
    return true;
}
