// Determines the pixel format of a TIFF page, and validates that the file contains its data.
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/image/image.h"
#include "io/tiff/tags.h"
#include "io/tiff/tiff.h"

static bool read_photometric(TIFF *tiff, Page *page, Error *err) {
    static const char *const unsupported_names[] = {[PHOTOMETRIC_MINISWHITE] = "min-is-white",
                                                    [PHOTOMETRIC_PALETTE] = "palette",
                                                    [PHOTOMETRIC_MASK] = "transparency mask",
                                                    [PHOTOMETRIC_SEPARATED] = "CMYK",
                                                    [PHOTOMETRIC_YCBCR] = "YCbCr",
                                                    [PHOTOMETRIC_CIELAB] = "CIELAB"};
    uint16_t photometric = PHOTOMETRIC_MINISBLACK, extra_count = 0, *extras = nullptr;
    TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &photometric);
    TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
    page->is_rgb = photometric == PHOTOMETRIC_RGB || is_jpeg_ycbcr(tiff);
    page->has_alpha = extra_count > 0 && extras[0] != EXTRASAMPLE_UNSPECIFIED;
    if (page->is_rgb || photometric == PHOTOMETRIC_MINISBLACK ||
        (page->keeps_stored_values &&
         (photometric == PHOTOMETRIC_PALETTE || photometric == PHOTOMETRIC_MINISWHITE)))
        return true;
    if (photometric < COUNT_OF(unsupported_names) && unsupported_names[photometric])
        return fail(err, "is a %d-bit %s TIFF; convert it to grey or RGB",
                    dtype_get_size(page->dtype) * 8, unsupported_names[photometric]);
    return fail(err, "is a TIFF of photometric interpretation %d; convert it to grey or RGB",
                photometric);
}

static bool read_dtype(TIFF *tiff, Page *page, Error *err) {
    static const char kinds[] = {[SAMPLEFORMAT_UINT] = 'u',
                                 [SAMPLEFORMAT_INT] = 'i',
                                 [SAMPLEFORMAT_IEEEFP] = 'f',
                                 [SAMPLEFORMAT_VOID] = 'u'};
    const int bits = get_uint16_tag(tiff, TIFFTAG_BITSPERSAMPLE);
    const int format = get_uint16_tag(tiff, TIFFTAG_SAMPLEFORMAT);
    if (format >= COUNT_OF(kinds))
        return fail(err, "is a TIFF of complex numbers; save it as npy");
    page->dtype = dtype_from_kind(kinds[format], bits);
    if (page->dtype != DTYPE_COUNT)
        return true;
    return fail(err,
                "is a TIFF of %d-bit %s; gsig reads integers of 8, 16, 32 or 64 bits, float32 "
                "and float64",
                bits, format == SAMPLEFORMAT_IEEEFP ? "floats" : "integers");
}

static bool check_extent(TIFF *tiff, const Page *page, uint64_t file_size, Error *err) {
    // A large stack is decoded lazily, and possibly never, so its extent is validated here.
    const bool is_uncompressed = get_uint16_tag(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_NONE;
    const Raster size = {.width = page->width, .height = page->height};
    if (is_uncompressed &&
        (uint64_t)multiply_sizes(page->height, TIFFScanlineSize(tiff)) > file_size)
        return image_fail_truncated(&size, err);
    for (uint32_t block = 0, count = tiff_get_block_count(tiff); block < count; block++) {
        if (TIFFGetStrileOffset(tiff, block) == 0 || TIFFGetStrileByteCount(tiff, block) == 0)
            return fail(err, "is a sparse or damaged TIFF: some of its pixels are not stored");
        if (!tiff_block_is_inside(tiff, block, file_size))
            return fail(err, "is truncated");
    }
    return true;
}

bool tiff_page_inspect(TIFF *tiff, int64_t file_size, bool keeps_stored_values, Page *page,
                       Error *err) {
    *page = (Page){.keeps_stored_values = keeps_stored_values,
                   .is_indexed = is_indexed(tiff),
                   .width = get_uint32_tag(tiff, TIFFTAG_IMAGEWIDTH),
                   .height = get_uint32_tag(tiff, TIFFTAG_IMAGELENGTH),
                   .sample_count = get_uint16_tag(tiff, TIFFTAG_SAMPLESPERPIXEL)};
    const uint16_t compression = get_uint16_tag(tiff, TIFFTAG_COMPRESSION);
    if (!TIFFIsCODECConfigured(compression))
        return fail(err, "is a TIFF with compression %d, which libtiff lacks", compression);
    if (get_uint32_tag(tiff, TIFFTAG_IMAGEDEPTH) > 1)
        return fail(err, "is a TIFF with a volume in one page; save it as a stack of pages");
    if (page->is_indexed) {
        page->dtype = DTYPE_U8;
        page->is_rgb = !keeps_stored_values &&
                       get_uint16_tag(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_PALETTE;
        page->sample_count = page->is_rgb ? 3 : 1;
    } else if (!read_dtype(tiff, page, err) || !read_photometric(tiff, page, err)) {
        return false;
    }
    return check_extent(tiff, page, file_size, err);
}

int64_t tiff_page_get_contiguous_bytes(TIFF *tiff) {
    if (TIFFIsTiled(tiff) || get_uint16_tag(tiff, TIFFTAG_COMPRESSION) != COMPRESSION_NONE)
        return 0;
    uint64_t span = 0;
    for (uint32_t strip = 0; strip < TIFFNumberOfStrips(tiff); strip++) {
        if (TIFFGetStrileOffset(tiff, strip) != TIFFGetStrileOffset(tiff, 0) + span)
            return 0;
        span += TIFFGetStrileByteCount(tiff, strip);
    }
    return (int64_t)span;
}

json_t *tiff_get_sample_names(const Page *page) {
    const bool is_known = page->sample_count == (page->is_rgb ? 3 : 1) + page->has_alpha;
    return is_known ? image_make_channel_names(page->sample_count) : nullptr;
}
