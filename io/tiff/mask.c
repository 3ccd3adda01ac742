#include "io/tiff/mask.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/array/reals.h"
#include "io/tiff/tags.h"

static bool validate_mask(TIFF *tiff, const Page *page, Error *err) {
    const int64_t width = get_uint32_tag(tiff, TIFFTAG_IMAGEWIDTH);
    const int64_t height = get_uint32_tag(tiff, TIFFTAG_IMAGELENGTH);
    const int sample_count = get_uint16_tag(tiff, TIFFTAG_SAMPLESPERPIXEL);
    if (width == page->width && height == page->height && is_indexed(tiff))
        return true;
    return fail(err,
                "has a mask of %" PRId64 "x%" PRId64 "x%d %d-bit samples for a page of %" PRId64
                "x%" PRId64 "; expected one sample of up to 8 bits for each pixel; --nodata none "
                "ignores the mask",
                width, height, sample_count, get_uint16_tag(tiff, TIFFTAG_BITSPERSAMPLE),
                page->width, page->height);
}

static bool mark_missing(const char *mask, const Page *page, int64_t plane, Dataset *dataset,
                         Error *err) {
    const int64_t pixel_count = page->width * page->height;
    if (!memchr(mask, 0, pixel_count))
        return true;
    Array *array = dataset_get_main(dataset);
    const Precision precision = dtype_get_precision(array->dtype);
    if (!array_cast(array, precision_get_real_dtype(precision), err))
        return false;
    const int64_t sample_stride = array_get_element_count(array) / page->sample_count;
    for (int sample = 0; sample < page->sample_count; sample++) {
        const int64_t first = sample * sample_stride + plane * pixel_count;
        for (int64_t pixel = 0; pixel < pixel_count; pixel++)
            if (!mask[pixel])
                real_set(array->data, precision, first + pixel, NAN);
    }
    if (!dataset->source.has_nodata)
        dataset->source.nodata = NAN;
    dataset->source.has_nodata = true;
    return true;
}

bool tiff_mask_apply(TIFF *tiff, const Page *page, int64_t plane, Dataset *dataset, Error *err) {
    if (!validate_mask(tiff, page, err))
        return false;
    const Page mask_page = {.width = page->width,
                            .height = page->height,
                            .sample_count = 1,
                            .dtype = DTYPE_U8,
                            .keeps_stored_values = true};
    char *mask = memory_alloc(page->height, page->width, err);
    if (!mask)
        return false;
    bool ok = tiff_page_decode(tiff, &mask_page, 0, mask, page->height * page->width, err);
    if (ok)
        ok = mark_missing(mask, page, plane, dataset, err);
    memory_free(mask);
    return ok;
}
