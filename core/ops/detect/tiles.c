#include "core/ops/detect/tiles.h"

#include <string.h>

#include "core/data/array/reals.h"
#include "core/data/axes/coordinates.h"
#include "core/data/statistics/flat_runs.h"

static bool fail_too_large(const Array *array, Error *err) {
    return fail(err, "its shape, %s, is too large to search at once; split it",
                format_shape(&array->shape).text);
}

bool field_describe(const Dataset *dataset, const Context *context, Field *field, Error *err) {
    const Array *array = dataset_get_main(dataset);
    *field = (Field){.precision = dtype_get_precision(array->dtype), .size = {1, 1, 1}};
    const bool is_searchable = dataset->kind && dataset->kind->is_searchable;
    if ((!is_searchable && !dataset_require_plain(dataset, err)) ||
        !dataset_resolve_dims(dataset, context->dims, AXES, &field->dims, err))
        return false;
    Shape batch = array->shape;
    for (int axis = AXIS_X; axis >= AXES - field->dims; axis--)
        field->size[axis] = batch.size[--batch.ndim];
    field->plane_count = shape_get_element_count(&batch);
    return array_get_byte_count(array) >= 0 || fail_too_large(array, err);
}

static bool require_exact_doubles(Array *array, Error *err) {
    if (array->dtype != DTYPE_I64 && array->dtype != DTYPE_U64)
        return true;
    if (!array_load(array, err))
        return false;
    const int64_t count = array_get_element_count(array), max_value = (int64_t)1 << 53;
    const int64_t min_value = array->dtype == DTYPE_U64 ? 0 : -max_value, *values = array->data;
    int64_t inexact_count = 0;
#pragma omp parallel for reduction(+ : inexact_count) if (count > 1 << 18)
    for (int64_t i = 0; i < count; i++)
        inexact_count += values[i] < min_value || values[i] > max_value;
    return !inexact_count ||
           fail(err, "holds integers beyond 2^53, which a table's float64 would round; "
                     "subtract an offset, or save them as float64");
}

static bool convert_to_magnitudes(const Detector *detector, Array *array, Error *err) {
    const Precision precision = dtype_get_precision(array->dtype);
    Array magnitudes = {
        .dtype = precision_get_real_dtype(precision), .shape = array->shape, .axes = array->axes};
    memcpy(magnitudes.name, array->name, sizeof magnitudes.name);
    const void *pairs = array_move_to_device(array, array->dtype, detector->device, err);
    void *out = pairs ? array_alloc_on(&magnitudes, detector->device, err) : nullptr;
    const bool ok = out && detector_get_kernels(detector)->compute_magnitudes(
                               pairs, array_get_element_count(array), precision, out, err);
    array_free(ok ? array : &magnitudes);
    if (ok)
        *array = magnitudes;
    return ok;
}

static bool load_as_single_tile(Tiles *tiles, Error *err) {
    Detector *detector = &tiles->detector;
    Array *array = tiles->array;
    if (count_field_words(&tiles->full_field) > INT32_MAX)
        return fail_too_large(array, err);
    if (!require_exact_doubles(array, err) ||
        (dtype_is_complex(array->dtype) && !convert_to_magnitudes(detector, array, err)))
        return false;
    detector->work.field.data = array_move_to_device(
        array, precision_get_real_dtype(tiles->full_field.precision), detector->device, err);
    return detector->work.field.data != nullptr;
}

static void choose_tile_size(Tiles *tiles, Division division) {
    const Field *full_field = &tiles->full_field;
    const StripSize size =
        array_get_strip_size(tiles->array, full_field->size[AXIS_Z] * full_field->size[AXIS_Y],
                             2 * array_get_tile_bytes(tiles->array));
    tiles->plane_count = min64(full_field->plane_count, size.plane_count);
    // A volume is not divided into strips, since each strip would seek back and forth between
    // channels.
    if (division == DIVIDE_INTO_STRIPS && full_field->dims < AXES)
        tiles->column_count =
            min64(tiles->column_count, round_up(size.column_count + 1, WORD_BITS));
    tiles->is_tiled = tiles->plane_count < full_field->plane_count || tiles_are_strips(tiles);
}

// 64-bit integers are range-checked over the entire array before conversion.
static bool supports_tiling(const Array *array, Device device) {
    if (array->dtype == DTYPE_I64 || array->dtype == DTYPE_U64)
        return false;
    return array_is_computed_on(array, device) || array_prefers_tiles(array, device);
}

bool tiles_open(Tiles *tiles, Dataset *dataset, Division division, const Context *context,
                Error *err) {
    Array *array = dataset_get_main(dataset);
    *tiles = (Tiles){
        .detector = {.device = context->device, .has_missing_values = array->has_missing_values},
        .array = array,
        .reader = {array, dtype_to_float(array->dtype), .device = context->device}};
    if (!field_describe(dataset, context, &tiles->full_field, err) ||
        !axes_make_uniform(dataset, array, &tiles->axes, err))
        return false;
    tiles->detector.work.field = tiles->full_field;
    tiles->plane_count = max64(1, tiles->full_field.plane_count),
    tiles->column_count = tiles->full_field.size[AXIS_X];
    if (array_get_element_count(array) == 0)
        return true;
    if (division != DIVIDE_NOT && supports_tiling(array, context->device))
        choose_tile_size(tiles, division);
    if (!tiles->is_tiled)
        return load_as_single_tile(tiles, err);
    tiles->progress = progress_open(array_get_element_count(array), "values");
    return true;
}

void tiles_close(Tiles *tiles) {
    progress_close(tiles->progress);
    tiles->progress = nullptr;
    region_reader_free(&tiles->reader);
    scratch_free(&tiles->magnitudes);
    detector_release(&tiles->detector);
}

bool tiles_read(Tiles *tiles, int64_t plane, int64_t column, int64_t column_count, Error *err) {
    const Field *full_field = &tiles->full_field;
    const int64_t row_count = full_field->size[AXIS_Z] * full_field->size[AXIS_Y],
                  width = full_field->size[AXIS_X];
    Detector *detector = &tiles->detector;
    Field *field = &detector->work.field;
    field->plane_count = min64(tiles->plane_count, full_field->plane_count - plane);
    field->size[AXIS_X] = min64(column_count, width - column);
    tiles->tile_region =
        (Region2D){plane * row_count, field->plane_count * row_count, column, field->size[AXIS_X]};
    detector->work.has_previous_strip = column > 0,
    detector->work.has_next_strip = column + column_count < width;
    if (!tiles->is_tiled)
        return true;
    if (count_field_words(field) > INT32_MAX)
        return fail_too_large(tiles->array, err);
    const int64_t count = region2d_get_element_count(&tiles->tile_region);
    const int64_t size = dtype_get_size(tiles->reader.dtype);
    const void *values = region_get_2d(&tiles->reader, &tiles->tile_region, &(int64_t){0}, err);
    field->data = values;
    if (!values)
        return false;
    if (!dtype_is_complex(tiles->array->dtype))
        return true;
    field->data = scratch_reserve(&tiles->magnitudes, detector->device, count * size / 2, err);
    return field->data && detector_get_kernels(detector)->compute_magnitudes(
                              values, count, full_field->precision, tiles->magnitudes.data, err);
}

static int64_t copy_finite_values(const Field *part, void *out) {
    int64_t count = 0;
    for (int64_t i = 0; i < count_plane_elements(part); i++)
        if (isfinite(field_get_value(part, i)))
            real_set(out, part->precision, count++, field_get_value(part, i));
    return count;
}

static bool visit_on_host(Tiles *tiles, Field part, PlaneVisitor *visit, void *state, Error *err) {
    Detector *detector = &tiles->detector;
    const int64_t total = count_plane_elements(&part), size = get_real_size(part.precision);
    part.data = detector_fetch(detector, (void *)part.data, total * size, err);
    if (!part.data)
        return false;
    Detector host_detector = {.device = DEVICE_CPU, .work.field.precision = part.precision};
    Scratch valid_values = {};
    const bool is_padded =
        tiles->skips_padding && flat_runs_are_padding(part.data, part.precision, total);
    if (is_padded || detector->has_missing_values) {
        if (!scratch_reserve(&valid_values, DEVICE_CPU, total * size, err))
            return false;
        const int64_t count =
            is_padded ? flat_runs_remove(part.data, part.precision, total, valid_values.data)
                      : copy_finite_values(&part, valid_values.data);
        part = (Field){valid_values.data, part.precision, 1, 1, {1, 1, count}};
    }
    const bool ok = !count_plane_elements(&part) || visit(state, &host_detector, &part, err);
    detector_release(&host_detector);
    scratch_free(&valid_values);
    return ok;
}

bool tiles_visit(Tiles *tiles, int64_t plane, bool on_host, PlaneVisitor *visit, void *state,
                 Error *err) {
    Detector *detector = &tiles->detector;
    const bool uses_strips = tiles_are_strips(tiles);
    bool ok = true;
    for (int64_t column = 0; ok && column < tiles->full_field.size[AXIS_X];
         column += tiles->column_count) {
        if (uses_strips && !tiles_read(tiles, plane, column, tiles->column_count, err))
            return false;
        const Field part = field_get_plane(&detector->work.field, plane % tiles->plane_count);
        ok = on_host || detector->has_missing_values ? visit_on_host(tiles, part, visit, state, err)
                                                     : visit(state, detector, &part, err);
    }
    return ok;
}
