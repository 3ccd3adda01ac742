#include "core/data/source/alpha.h"

#include <math.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/data/array/gather.h"

static bool has_label(const Axis *axis, int64_t index, const char *expected) {
    const char *label = json_string_value(json_array_get(axis->labels, index));
    return label && strcmp(label, expected) == 0;
}

static bool copy_channels(Array *image, int channel_axis, int64_t first, int64_t count, Array *copy,
                          Error *err) {
    Box box = {.shape = image->shape};
    box.first[channel_axis] = first;
    box.shape.size[channel_axis] = count;
    const View view = view_from_box(&box, &image->shape);
    *copy = (Array){.dtype = image->dtype, .shape = box.shape, .axes = image->axes};
    return array_gather(image, &view, copy, err) && array_load(copy, err);
}

bool alpha_save(Dataset *dataset, bool removes_alpha, SavedAlpha *saved, Error *err) {
    *saved = (SavedAlpha){};
    Array *image = dataset_get_main(dataset);
    const int channel_axis = axes_find(&image->axes, ROLE_CHANNEL);
    if (channel_axis < 0 || dataset->transform || axes_find(&image->axes, ROLE_X) < 0 ||
        axes_find(&image->axes, ROLE_Y) < 0)
        return true;
    Axis *channels = &image->axes.items[channel_axis];
    const int64_t color_count = image->shape.size[channel_axis] - 1;
    if (color_count < 1 || !has_label(channels, color_count, "alpha"))
        return true;
    saved->color_count = color_count;
    if (!copy_channels(image, channel_axis, color_count, 1, &saved->plane, err))
        return false;
    if (!removes_alpha)
        return true;
    Array colors = {};
    const bool ok = copy_channels(image, channel_axis, 0, color_count, &colors, err);
    if (ok) {
        array_move_elements(image, &colors);
        channels->labels = dataset_adopt_json(dataset, json_copy(channels->labels));
        json_array_remove(channels->labels, color_count);
    }
    array_free(&colors);
    return ok;
}

// Fills the last channel of `image` from the nearest elements of `plane`.
static void fill_alpha(const Array *plane, Array *image, int channel_axis) {
    const int ndim = image->shape.ndim;
    const int skipped_count = ndim - plane->shape.ndim; // a bank of kernels adds a leading axis
    int64_t offsets[MAX_DIMS] = {};
    for (int axis = skipped_count; axis < ndim; axis++)
        offsets[axis] = llround(
            axis_get_sampling(&image->axes.items[axis], &plane->axes.items[axis - skipped_count])
                .first);
    const int64_t element_size = dtype_get_size(image->dtype);
    const int64_t width = shape_get_last_size(&image->shape);
    const int64_t plane_width = shape_get_last_size(&plane->shape);
    for (int64_t row = 0; row < array_get_element_count(image) / width; row++) {
        bool is_alpha = true;
        int64_t source = 0;
        int64_t remainder = row;
        for (int axis = ndim - 2; axis >= skipped_count; axis--) {
            const int64_t index = remainder % image->shape.size[axis];
            const int64_t last = plane->shape.size[axis - skipped_count] - 1;
            remainder /= image->shape.size[axis];
            is_alpha &= axis != channel_axis || index == image->shape.size[axis] - 1;
            source += min64(max64(index + offsets[axis], 0), last) *
                      shape_get_stride(&plane->shape, axis - skipped_count);
        }
        if (!is_alpha)
            continue;
        char *output = (char *)image->data + row * width * element_size;
        const char *input = (const char *)plane->data + source * dtype_get_size(plane->dtype);
        for (int64_t x = 0; x < width;) {
            const int64_t column = x + offsets[ndim - 1];
            const bool is_inside = column >= 0 && column < plane_width;
            const int64_t count = is_inside ? min64(width - x, plane_width - column) : 1;
            const int64_t nearest = min64(max64(column, 0), plane_width - 1);
            dtype_convert(output + x * element_size, image->dtype,
                          input + nearest * dtype_get_size(plane->dtype), plane->dtype, count);
            x += count;
        }
    }
}

// Adds an uninitialised last channel to a loaded image.
static bool append_channel(Dataset *dataset, Array *image, int channel_axis, Error *err) {
    Array grown = {.dtype = image->dtype, .shape = image->shape};
    const int64_t color_count = grown.shape.size[channel_axis]++;
    if (!array_alloc(&grown, err))
        return false;
    const int64_t channel_bytes =
        shape_get_stride(&image->shape, channel_axis) * dtype_get_size(image->dtype);
    const int64_t block_bytes = color_count * channel_bytes;
    for (int64_t block = 0; block * block_bytes < array_get_byte_count(image); block++)
        memcpy((char *)grown.data + block * (block_bytes + channel_bytes),
               (const char *)image->data + block * block_bytes, block_bytes);
    array_move_elements(image, &grown);
    Axis *channels = &image->axes.items[channel_axis];
    channels->labels = dataset_adopt_json(dataset, json_copy(channels->labels));
    json_array_append_new(channels->labels, json_string("alpha"));
    return true;
}

bool alpha_restore(const SavedAlpha *saved, Dataset *dataset, Error *err) {
    const Array *plane = &saved->plane;
    Array *image = dataset_get_main(dataset);
    if (!plane->data || dataset->transform || image->shape.ndim < plane->shape.ndim)
        return true;
    const int plane_axis = axes_find(&plane->axes, ROLE_CHANNEL);
    const int channel_axis = plane_axis + image->shape.ndim - plane->shape.ndim;
    const int64_t added_count = image->shape.size[channel_axis] - saved->color_count;
    // Principal components, for example, are no longer colors.
    const bool has_colors = json_equal(json_array_get(image->axes.items[channel_axis].labels, 0),
                                       json_array_get(plane->axes.items[plane_axis].labels, 0));
    if (!has_colors || added_count < 0 || added_count > 1)
        return true;
    if (!array_make_writable(image, err))
        return false;
    if (added_count == 0 && !append_channel(dataset, image, channel_axis, err))
        return false;
    if (channel_axis < image->shape.ndim - 1) {
        fill_alpha(plane, image, channel_axis);
        return true;
    }
    // With the channels last, each row is one pixel.
    const int64_t element_size = dtype_get_size(image->dtype);
    const int64_t channel_count = saved->color_count + 1;
    for (int64_t pixel = 0; pixel < array_get_element_count(image) / channel_count; pixel++)
        dtype_convert((char *)image->data + ((pixel + 1) * channel_count - 1) * element_size,
                      image->dtype,
                      (const char *)plane->data +
                          pixel % array_get_element_count(plane) * dtype_get_size(plane->dtype),
                      plane->dtype, 1);
    return true;
}
