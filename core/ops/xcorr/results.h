// Builds the result arrays and tables of xcorr, which core/ops/xcorr/xcorr.h lists.
#pragma once

#include "core/ops/xcorr/field.h"
#include "core/ops/xcorr/problem.h"

extern const ResultKind xcorr_result, xcorr_peak_result, xcorr_flow_result;

// Adds the lag arrays, and then `data`, which takes ownership of the elements of `surfaces`.
bool xcorr_add_surfaces(Dataset *result, const XcorrParams *params, const XcorrProblem *problem,
                        Array *surfaces, Error *err);
bool xcorr_add_peaks(Dataset *result, const XcorrProblem *problem, SurfacePeak *peaks,
                     const Axis *time, Error *err);
bool xcorr_add_vectors(Dataset *result, const FlowParams *params, const FlowGrid *grid,
                       int64_t plane_count, const FlowVector *vectors, Error *err);
// Adds to a peak or vector `table` its positions and displacements in the length unit of `axes`, if
// they have one.
bool xcorr_add_lengths(Dataset *table, const Axes *axes, int dims, Error *err);
