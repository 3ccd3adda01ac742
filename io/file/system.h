// Reads the small files in which the kernel describes a process.
#pragma once

#include <stddef.h>

// Reads up to `size` - 1 bytes of the file whose path is given by the printf `format`, and
// NUL-terminates `text`. Returns the length, or 0 on failure.
__attribute__((format(printf, 3, 4))) size_t read_system_file(char *text, size_t size,
                                                              const char *format, ...);
