// One change of rate, as a local operator.
#pragma once

#include "core/context.h"
#include "core/ops/resample/filter.h"

// Replaces `array` with its values at the new rate along `axis`. The result of a stream, or one too
// large for memory, is lazy.
[[nodiscard]] bool resample_array(Polyphase filter, int axis, Array *array, const Context *context,
                                  Error *err);
