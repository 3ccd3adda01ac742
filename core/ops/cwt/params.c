#include "core/ops/cwt/params.h"

#include <stddef.h>

const char *const cwt_wavelet_names[] = {"morse", "amor", "bump", "mexh", nullptr};
const char *const cwt_norm_names[] = {"l1", "l2", nullptr};
const char *const cwt_values_names[] = {"complex", "magnitude", "power", "phase", nullptr};
