// Selects peaks by value. Runs on the host, since each selection depends on the previous ones.
#pragma once

#include "core/base/error.h"
#include "core/ops/detect/work.h"

// In each plane, visits `peaks` in descending order of value, with ties in raster order. Skips a
// peak that is nearer than `selection->distance` along every axis to a selected one, and stops
// after `selection->top` peaks unless that is 0. `peaks` must be in raster order, which is
// preserved if `top` is 0.
bool select_strongest_peaks(const Field *field, const PeakSelection *selection, Hit *peaks,
                            int64_t *count, Error *err);

// Sorts `hits` into raster order. Fails if scratch memory cannot be allocated.
bool sort_by_index(Hit *hits, int64_t count, Error *err);
