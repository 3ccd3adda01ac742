// Gathers and scatters the elements of a View, on either device.
#pragma once

#include "core/data/array/view.h"

// Allocates and fills `out`, whose dtype, shape and axes are set, on the device of `array`. A lazy
// `array` is materialized there first. `view->indices` is on the host.
bool array_gather(Array *array, const View *view, Array *out, Error *err);
// Like array_gather, but replaces the elements of `array`.
bool array_rearrange(Array *array, const View *view, Shape shape, Error *err);
// Permutes the axes so that axis i is the previous axis order[i], as numpy.transpose does.
bool array_transpose(Array *array, const int order[MAX_DIMS], Error *err);
// Moves one axis, and keeps the order of the others, as numpy.moveaxis does.
bool array_move_axis(Array *array, int source_index, int target_index, Error *err);

typedef struct {
    const void *from;
    void *to;
    View view;
    int64_t count, size; // the number of output elements, and the bytes in each
} ViewCopyJob;

bool gather_on_cpu(const ViewCopyJob *job, Error *err);
bool gather_on_gpu(const ViewCopyJob *job, Error *err);
// Like a gather, but writes element i at its offset in `target`, which must have no indexed axis.
bool scatter_on_cpu(const ViewCopyJob *job, const View *target, Error *err);
bool scatter_on_gpu(const ViewCopyJob *job, const View *target, Error *err);
