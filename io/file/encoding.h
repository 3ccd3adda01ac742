// Text in files. Inside gsig it is UTF-8, as JSON requires.
#pragma once

#include <stddef.h>

#include "core/data/axes/axes.h"

// Converts `size` bytes between two iconv encodings. `out` is a zeroed buffer of `capacity` bytes.
bool text_convert(const char *from_encoding, const char *to_encoding, const void *text, size_t size,
                  void *out, size_t capacity, Error *err);

bool is_utf8(const char *text, size_t length);

// Copies `name` to `unit`. Does nothing if `name` is too long or is not UTF-8.
void unit_set_if_valid(char unit[MAX_UNIT], const char *name, size_t length);
