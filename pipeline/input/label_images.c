#include "pipeline/input/label_images.h"

#include <sys/stat.h>

#include "core/base/log.h"
#include "io/image/image.h"
#include "pipeline/input/load.h"

bool reload_as_indices(const char *path, const Settings *settings, Dataset *dataset, Error *err) {
    if (!dataset->source.has_palette || settings->channels || settings->gray ||
        is_standard_stream(path))
        return true;
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    Settings indexed_settings = *settings;
    indexed_settings.read.is_indexed = true;
    dataset_free(dataset);
    return load_input(path, &indexed_settings, false, dataset, &(const Format *){nullptr}, err);
}

static int32_t get_color(const uint8_t *planes, int64_t pixel_count, int64_t pixel) {
    return planes[pixel] << 16 | planes[pixel_count + pixel] << 8 | planes[2 * pixel_count + pixel];
}

static bool has_label_colors(const uint8_t *planes, int64_t pixel_count) {
    int32_t first_color = 0;
    bool has_multiple_colors = false;
    bool has_hue = false;
    for (int64_t i = 0; i < pixel_count && !(has_multiple_colors && has_hue); i++) {
        const int32_t color = get_color(planes, pixel_count, i);
        if (first_color == 0)
            first_color = color;
        has_multiple_colors |= color != 0 && color != first_color;
        has_hue |= color != planes[i] * 0x010101;
    }
    return has_multiple_colors && has_hue;
}

bool pack_label_colors(Dataset *dataset, Error *err) {
    Array *image = dataset_get_main(dataset);
    if (dataset->transform || image->dtype != DTYPE_U8 || !image_has_colors(dataset) ||
        image->shape.ndim != 3 || image->shape.size[0] < 3)
        return true;
    if (!array_load(image, err))
        return false;
    const Shape shape = {2, {image->shape.size[1], image->shape.size[2]}};
    const int64_t pixel_count = shape_get_element_count(&shape);
    if (!has_label_colors(image->data, pixel_count))
        return true;
    Array labels = {.dtype = DTYPE_I32, .shape = shape};
    if (!array_alloc(&labels, err))
        return false;
    for (int64_t i = 0; i < pixel_count; i++)
        ((int32_t *)labels.data)[i] = get_color(image->data, pixel_count, i);
    array_move_elements(image, &labels);
    axes_remove(&image->axes, 0);
    return true;
}
