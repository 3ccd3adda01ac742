#include "core/ops/dwt/preview.h"

#include <math.h>

#include "core/ops/dwt/plan.h"

// Returns the position of coefficient 0 of an approximation, in units of its coefficient spacing.
static double get_approximation_center(const DwtLayout *layout, int level) {
    const DwtFilters filters = dwt_make_filters(layout->wavelet, false);
    double center = dwt_get_filter_origin(layout);
    for (int t = 0; t < filters.tap_count; t++)
        center += t * filters.low[t] / M_SQRT2;
    return center * (1 - ldexp(1, -level));
}

// Returns the index of the coefficient nearest to the source's first sample.
static int64_t get_first_interior_index(const DwtLayout *layout, int level) {
    return llround(-get_approximation_center(layout, level));
}

double dwt_get_preview_origin(const DwtLayout *layout, int level) {
    if (level == 0 || layout->wavelet->scheme != SCHEME_FILTERS)
        return 0;
    const double position =
        get_approximation_center(layout, level) + (double)get_first_interior_index(layout, level);
    return round(ldexp(position, level) * 1e6) / 1e6; // the taps are rounded
}

bool dwt_make_preview(const DwtLayout *layout, int level, Array *approx, Error *err) {
    if (level == 0 || layout->wavelet->scheme != SCHEME_FILTERS)
        return true;
    const DType dtype = approx->dtype;
    if (!array_cast(approx, DTYPE_F64, err))
        return false;
    Array cropped = *approx;
    const int batch_ndim = cropped.shape.ndim - layout->dims;
    for (int axis = batch_ndim; axis < cropped.shape.ndim; axis++)
        cropped.shape.size[axis] = ceil_div(layout->shape.size[axis], (int64_t)1 << level);
    if (!array_alloc(&cropped, err))
        return false;
    const int64_t first = get_first_interior_index(layout, level);
    const double gain = pow(M_SQRT1_2, level * layout->dims);
    const Boundary boundary =
        layout->mode == MODE_PERIODIZATION ? BOUNDARY_PERIODIC : BOUNDARY_EDGE;
    for (int64_t i = 0, count = array_get_element_count(&cropped); i < count; i++) {
        int64_t from = 0, stride = 1, remainder = i;
        for (int axis = cropped.shape.ndim - 1; axis >= 0; axis--) {
            const int64_t index =
                remainder % cropped.shape.size[axis] + (axis < batch_ndim ? 0 : first);
            from += boundary_map_index(boundary, index, approx->shape.size[axis]) * stride;
            stride *= approx->shape.size[axis];
            remainder /= cropped.shape.size[axis];
        }
        ((double *)cropped.data)[i] = ((const double *)approx->data)[from] * gain;
    }
    array_free(approx);
    *approx = cropped;
    return array_cast(approx, dtype, err);
}
