// tifffile's description: JSON with the array's shape, and a letter for each axis.
#include <string.h>

#include "core/base/memory.h"
#include "io/meta/axes_json.h"
#include "io/tiff/description.h"

// E is the emission wavelength and H the lifetime, whose planes are channels and not a depth.
static Role get_role(const char *letters, size_t index) {
    switch (letters[index]) {
    case 'C':
        return ROLE_CHANNEL;
    case 'E':
    case 'H':
        return strchr(letters, 'C') || strcspn(letters, "EH") != index ? ROLE_NONE : ROLE_CHANNEL;
    case 'T':
        return ROLE_TIME;
    case 'Z':
        return ROLE_Z;
    default:
        return ROLE_NONE;
    }
}

// The shape must end with the page's shape. Otherwise it is stale metadata from an editor, and is
// ignored.
static bool read_shape(json_t *description, const Page *page, PageAxes *axes, Error *err) {
    const json_t *shape = json_object_get(description, "shape");
    const char *letters = json_string_value(json_object_get(description, "axes"));
    const int64_t element_count = multiply_sizes(multiply_sizes(page->width, page->height),
                                                 page->is_indexed ? 1 : page->sample_count);
    const int page_ndim = page->sample_count > 1 && !page->is_indexed ? 3 : 2;
    size_t leading_ndim = json_array_size(shape);
    int64_t trailing_count = 1;
    for (int trailing_ndim = 0;
         leading_ndim > 0 && (trailing_count < element_count || trailing_ndim < page_ndim);
         trailing_ndim++)
        trailing_count = multiply_sizes(trailing_count,
                                        json_integer_value(json_array_get(shape, --leading_ndim)));
    if (trailing_count != element_count)
        return true;
    if (leading_ndim > (size_t)MAX_PAGE_AXES - (page->sample_count > 1))
        return fail(err, "has more than %d axes", MAX_DIMS);

    const bool has_letters = letters && strlen(letters) == json_array_size(shape);
    for (size_t axis = 0; axis < leading_ndim; axis++)
        page_axes_add(axes, json_integer_value(json_array_get(shape, axis)),
                      (Axis){.role = has_letters ? get_role(letters, axis) : ROLE_NONE});
    axes->gsig_axes = json_incref(json_object_get(description, "gsig_axes"));
    return true;
}

bool tifffile_read(const char *description, const Page *page, PageAxes *axes, Error *err) {
    json_t *json = json_loads(description, 0, nullptr);
    const bool ok = read_shape(json, page, axes, err);
    json_decref(json);
    return ok;
}

// The samples of a colour stack come after its frames and its depth.
void tifffile_print(const PageLayout *layout, FILE *out) {
    const Axes *axes = &layout->array->axes;
    const int sample_count = layout->page->sample_count;
    Shape shape = layout->array->shape;
    for (int axis = 0; sample_count > 1 && axis < shape.ndim - 3; axis++) {
        shape.size[axis] = shape.size[axis + 1];
        shape.size[axis + 1] = sample_count;
    }
    json_t *sizes = json_array();
    for (int axis = 0; axis < shape.ndim; axis++)
        json_array_append_new(sizes, json_integer(shape.size[axis]));

    const bool is_image = axes_are_spatial_grid(axes);
    const bool has_channel_pages = is_image && !axes_are_volume(axes) && shape.ndim == 3 &&
                                   sample_count == 1 && axes->items[0].role != ROLE_TIME;
    const bool needs_gsig_axes =
        is_image && (shape.ndim > 2 + (sample_count > 1) || axes->items[shape.ndim - 1].unit[0]);
    json_t *json =
        json_pack("{so ss* so*}", "shape", sizes, "axes", has_channel_pages ? "CYX" : nullptr,
                  "gsig_axes", needs_gsig_axes ? axes_to_json(axes) : nullptr);
    json_dumpf(json, out, JSON_ENSURE_ASCII);
    json_decref(json);
}
