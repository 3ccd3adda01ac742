#include "core/ops/pad/pad.h"

#include <stddef.h>

static bool pad_planes_cpu(const Padding *job, Precision precision, Error *err) {
    enum { CHUNK_SIZE = 1 << 16 };
    (void)err;
    const int size = get_real_size(precision);
    const int64_t row_count = job->plane_count * job->out[2] * job->out[1], width = job->out[0],
                  chunk_count = ceil_div(width, CHUNK_SIZE);
#pragma omp parallel for if (row_count * width > CHUNK_SIZE)
    for (int64_t task = 0; task < row_count * chunk_count; task++) {
        const int64_t row = padding_get_source_row(job, task / chunk_count),
                      first = task % chunk_count * CHUNK_SIZE;
        boundary_read_line((char *)job->to + (task / chunk_count * width + first) * size,
                           row < 0 ? nullptr : (const char *)job->from + row * job->in[0] * size,
                           job->in[0], job->boundary, first + job->origin[0],
                           min64(CHUNK_SIZE, width - first), size);
    }
    return true;
}

bool pad_planes(const Padding *job, Precision precision, Device device, Error *err) {
    return FOR_DEVICE(device, pad_planes_cpu, pad_planes_cuda)(job, precision, err);
}
