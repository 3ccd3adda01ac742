// Runs a batch's jobs on worker threads. Each worker processes complete inputs, so its decoding,
// transfers and encoding overlap the other workers' computation.
#pragma once

#include "pipeline/batch/results.h"

// If the batch has several jobs, `choice` must already have selected a device.
bool workers_run(const Batch *batch, DeviceChoice *choice, BatchResults *results, Error *err);
