#include "io/tiff/axes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/data/axes/channels.h"
#include "io/meta/axes_json.h"

typedef enum { DESCRIPTION_OTHER, DESCRIPTION_IMAGEJ, DESCRIPTION_OME } DescriptionFormat;

static DescriptionFormat detect_description_format(TIFF *tiff, const char **description) {
    *description = "";
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, description);
    if (strncmp(*description, "ImageJ=", strlen("ImageJ=")) == 0)
        return DESCRIPTION_IMAGEJ;
    return **description != '{' && (strstr(*description, "<OME") || strstr(*description, ":OME "))
               ? DESCRIPTION_OME
               : DESCRIPTION_OTHER;
}

static bool has_identity_palette(TIFF *tiff) {
    uint16_t *map[3] = {}, bits = 0;
    bool is_identity = TIFFGetField(tiff, TIFFTAG_BITSPERSAMPLE, &bits) && bits == 8 &&
                       TIFFGetField(tiff, TIFFTAG_COLORMAP, &map[0], &map[1], &map[2]);
    for (int i = 0; is_identity && i < 3 * 256; i++)
        is_identity = map[i / 256][i % 256] >> 8 == i % 256;
    return is_identity;
}

bool tiff_has_shape_description(TIFF *tiff) {
    static const char prefix[] = "{\"shape\"";
    const char *description = "";
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &description);
    return strncmp(description, prefix, strlen(prefix)) == 0;
}

const char *tiff_get_ome_description(TIFF *tiff) {
    const char *description = nullptr;
    return detect_description_format(tiff, &description) == DESCRIPTION_OME ? description : nullptr;
}

bool tiff_has_scientific_description(TIFF *tiff) {
    const char *description = nullptr;
    return detect_description_format(tiff, &description) != DESCRIPTION_OTHER ||
           (tiff_has_shape_description(tiff) && has_identity_palette(tiff));
}

static bool read_description(TIFF *tiff, const Page *page, PageAxes *axes, Error *err) {
    const char *description = nullptr;
    const DescriptionFormat format = detect_description_format(tiff, &description);
    if (format == DESCRIPTION_IMAGEJ)
        imagej_read(description, tiff, axes);
    return format != DESCRIPTION_OTHER || tifffile_read(description, page, axes, err);
}

bool page_axes_read(PageAxes *axes, TIFF *tiff, const Page *page, int64_t page_count, Error *err) {
    *axes = (PageAxes){.y.role = ROLE_Y, .x.role = ROLE_X};
    if (!read_description(tiff, page, axes, err))
        return false;
    const int64_t declared_count = shape_get_element_count(&axes->shape);
    // Each individually appended page describes only itself.
    if (declared_count == 1 && page_count > 1) {
        page_axes_free(axes);
        *axes = (PageAxes){.shape = {1, {page_count}},
                           .y = axes->y,
                           .x = axes->x,
                           .gain = axes->gain,
                           .offset = axes->offset,
                           .curve = axes->curve};
    } else if (declared_count != page_count && (declared_count < 1 || page_count > 1)) {
        return fail(err, "has %" PRId64 " pages, but its description arranges them as %s",
                    page_count, format_shape(&axes->shape).text);
    }
    return true;
}

void page_axes_free(PageAxes *axes) {
    json_decref(axes->channel_names);
    json_decref(axes->gsig_axes);
    axes->channel_names = axes->gsig_axes = nullptr;
}

int page_axes_find_channel(const PageAxes *axes) {
    int axis_index = axes->shape.ndim - 1;
    while (axis_index >= 0 && axes->items[axis_index].role != ROLE_CHANNEL)
        axis_index--;
    return axis_index;
}

static void append_axis(Array *array, int64_t size, Axis axis) {
    array->shape.size[array->shape.ndim++] = size;
    axes_insert(&array->axes, array->axes.ndim, axis);
}

// If the last page axis has no role, it becomes z.
static void append_page_axes(const PageAxes *pages, Dataset *dataset, Array *array) {
    const int channel = page_axes_find_channel(pages);
    if (channel >= 0) {
        const int64_t count = pages->shape.size[channel];
        json_t *names = (int64_t)json_array_size(pages->channel_names) == count
                            ? pages->channel_names
                            : nullptr;
        append_axis(array, count,
                    (Axis){.role = ROLE_CHANNEL,
                           .labels = dataset_adopt_json(dataset, json_incref(names))});
    }
    for (int axis = 0; axis < pages->shape.ndim; axis++)
        if (axis != channel)
            append_axis(array, pages->shape.size[axis], pages->items[axis]);
    Axis *last = &array->axes.items[array->axes.ndim - 1];
    if (last->role == ROLE_NONE)
        last->role = ROLE_Z;
}

Array *page_axes_add_array(const PageAxes *pages, const Page *page, Dataset *dataset, Error *err) {
    Array *array = dataset_add(dataset, "data", page->dtype, (Shape){}, err);
    if (!array)
        return nullptr;
    Axes *axes = &array->axes;
    if (page->sample_count > 1)
        append_axis(array, page->sample_count, (Axis){.role = ROLE_CHANNEL});
    if (pages->shape.ndim)
        append_page_axes(pages, dataset, array);
    append_axis(array, page->height, pages->y);
    append_axis(array, page->width, pages->x);
    axes_unify_spatial_units(axes);

    Axes gsig_axes;
    if (axes_from_json(pages->gsig_axes, nullptr, dataset, &gsig_axes) &&
        gsig_axes.ndim == axes->ndim && axes_are_spatial_grid(&gsig_axes))
        *axes = gsig_axes;
    if (page->sample_count > 1 || !axes_have_channels(axes))
        axes_set_channel_names(axes, dataset_adopt_json(dataset, tiff_get_sample_names(page)));
    return array;
}

// Returns whether `axes` have units or a time axis that an ImageJ or OME description can record.
static bool has_calibration(const Axes *axes) {
    // Neither format supports angular units or a negative step.
    for (const Axis *axis = axes->items; axis < axes->items + axes->ndim; axis++)
        if (axis->dimension && role_get_family(axis->role) == FAMILY_SPACE &&
            (axis->step < 0 || unit_get_dimension(axis->unit) != DIMENSION_LENGTH))
            return false;
    for (int i = 0; i < axes->ndim; i++)
        if (axes->items[i].unit[0] || axes->items[i].role == ROLE_TIME)
            return axes_are_spatial_grid(axes);
    return false;
}

char *page_layout_format_description(const PageLayout *layout, const char *name) {
    char *text = nullptr;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return nullptr;
    const bool is_calibrated = has_calibration(&layout->array->axes);
    const bool is_ome_requested = strcasestr(basename(name), ".ome.tif");
    if (is_calibrated && !is_ome_requested && imagej_supports_layout(layout))
        imagej_print(layout, out);
    else if ((is_calibrated || is_ome_requested) && ome_supports_layout(layout))
        ome_print(layout, out);
    else
        tifffile_print(layout, out);
    if (fclose(out) == 0)
        return text;
    free(text);
    return nullptr;
}

bool page_layout_set_resolution(const PageLayout *layout, TIFF *tiff) {
    const Axis *y = page_layout_get_axis(layout, ROLE_Y), *x = page_layout_get_axis(layout, ROLE_X);
    return !has_calibration(&layout->array->axes) || !x->unit[0] ||
           !imagej_supports_layout(layout) ||
           (TIFFSetField(tiff, TIFFTAG_XRESOLUTION, axis_get_rate(x)) &&
            TIFFSetField(tiff, TIFFTAG_YRESOLUTION, axis_get_rate(y)) &&
            TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE));
}
