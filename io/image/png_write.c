// Writes a dataset as a PNG: the image itself, its wavelet bands, or a figure.
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/axes/coordinates.h"
#include "core/data/axes/time_axis.h"
#include "io/file/output.h"
#include "io/image/image.h"
#include "io/plot/figure.h"

static bool has_image_shape(const Shape *shape) {
    return shape->ndim == 2 || (shape->ndim == 3 && shape->size[0] <= RASTER_MAX_CHANNELS);
}

static bool check_image(const Array *array, const WriteOptions *options, Error *err) {
    if (!has_image_shape(&array->shape) || dtype_is_complex(array->dtype))
        return fail(err,
                    "an image is real, and (height, width) or (1 to 4 channels, height, width), "
                    "not %s %s",
                    dtype_names[array->dtype], format_shape(&array->shape).text);
    return figure_validate_options(
        &options->figure, 0,
        "an image that is written pixel for pixel; --title or --cmap makes it a figure", err);
}

static bool draw_figure(Dataset *dataset, const WriteOptions *options, Raster *raster,
                        Texture *texture, Error *err) {
    if (options->bits || options->rescale)
        return fail_usage(err, "--%s is for audio and images, and this PNG is a figure",
                          options->bits ? "bits" : "rescale");
    return figure_draw(dataset, &options->figure, raster, texture, err);
}

// Whether the PNG holds the main array pixel for pixel. `dims` is --dims, or 0.
// An unnamed array is taken for rows of a signal if it has a rate.
static bool is_pixel_array(const Dataset *dataset, int dims) {
    const Array *array = dataset_get_main(dataset);
    const Shape *shape = &array->shape;
    if (dataset->transform || axes_get_family(&array->axes) != FAMILY_UNNAMED)
        return !dataset->transform && axes_are_spatial_grid(&array->axes);
    const bool may_have_colors =
        shape->ndim == 3 &&
        min64(shape->size[0], shape_get_last_size(shape)) <= RASTER_MAX_CHANNELS;
    return (dims ? dims > 1 : !dataset_get_sample_axis(dataset)->unit[0]) &&
           !dtype_is_complex(array->dtype) && (shape->ndim == 2 || may_have_colors);
}

bool png_write_dataset(Output *output, const WriteOptions *options, Dataset *dataset, Error *err) {
    Array *array = dataset_get_main(dataset);
    const FigureOptions *figure = &options->figure;
    const bool is_image = is_pixel_array(dataset, options->dims);
    const bool is_figure_requested = figure->has_limits || figure->colormap || figure->title ||
                                     figure->marks || figure_exists(dataset);
    // A frame or slice axis is not a colour axis.
    const Role first_role = array->axes.items[0].role;
    const bool is_unnamed =
        first_role == ROLE_NONE && strcmp(axes_get_name(&array->axes, 0).text, "z") != 0;
    const bool has_more_axes = array->shape.ndim > 2 && !is_unnamed && first_role != ROLE_CHANNEL &&
                               first_role != ROLE_KERNEL;
    const bool writes_pixels = is_image && !is_figure_requested && !has_more_axes;
    if (writes_pixels && array->has_missing_values)
        return fail(err, "a PNG cannot hold missing values; --cmap NAME draws them in a figure, "
                         "and -o FILE.tif keeps them");
    if (is_image && !writes_pixels && axes_get_family(&array->axes) == FAMILY_UNNAMED) {
        const Axes pixels = make_spatial_axes(array->shape.ndim, 2);
        for (int axis = 0; axis < pixels.ndim; axis++)
            array->axes.items[axis] = pixels.items[axis];
    }
    Raster raster = {};
    Texture texture = TEXTURE_SMOOTH;
    const bool is_rendered = writes_pixels
                                 ? check_image(array, options, err) &&
                                       image_quantize(dataset, options, output->name, &raster, err)
                                 : draw_figure(dataset, options, &raster, &texture, err);
    const bool ok =
        is_rendered && png_encode(output, &raster, texture, writes_pixels ? dataset : nullptr, err);
    memory_free(raster.samples);
    return ok;
}
