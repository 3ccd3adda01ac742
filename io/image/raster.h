// Pixels in the layout of image files.
#pragma once

#include <stdint.h>

enum { RASTER_MAX_CHANNELS = 4 };

// The size of an image, and its samples in the order of a PNG.
typedef struct {
    int64_t width, height;
    int channel_count; // 1 to 4: grey or RGB, then alpha
    int bits;          // 8 or 16
    uint8_t *samples;  // (height, width, channels), big-endian, from memory_alloc
} Raster;

static inline int64_t raster_get_row_bytes(const Raster *raster) {
    return raster->width * raster->channel_count * (raster->bits / 8);
}

typedef enum {
    TEXTURE_SMOOTH, // a photograph or figure: neighbouring pixels are similar
    TEXTURE_NOISY,  // wavelet details: prediction filters enlarge the file
} Texture;
