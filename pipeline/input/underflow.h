// Values whose squares are too small for single precision.
#pragma once

#include "core/data/dataset/dataset.h"

// Sets `*may_underflow` if the main array, or any channel of a signal, has only such values and is
// not all zero. Reads one block at the start and one in the middle, and the rest only if those are
// that small. An input that cannot be read twice is not searched.
[[nodiscard]] bool detect_underflow(Dataset *dataset, bool *may_underflow, Error *err);
