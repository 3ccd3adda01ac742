// Base64 without padding, for binary values in JSON.
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "core/base/error.h"

// Returns a new JSON string.
[[nodiscard]] json_t *base64_encode(const void *bytes, int64_t size, Error *err);
// Returns false unless `text` is a JSON string that encodes exactly `size` bytes.
[[nodiscard]] bool base64_decode(const json_t *text, void *bytes, int64_t size);
