// The tags of the current page, with their defaults.
#pragma once

#include <tiffio.h>

static inline uint16_t get_uint16_tag(TIFF *tiff, uint32_t tag) {
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static inline int64_t get_uint32_tag(TIFF *tiff, uint32_t tag) {
    uint32_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

// Points `values` at those of a private tag, and returns their count; 0 if it has none of `type`.
int64_t tiff_get_values(TIFF *tiff, uint32_t tag, TIFFDataType type, const void **values);
// Defines the tag if libtiff lacks it. `name` must outlive the file, and text must end in a NUL.
[[nodiscard]] bool tiff_set_values(TIFF *tiff, uint32_t tag, const char *name, TIFFDataType type,
                                   const void *values, int64_t count);

static inline bool is_interleaved(TIFF *tiff) {
    return get_uint16_tag(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG;
}

// JPEG-compressed, interleaved YCbCr is the only kind that libtiff converts to RGB while decoding.
static inline bool is_jpeg_ycbcr(TIFF *tiff) {
    return get_uint16_tag(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR &&
           get_uint16_tag(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_JPEG && is_interleaved(tiff);
}

// Returns whether each pixel is an index of at most 8 bits that maps to an 8-bit colour or grey
// level.
static inline bool is_indexed(TIFF *tiff) {
    uint16_t photometric = PHOTOMETRIC_MINISBLACK;
    TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &photometric);
    const int bits = get_uint16_tag(tiff, TIFFTAG_BITSPERSAMPLE);
    return bits > 0 && 8 % bits == 0 && get_uint16_tag(tiff, TIFFTAG_SAMPLESPERPIXEL) == 1 &&
           get_uint16_tag(tiff, TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_UINT &&
           (photometric == PHOTOMETRIC_PALETTE || photometric == PHOTOMETRIC_MINISWHITE ||
            photometric == PHOTOMETRIC_MASK || (photometric == PHOTOMETRIC_MINISBLACK && bits < 8));
}
