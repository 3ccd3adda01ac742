// The xcorr stage: cross-correlation in one to three dimensions, its peaks and displacement fields.
#pragma once

#include "core/ops/xcorr/params.h"

Cost xcorr_estimate_cost(const XcorrParams *params, const Dataset *dataset, const Context *context);

// data[lag] = sum_k A[k + lag] * conj(B[k]), along the axes that dataset_resolve_dims gives. The
// dataset becomes `lag` (or `lag_z`, `lag_y`, `lag_x`; int64, in samples) and the main array
// `data`, with the transform {"name": "xcorr", "dims", "mode", "normalize"}.
//
// With `peak` it becomes the table lag,seconds,value or [dz,]dy,dx,value, with the transform
// {"name": "xcorr-peak"}. With a window, the table y,x,dy,dx,peak,ratio,valid in raster order, with
// {"name": "xcorr-flow", "window", "search", "overlap", "passes"}; for USE_FIGURE, A follows as
// `frame`. Several planes add a first column `channel`, from 1. For a grid, see flow_units.h.
bool xcorr_run(const XcorrParams *params, Dataset *dataset, const Context *context, Error *err);
