// Reference-counted memory on a device, which gsig allocated or a caller provided.
#pragma once

#include <stdint.h>

#include "core/base/device.h"
#include "core/base/error.h"

typedef struct Buffer Buffer;

// Allocates `count` uninitialised elements of `size` bytes, within the memory limit. Returns the
// only reference, or nullptr on failure.
[[nodiscard]] Buffer *buffer_alloc(Device device, int64_t count, int64_t size, Error *err);
// Wraps foreign memory, which gsig never writes to. `release(owner)` is called after the last
// reference is dropped, unless `release` is nullptr. On failure, it is not called.
[[nodiscard]] Buffer *buffer_wrap(Device device, const void *address, void (*release)(void *owner),
                                  void *owner, Error *err);

// Both are thread-safe, and accept nullptr.
Buffer *buffer_ref(Buffer *buffer);
void buffer_unref(Buffer *buffer);

void *buffer_get_address(const Buffer *buffer);
Device buffer_get_device(const Buffer *buffer);
// Whether gsig allocated the memory, and the caller holds the only reference.
bool buffer_is_writable(const Buffer *buffer);
