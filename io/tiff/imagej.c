// ImageJ's description: one key=value per line. The pixel size is in the TIFF resolution tags.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/tiff/description.h"

typedef struct {
    char text[32];
} Setting;

// Returns empty text if `key` is absent.
static Setting get_setting(const char *description, const char *key) {
    Setting found = {""};
    const size_t length = strlen(key);
    for (const char *line = description; (line = strchr(line, '\n'));) {
        line++;
        if (strncmp(line, key, length) == 0 && line[length] == '=')
            snprintf(found.text, sizeof found.text, "%.*s", (int)strcspn(line + length + 1, "\r\n"),
                     line + length + 1);
    }
    return found;
}

static double get_number(const char *description, const char *key, double default_value) {
    const Setting found = get_setting(description, key);
    return found.text[0] ? strtod(found.text, nullptr) : default_value;
}

static void add_declared_axis(const char *description, const char *key, Axis axis, PageAxes *axes) {
    const Setting found = get_setting(description, key);
    const int64_t size = found.text[0] ? strtoll(found.text, nullptr, 10) : 1;
    if (size != 1)
        page_axes_add(axes, size, axis);
}

// The tag holds pixels per unit, to seven significant digits or, from ImageJ, truncated to six
// decimals. Returns the size with the fewest digits that reproduces it.
static double read_pixel_size(TIFF *tiff, uint32_t tag) {
    float resolution = 0;
    if (!TIFFGetField(tiff, tag, &resolution) || !(resolution > 0))
        return 1;
    const double size = 1 / (double)resolution, tolerance = 2e-7;
    for (int digits = 0; digits < 7; digits++) {
        const double scale = pow(10, digits - floor(log10(size)));
        const double rounded = unit_round(round(size * scale) / scale);
        if (fabs(rounded / size - 1) <= tolerance ||
            fabs(floor(unit_round(1e6 / rounded)) * 1e-6 * size - 1) <= tolerance)
            return rounded;
    }
    return size;
}

static Axis read_space_axis(const char *description, Role role, double step) {
    const char letter = role_names[role][0];
    const Setting axis_unit = get_setting(description, (char[]){letter, 'u', 'n', 'i', 't', 0});
    Axis axis = make_calibrated_axis(
        role, step, axis_unit.text[0] ? axis_unit.text : get_setting(description, "unit").text);
    const double origin =
        get_number(description, (char[]){letter, 'o', 'r', 'i', 'g', 'i', 'n', 0}, 0);
    if (fabs(origin) < 1e30 && origin != 0 && axis.unit[0])
        axis.start = unit_round(-origin * step);
    return axis;
}

void imagej_read(const char *description, TIFF *tiff, PageAxes *axes) {
    enum { NO_FUNCTION = 20 };
    const Setting time_unit = get_setting(description, "tunit");
    Axis time = make_calibrated_axis(ROLE_TIME, get_number(description, "finterval", 0),
                                     time_unit.text[0] ? time_unit.text : "s");
    const double time_start = get_number(description, "gsig_tstart", 0);
    if (time.unit[0] && isfinite(time_start))
        time.start = time_start;
    const Axis z =
        read_space_axis(description, ROLE_Z, fabs(get_number(description, "spacing", 1)));
    // Function 0 is a straight line.
    const double function = get_number(description, "cf", -1),
                 gain = get_number(description, "c1", 0), offset = get_number(description, "c0", 0);
    if (function > 0 && function != NO_FUNCTION)
        axes->curve.function = (int)fmin(function, INT16_MAX);
    for (int i = 0; i < MAX_CURVE_COEFFICIENTS; i++)
        axes->curve.coefficients[i] = get_number(description, (char[]){'c', (char)('0' + i), 0}, 0);
    if (function == 0 && isnormal(gain) && isfinite(offset))
        axes->gain = gain, axes->offset = offset;
    add_declared_axis(description, "frames", time, axes);
    add_declared_axis(description, "slices", z, axes);
    add_declared_axis(description, "channels", (Axis){.role = ROLE_CHANNEL}, axes);
    if (axes->shape.ndim == 0)
        add_declared_axis(description, "images", z, axes);
    axes->y = read_space_axis(description, ROLE_Y, read_pixel_size(tiff, TIFFTAG_YRESOLUTION));
    axes->x = read_space_axis(description, ROLE_X, read_pixel_size(tiff, TIFFTAG_XRESOLUTION));
}

// Each page's tags follow its pixels. If all the pixels would fit before the second page's tags,
// tifffile assumes that they are contiguous.
static bool is_misread_as_contiguous(const PageLayout *layout) {
    enum { TAG_BYTES = 2048 };
    const int64_t pixel_count = layout->page->width * layout->page->height;
    const int64_t page_count = array_get_element_count(layout->array) / pixel_count;
    return page_count > 1 &&
           (page_count - 2) * pixel_count * dtype_get_size(layout->page->dtype) <= TAG_BYTES;
}

// ImageJ's pages vary fastest by channel, and an array's slowest. If there is a unit, the z step
// defaults to 1. The resolution tags hold a ratio of 32-bit integers.
bool imagej_supports_layout(const PageLayout *layout) {
    const DType dtype = layout->page->dtype;
    const Axes *axes = &layout->array->axes;
    for (Role role = ROLE_Y; role <= ROLE_X; role++)
        if (fabs(log10(axis_get_spacing(page_layout_get_axis(layout, role)))) > 6)
            return false;
    const char *unit = page_layout_get_axis(layout, ROLE_X)->unit;
    return !is_misread_as_contiguous(layout) && ome_supports_layout(layout) &&
           layout->page->sample_count == 1 &&
           (dtype == DTYPE_U8 || dtype == DTYPE_U16 || dtype == DTYPE_F32) &&
           (axes_find(axes, ROLE_CHANNEL) < 0 || (axes->ndim == 3 && !axes->items[0].labels)) &&
           axes_find(axes, ROLE_TIME) <= 0 &&
           strcmp(page_layout_get_axis(layout, ROLE_Y)->unit, unit) == 0 &&
           (axes_find(axes, ROLE_Z) < 0 ||
            strcmp(page_layout_get_axis(layout, ROLE_Z)->unit, unit) == 0);
}

// `images` is omitted, so that ImageJ reads each page's tags and does not assume contiguous pixels.
void imagej_print(const PageLayout *layout, FILE *out) {
    static const struct {
        Role role;
        const char *key;
    } counts[] = {{ROLE_CHANNEL, "channels"}, {ROLE_Z, "slices"}, {ROLE_TIME, "frames"}};
    fputs("ImageJ=1.11a\n", out);
    for (int i = 0; i < 3; i++)
        if (page_layout_get_size(layout, counts[i].role) > 1)
            fprintf(out, "%s=%lld\n", counts[i].key,
                    (long long)page_layout_get_size(layout, counts[i].role));
    if (layout->array->shape.ndim > 2)
        fputs("hyperstack=true\n", out);

    const Axis *time = page_layout_get_axis(layout, ROLE_TIME),
               *z = page_layout_get_axis(layout, ROLE_Z);
    const char *unit = page_layout_get_axis(layout, ROLE_X)->unit;
    if (time->unit[0])
        fprintf(out, "finterval=%.15g\n", axis_get_spacing(time) * unit_get_ratio(time->unit, "s"));
    // ImageJ has no origin of time, and ignores a key that it does not know.
    if (time->unit[0] && time->start != 0)
        fprintf(out, "gsig_tstart=%.17g\n", time->start * unit_get_ratio(time->unit, "s"));
    if (unit[0])
        fprintf(out, "unit=%s\n", unit);
    if (z->unit[0])
        fprintf(out, "spacing=%.15g\n", axis_get_spacing(z));
    for (Role role = ROLE_Z; role <= ROLE_X; role++) {
        const Axis *axis = page_layout_get_axis(layout, role);
        if (axis->unit[0] && axis->start != 0)
            fprintf(out, "%sorigin=%.12g\n", role_names[role],
                    -axis->start / axis_get_spacing(axis));
    }
}
