// Transforms many short planes on the CPU, one plane per thread: a plane is too small to
// parallelize.
#pragma once

#include "core/data/array/array.h"
#include "core/ops/cwt/engine.h"

typedef struct CwtWorkers CwtWorkers;

// Returns whether per-thread engines are faster than one shared engine, given memory for
// `plane_count` planes at a time.
bool cwt_workers_are_faster(const CwtPlan *plan, int64_t plane_count);

// `plan` must outlive the workers. Returns nullptr on failure.
CwtWorkers *cwt_workers_create(const CwtPlan *plan, Error *err);
void cwt_workers_destroy(CwtWorkers *workers);

// Writes the values of planes [first, end) of `signals`, packed.
bool cwt_workers_fill(CwtWorkers *workers, const Array *signals, int64_t first, int64_t end,
                      void *out, Error *err);

// A real signal has one plane; a complex one has two, positive frequencies first.
static inline CwtSignal cwt_get_plane_signal(const Array *signals, const void *data,
                                             int64_t plane) {
    const int64_t side_count = dtype_is_complex(signals->dtype) ? 2 : 1;
    const int64_t bytes = shape_get_last_size(&signals->shape) * dtype_get_size(signals->dtype);
    return (CwtSignal){.data = (const char *)data + plane / side_count * bytes,
                       .dtype = signals->dtype,
                       .negative = plane % side_count == 1};
}
