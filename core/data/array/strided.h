// Copies elements with a byte stride in both the source and the destination.
#pragma once

#include <stdint.h>
#include <string.h>

static inline void copy_fixed_size(char *destination, int64_t destination_stride,
                                   const char *source, int64_t source_stride, int64_t count,
                                   int64_t size) {
    for (int64_t i = 0; i < count; i++)
        memcpy(destination + i * destination_stride, source + i * source_stride, size);
}

// `size` must be 1, 2, 4, 8 or 16 bytes. Passing it as a constant compiles each memcpy to one move.
static inline void copy_strided(char *destination, int64_t destination_stride, const char *source,
                                int64_t source_stride, int64_t count, int64_t size) {
    if (destination_stride == size && source_stride == size)
        memcpy(destination, source, count * size);
    else if (size == 16)
        copy_fixed_size(destination, destination_stride, source, source_stride, count, 16);
    else if (size == 8)
        copy_fixed_size(destination, destination_stride, source, source_stride, count, 8);
    else if (size == 4)
        copy_fixed_size(destination, destination_stride, source, source_stride, count, 4);
    else if (size == 2)
        copy_fixed_size(destination, destination_stride, source, source_stride, count, 2);
    else
        copy_fixed_size(destination, destination_stride, source, source_stride, count, 1);
}
