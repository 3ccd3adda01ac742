#include "io/image/image.h"

#include <inttypes.h>

#include "core/base/memory.h"
#include "core/data/array/strided.h"
#include "core/data/axes/channels.h"
#include "io/image/pixels.h"

bool raster_alloc(Raster *raster, Error *err) {
    if (raster->width > INT32_MAX || raster->height > INT32_MAX)
        return fail(err, "a PNG cannot be %" PRId64 "x%" PRId64, raster->width, raster->height);
    raster->samples = memory_alloc(raster->height, raster_get_row_bytes(raster), err);
    return raster->samples != nullptr;
}

json_t *image_make_channel_names(int channel_count) {
    json_t *names = channel_count < 3 ? json_pack("[s]", "gray") //
                                      : json_pack("[sss]", "red", "green", "blue");
    if (channel_count % 2 == 0)
        json_array_append_new(names, json_string("alpha"));
    return names;
}

bool image_has_colors(const Dataset *dataset) {
    const Shape *shape = &dataset_get_main(dataset)->shape;
    const Axes *axes = dataset_get_source_axes(dataset);
    const int frame_axis_count = axes->items[1].role == ROLE_TIME;
    if (!axes_are_spatial_grid(axes) ||
        shape->ndim != 1 + frame_axis_count + axes_count_operation_dims(axes) ||
        shape->size[0] < 2 || shape->size[0] > RASTER_MAX_CHANNELS)
        return false;
    json_t *colors = image_make_channel_names((int)shape->size[0]);
    const bool has_color_names = json_equal(colors, axes_get_channel_names(axes));
    json_decref(colors);
    return has_color_names;
}

Array *image_create(Dataset *dataset, const Raster *raster, Error *err) {
    const Shape shape = raster->channel_count == 1
                            ? (Shape){2, {raster->height, raster->width}}
                            : (Shape){3, {raster->channel_count, raster->height, raster->width}};
    dataset->source = (Source){.bits = raster->bits};
    Array *image =
        dataset_add(dataset, "data", raster->bits == 8 ? DTYPE_U8 : DTYPE_U16, shape, err);
    if (!image)
        return nullptr;
    image->axes = make_spatial_axes(shape.ndim, 2);
    axes_set_channel_names(
        &image->axes, dataset_adopt_json(dataset, image_make_channel_names(raster->channel_count)));
    return array_alloc(image, err) ? image : nullptr;
}

void image_set_row(Array *image, const Raster *raster, int64_t y, const uint8_t *row) {
    char *first_plane = (char *)image->data + y * raster->width * (raster->bits / 8);
    get_pixel_kernels(PRECISION_SINGLE)->deinterleave(raster, row, first_plane);
}

bool image_fail_truncated(const Raster *raster, Error *err) {
    return fail(err, "is truncated: too short for the %" PRId64 "x%" PRId64 " pixels in its header",
                raster->width, raster->height);
}

bool image_fail_multiple_frames(int64_t offset, Error *err) {
    return fail(err,
                "holds several images: the first ends at byte %" PRId64 "; split it with 'ffmpeg "
                "-f image2pipe -i FILE frame%%04d.png', or save it as a TIFF stack",
                offset);
}

bool image_check_memory(int64_t bytes, Error *err) {
    if (bytes <= memory_get_available_bytes())
        return true;
    memory_record_allocation_failure();
    return fail(err, "not enough memory: decoding it needs %s more, and %s are left",
                format_size(bytes).text, format_size(memory_get_available_bytes()).text);
}

bool image_apply_orientation(Array *image, int orientation, Error *err) {
    const int y = image->shape.ndim - 2, x = y + 1;
    const int64_t height = image->shape.size[y], width = image->shape.size[x],
                  size = dtype_get_size(image->dtype);
    const bool is_transposed = orientation > 4,
               flips_x = orientation == 2 || orientation == 3 || orientation > 6,
               flips_y =
                   orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    Array oriented = array_get_layout(image);
    char *destination =
        array_load(image, err) ? array_alloc_on(&oriented, DEVICE_CPU, err) : nullptr;
    if (!destination)
        return false;
    const int64_t strides[] = {(flips_y ? -width : width) * size, flips_x ? -size : size};
    const int64_t row_count = is_transposed ? width : height,
                  column_count = is_transposed ? height : width;
    const char *origin =
        (char *)image->data + (flips_y * (height - 1) * width + flips_x * (width - 1)) * size;
    for (int64_t row = 0; row < array_get_element_count(image) / column_count; row++)
        copy_strided(destination + row * column_count * size, size,
                     origin + row / row_count * height * width * size +
                         row % row_count * strides[is_transposed],
                     strides[!is_transposed], column_count, size);
    array_move_elements(image, &oriented);
    image->shape.size[y] = row_count, image->shape.size[x] = column_count;
    const Axis old_axes[] = {image->axes.items[y], image->axes.items[x]};
    image->axes.items[y] = old_axes[is_transposed], image->axes.items[x] = old_axes[!is_transposed];
    image->axes.items[y].role = ROLE_Y, image->axes.items[x].role = ROLE_X;
    return true;
}
