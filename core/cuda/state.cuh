// Selects the current GPU. state.cu also caches that GPU's resources between calls.
#pragma once

#include "core/cuda/runtime.cuh"

// Unless this thread has opened a GPU, opens that of its call, or else CUDA's current device.
[[nodiscard]] bool gpu_open_current(Error *err);

// Makes a GPU current until gpu_pop_device, which takes the result. Neither needs a binding.
void *gpu_push_device(int index);
void gpu_pop_device(void *previous_context);
