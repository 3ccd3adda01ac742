// GPU memory for code that sees no CUDA header.
#pragma once

#include <stdint.h>

#include "core/base/error.h"

// Returns the address of `bytes` uninitialised bytes, and sets `handle` for gpu_free. Returns
// nullptr on failure, or if `bytes` is negative, as after an overflow.
[[nodiscard]] void *gpu_allocate(int64_t bytes, void **handle, Error *err);
void gpu_free(void *handle);
