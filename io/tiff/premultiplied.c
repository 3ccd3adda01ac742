#include "io/tiff/premultiplied.h"

#include "core/base/numbers.h"
#include "core/data/array/reals.h"

bool tiff_is_premultiplied(TIFF *tiff, const Page *page) {
    uint16_t extra_count = 0;
    uint16_t *extras = nullptr;
    TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
    const bool has_known_range =
        page->dtype == DTYPE_U8 || page->dtype == DTYPE_U16 || !dtype_is_integer(page->dtype);
    return has_known_range && page->sample_count > 1 && extra_count == 1 &&
           extras[0] == EXTRASAMPLE_ASSOCALPHA;
}

static int64_t divide_sample(int64_t color, int64_t alpha, int64_t opaque) {
    return alpha > 0 ? min64((color * opaque + alpha / 2) / alpha, opaque) : color;
}

static void divide_element(Array *array, int64_t index, int64_t alpha_index) {
    if (array->dtype == DTYPE_U8) {
        uint8_t *sample_count = array->data;
        sample_count[index] =
            (uint8_t)divide_sample(sample_count[index], sample_count[alpha_index], UINT8_MAX);
    } else if (array->dtype == DTYPE_U16) {
        uint16_t *sample_count = array->data;
        sample_count[index] =
            (uint16_t)divide_sample(sample_count[index], sample_count[alpha_index], UINT16_MAX);
    } else {
        const Precision precision = dtype_get_precision(array->dtype);
        const double alpha = real_get(array->data, precision, alpha_index);
        if (alpha > 0)
            real_set(array->data, precision, index,
                     real_get(array->data, precision, index) / alpha);
    }
}

void tiff_divide_by_alpha(Array *array) {
    const int64_t pixel_count = array_get_element_count(array) / array->shape.size[0];
    const int64_t alpha_first = array_get_element_count(array) - pixel_count;
    for (int64_t first = 0; first < alpha_first; first += pixel_count)
        for (int64_t pixel = 0; pixel < pixel_count; pixel++)
            divide_element(array, first + pixel, alpha_first + pixel);
}
