// Padding, cropping or rolling real planes of up to three axes, on either device.
#pragma once

#include "core/base/error.h"
#include "core/context.h"
#include "core/data/array/boundary.h"

enum { PAD_AXES = 3 };

// out[o] = in[o + origin], with `in` extended by `boundary`. Index 0 of each array is the last
// axis.
typedef struct {
    int64_t plane_count, in[PAD_AXES], out[PAD_AXES], origin[PAD_AXES];
    Boundary boundary;
    const void *from;
    void *to;
} Padding;

bool pad_planes(const Padding *job, Precision precision, Device device, Error *err);
bool pad_planes_cuda(const Padding *job, Precision precision, Error *err);

// Returns the input row for output row `row`, or -1 if that row is zero.
PORTABLE int64_t padding_get_source_row(const Padding *job, int64_t row) {
    const int64_t slice = row / job->out[1];
    const int64_t y = boundary_map_index(job->boundary, row % job->out[1] + job->origin[1],
                                         job->in[1]),
                  z = boundary_map_index(job->boundary, slice % job->out[2] + job->origin[2],
                                         job->in[2]);
    return y < 0 || z < 0 ? -1 : (slice / job->out[2] * job->in[2] + z) * job->in[1] + y;
}
