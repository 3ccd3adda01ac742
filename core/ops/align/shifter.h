// A lazy array whose frames are shifted when they are read.
#pragma once

#include "core/ops/align/frames.h"
#include "core/ops/align/shifts.h"

// Takes ownership of `frames->array` and `shifts`, even on failure, and sets the dtype and the
// producer of `out`. The caller sets the shape of `out`, whose first element is at `crop_origin` in
// the reference.
bool shifter_attach(Frames *frames, Shift *shifts, int dims, const int64_t *crop_origin, Array *out,
                    Error *err);
