// GPU memory that libgsig does not own, from the CUDA driver, which is loaded on first use.
#pragma once

#include <stddef.h>

void *gpu_upload(const void *source, size_t size);
void gpu_download(void *destination, const void *source, size_t size);
void gpu_free(void *address);
size_t gpu_get_used_bytes(void);
