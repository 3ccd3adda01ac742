// Donoho and Johnstone's (1995) hybrid rule for one band.
#pragma once

#include "core/base/device.h"
#include "core/ops/threshold/kernels.h"

// Finds the soft threshold with the minimum estimated risk, up to the band's universal threshold. A
// band that is nearly all noise gets the universal threshold. Runs on the host. `noisy_fraction` is
// the fraction of `band` outside flat areas.
[[nodiscard]] bool sure_find_threshold(const Values *band, Device device, double sigma,
                                       double noisy_fraction, double *threshold, Error *err);
