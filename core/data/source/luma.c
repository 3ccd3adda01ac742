#include "core/data/source/luma.h"

#include "core/base/numbers.h"
#include "core/data/axes/sample_axis.h"

enum { CHUNK_SIZE = 512, MAX_CHANNELS = 4 };

// ITU-R BT.601, as in JPEG, Pillow and OpenCV.
static const double weights[] = {0.299, 0.587, 0.114};

static void compute_luma(const Array *image, Array *luma) {
    const int64_t pixel_count = array_get_element_count(luma), size = dtype_get_size(luma->dtype);
    const int color_count = array_get_element_count(image) / pixel_count < 3 ? 1 : 3;
#pragma omp parallel for if (pixel_count > 1 << 17)
    for (int64_t first = 0; first < pixel_count; first += CHUNK_SIZE) {
        const int64_t count = min64(CHUNK_SIZE, pixel_count - first);
        double values[CHUNK_SIZE], sums[CHUNK_SIZE] = {};
        for (int color = 0; color < color_count; color++) {
            const char *plane = (const char *)image->data + color * pixel_count * size;
            const double weight = color_count == 1 ? 1 : weights[color];
            dtype_convert(values, DTYPE_F64, plane + first * size, image->dtype, count);
            for (int64_t i = 0; i < count; i++)
                sums[i] += weight * values[i];
        }
        dtype_convert((char *)luma->data + first * size, luma->dtype, sums, DTYPE_F64, count);
    }
}

bool dataset_convert_to_luma(Dataset *dataset, Error *err) {
    Array *image = dataset_get_main(dataset);
    const Shape *shape = &image->shape;
    if (axes_get_family(&image->axes) == FAMILY_TIME ||
        axis_is_sample_axis(axes_get_from_end(&image->axes, 0)))
        return fail(err, "--gray is for images, and this is a signal; pick with --channel");
    const int dims = axes_are_volume(&image->axes) ? 3 : 2;
    if (shape->ndim == dims)
        return true;
    if (shape->ndim != dims + 1 || shape->size[0] > MAX_CHANNELS || dtype_is_complex(image->dtype))
        return fail(err, "--gray needs a real image of (1 to 4 channels, height, width), not %s %s",
                    dtype_names[image->dtype], format_shape(shape).text);
    Dataset result = {};
    Shape plane = {.ndim = dims};
    for (int axis = 0; axis < dims; axis++)
        plane.size[axis] = shape->size[axis + 1];
    Array *luma = dataset_add(&result, image->name, image->dtype, plane, err);
    const bool ok = luma && array_load(image, err) && array_alloc(luma, err);
    if (ok) {
        compute_luma(image, luma);
        luma->axes = image->axes, luma->has_missing_values = image->has_missing_values;
        axes_remove(&luma->axes, 0);
        luma->axes.values.labels = dataset_adopt_json(dataset, json_pack("[s]", "gray"));
        dataset_replace(dataset, &result);
    }
    dataset_free(&result);
    return ok;
}
