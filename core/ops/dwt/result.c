#include "core/ops/dwt/result.h"

#include "core/ops/dwt/mosaic.h"
#include "core/ops/stationary/stationary.h"

static Shape get_source_shape(const Dataset *dataset) {
    DwtLayout layout;
    return dwt_layout_read_description(dataset->transform, &layout, &(Error){}) ? layout.shape
                                                                                : (Shape){};
}

static void assign_axes(Dataset *dataset) {
    DwtLayout layout;
    const Axes *source = &dataset->source.axes;
    if (!dwt_layout_read_description(dataset->transform, &layout, &(Error){}) ||
        layout.shape.ndim != source->ndim)
        return;
    for (DwtBandId band_id = {}; dwt_get_next_band(&layout, &band_id);) {
        Array *band = dwt_find_band(dataset, &layout, band_id.level, band_id.code);
        if (!band || band->shape.ndim != source->ndim)
            continue;
        band->axes = *source;
        for (int reverse_axis = 0; reverse_axis < layout.dims; reverse_axis++)
            axis_resample(&band->axes.items[source->ndim - 1 - reverse_axis],
                          dwt_get_band_center(&layout, band_id.level, band_id.code, reverse_axis),
                          dwt_get_band_step(&layout, band_id.level));
    }
}

const ResultKind dwt_result = {.name = "dwt",
                               .inverse = "idwt",
                               .get_source_shape = get_source_shape,
                               .assign_axes = assign_axes,
                               .build_mosaic = mosaic_assemble,
                               .trim_subbands = stationary_trim};
