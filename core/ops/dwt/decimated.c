#include "core/ops/dwt/decimated.h"

#include "core/cpu/denormals.h"
#include "core/device_memory.h"
#include "core/ops/dwt/integers.h"
#include "core/ops/dwt/plan.h"
#include "core/ops/dwt/preview.h"

DType dwt_get_working_dtype(const Dataset *dataset, const DwtLayout *layout, Precision precision) {
    if (layout->wavelet->scheme != SCHEME_CDF53)
        return precision_get_real_dtype(precision);
    if (!dataset->transform)
        return precision == PRECISION_DOUBLE ? DTYPE_I64 : DTYPE_I32;
    for (int i = 0; i < dataset->count; i++)
        if (dataset->arrays[i].dtype != DTYPE_I32)
            return DTYPE_I64;
    return DTYPE_I32;
}

static bool execute_request(const DwtRequest *request, const Array *largest_values, Error *err) {
    enum { MIN_FLUSH_COUNT = 1 << 16 };
    const int64_t count = array_get_element_count(largest_values);
    const bool should_flush =
        request->device == DEVICE_CPU &&
        shape_get_element_count(&request->layout->shape) >= MIN_FLUSH_COUNT &&
        are_denormals_negligible(largest_values->data, largest_values->dtype, count);
    if (should_flush)
        denormals_set_team_flush(true);
    DwtPlan plan;
    const bool ok = dwt_plan_create(&plan, request, err) &&
                    FOR_DEVICE(request->device, dwt_run_cpu, dwt_run_cuda)(&plan, err);
    dwt_plan_destroy(&plan);
    if (should_flush)
        denormals_set_team_flush(false);
    return ok;
}

static bool add_bands(Dataset *result, const DwtRequest *request, DwtArrays *arrays, Error *err) {
    const DwtLayout *layout = request->layout;
    for (DwtBandId band_id = {}; dwt_get_next_band(layout, &band_id);) {
        Array *band = dataset_add(
            result, dwt_format_band_name(layout, band_id.level, band_id.code).text, request->dtype,
            dwt_get_band_shape(layout, band_id.level, band_id.code), err);
        if (!band)
            return false;
        arrays->bands[band_id.level][band_id.code] = array_alloc_on(band, request->device, err);
        if (!arrays->bands[band_id.level][band_id.code])
            return false;
    }
    return true;
}

bool decimated_split(const DwtLayout *layout, Dataset *dataset, const Context *context,
                     Dataset *result, Error *err) {
    Array *data = dataset_get_main(dataset);
    // Extrapolation multiplies the rounding of each pass by the filter's length, so it is done in
    // double.
    const bool is_extrapolating = layout->mode == MODE_SMOOTH || layout->mode == MODE_ANTIREFLECT;
    const DType result_dtype = dwt_get_working_dtype(dataset, layout, context->precision),
                dtype = is_extrapolating ? DTYPE_F64 : result_dtype;
    if (dtype_is_integer(dtype) && !integers_from_source(data, dataset, dtype, err))
        return false;
    const bool has_pixels = data->dtype == DTYPE_U8 || data->dtype == DTYPE_U16;
    DwtArrays arrays = {.data_dtype = has_pixels ? data->dtype : dtype};
    arrays.data = (void *)array_move_to_device(data, arrays.data_dtype, context->device, err);
    const DwtRequest request = {
        .layout = layout, .arrays = &arrays, .dtype = dtype, .device = context->device};
    bool ok = arrays.data && add_bands(result, &request, &arrays, err) &&
              execute_request(&request, data, err);
    for (int i = 0; ok && result_dtype != dtype && i < result->count; i++)
        ok = array_cast(&result->arrays[i], result_dtype, err);
    return ok;
}

// Writes the approximation of `arrays->first_level` to `data`.
static bool join_levels(Dataset *dataset, const DwtRequest *request, DwtArrays *arrays, Array *data,
                        Error *err) {
    const DwtLayout *layout = request->layout;
    Array *approx = dwt_find_band(dataset, layout, layout->levels, 0);
    if (arrays->first_level == layout->levels) {
        if (!array_cast(approx, request->dtype, err))
            return false;
        array_set_buffer(data, array_move(approx).buffer);
        return true;
    }
    for (int level = layout->levels; level > arrays->first_level; level--)
        for (int code = level < layout->levels; code < 1 << layout->dims; code++) {
            arrays->bands[level][code] = (void *)array_move_to_device(
                dwt_find_band(dataset, layout, level, code), request->dtype, request->device, err);
            if (!arrays->bands[level][code])
                return false;
        }
    arrays->data = array_alloc_on(data, request->device, err);
    return arrays->data && execute_request(request, approx, err);
}

bool decimated_join(const DwtLayout *layout, Dataset *bands, int level, const Context *context,
                    Array *data, Error *err) {
    const DType dtype = data->dtype;
    DwtArrays arrays = {.first_level = level, .data_dtype = dtype};
    const DwtRequest request = {.layout = layout,
                                .arrays = &arrays,
                                .dtype = dtype,
                                .device = context->device,
                                .inverse = true};
    return join_levels(bands, &request, &arrays, data, err) &&
           dwt_make_preview(layout, level, data, err) &&
           (!dtype_is_integer(dtype) || integers_to_source(data, bands, layout->dtype, err));
}
