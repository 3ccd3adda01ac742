// The OME-XML that describes a written OME-TIFF.
#include <string.h>

#include "io/tiff/description.h"

static char get_axis_letter(Role role) {
    return (char)(role == ROLE_TIME ? 'T' : role == ROLE_CHANNEL ? 'C' : 'X' + (ROLE_X - role));
}

// Returns nullptr if OME has no equivalent of `dtype`.
static const char *get_type_name(DType dtype) {
    if (dtype == DTYPE_F32 || dtype == DTYPE_F64)
        return dtype == DTYPE_F32 ? "float" : "double";
    return dtype_get_size(dtype) <= 4 ? dtype_names[dtype] : nullptr;
}

// Axes of size 1 are unsupported, because OME readers drop them.
bool ome_supports_layout(const PageLayout *layout) {
    const Array *array = layout->array;
    for (int axis_index = 0; axis_index < array->axes.ndim; axis_index++) {
        const Axis *axis = &array->axes.items[axis_index];
        const Dimension expected = axis->role == ROLE_TIME ? DIMENSION_TIME : DIMENSION_LENGTH;
        if ((axis->role != ROLE_TIME && axis->role != ROLE_CHANNEL &&
             role_get_family(axis->role) != FAMILY_SPACE) ||
            axes_find(&array->axes, axis->role) != axis_index ||
            array->shape.size[axis_index] == 1 ||
            (axis->unit[0] && unit_get_dimension(axis->unit) != expected))
            return false;
    }
    return axes_are_spatial_grid(&array->axes) && get_type_name(layout->page->dtype) &&
           axes_find(&array->axes, ROLE_CHANNEL) <= 0;
}

// A TIFF's description is ASCII.
static void print_escaped(const char *text, FILE *out) {
    for (const unsigned char *byte = (const unsigned char *)text; *byte;) {
        const int continuation_count = *byte >= 0xf0 ? 3 : *byte >= 0xe0 ? 2 : *byte >= 0xc0;
        unsigned code = *byte++ & (continuation_count ? 0x3f >> continuation_count : 0xff);
        for (int i = 0; i < continuation_count && *byte; i++)
            code = code << 6 | (*byte++ & 0x3f);
        if (code > '~' || strchr("<>&\"", (int)code))
            fprintf(out, "&#%u;", code);
        else
            fputc(code < ' ' ? ' ' : (int)code, out);
    }
}

// Returns the OME symbol for the length unit of `axis`.
static const char *get_unit_name(const Axis *axis) {
    const char *unit = unit_get_symbol(axis->unit);
    if (strcmp(unit, "um") == 0)
        return "&#181;m";
    return strcmp(unit, "angstrom") == 0 ? "&#197;" : unit;
}

static void print_step(const Axis *axis, FILE *out) {
    if (!axis->unit[0])
        return;
    const char letter = get_axis_letter(axis->role);
    if (axis->role == ROLE_TIME)
        fprintf(out, " TimeIncrement=\"%.15g\" TimeIncrementUnit=\"s\"",
                axis_get_spacing(axis) * unit_get_ratio(axis->unit, "s"));
    else
        fprintf(out, " PhysicalSize%c=\"%.15g\" PhysicalSize%cUnit=\"%s\"", letter,
                axis_get_spacing(axis), letter, get_unit_name(axis));
}

static bool has_start(const Axis *axis) {
    return axis->role != ROLE_CHANNEL && axis->unit[0] && axis->start != 0;
}

// The position of the first plane gives the start of each axis.
static void print_first_plane(const Axes *axes, FILE *out) {
    bool is_needed = false;
    for (int i = 0; i < axes->ndim; i++)
        is_needed |= has_start(&axes->items[i]);
    if (!is_needed)
        return;
    fputs("<Plane TheZ=\"0\" TheT=\"0\" TheC=\"0\"", out);
    for (const Axis *axis = axes->items; axis < axes->items + axes->ndim; axis++) {
        if (!has_start(axis))
            continue;
        const char letter = get_axis_letter(axis->role);
        if (axis->role == ROLE_TIME)
            fprintf(out, " DeltaT=\"%.17g\" DeltaTUnit=\"s\"",
                    axis->start * unit_get_ratio(axis->unit, "s"));
        else
            fprintf(out, " Position%c=\"%.17g\" Position%cUnit=\"%s\"", letter, axis->start, letter,
                    get_unit_name(axis));
    }
    fputs("/>", out);
}

static void print_channels(const PageLayout *layout, FILE *out) {
    const int sample_count = layout->page->sample_count;
    const int64_t count = page_layout_get_size(layout, ROLE_CHANNEL) / sample_count;
    const json_t *names = page_layout_get_axis(layout, ROLE_CHANNEL)->labels;
    for (int64_t i = 0; i < count; i++) {
        fprintf(out, "<Channel ID=\"Channel:0:%lld\" SamplesPerPixel=\"%d\"", (long long)i,
                sample_count);
        if ((int64_t)json_array_size(names) == count) {
            fputs(" Name=\"", out);
            print_escaped(json_string_value(json_array_get(names, i)), out);
            fputc('"', out);
        }
        fputs("/>", out);
    }
}

void ome_print(const PageLayout *layout, FILE *out) {
    static const Role roles[] = {ROLE_X, ROLE_Y, ROLE_Z, ROLE_TIME, ROLE_CHANNEL};
    const Axes *axes = &layout->array->axes;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>"
            "<OME xmlns=\"http://www.openmicroscopy.org/Schemas/OME/2016-06\" Creator=\"gsig\">"
            "<Image ID=\"Image:0\"><Pixels ID=\"Pixels:0\" DimensionOrder=\"XY%sC\" Type=\"%s\"",
            axes_find(axes, ROLE_TIME) > axes_find(axes, ROLE_Z) ? "TZ" : "ZT",
            get_type_name(layout->page->dtype));
    for (int i = 0; i < 5; i++) {
        fprintf(out, " Size%c=\"%lld\"", get_axis_letter(roles[i]),
                (long long)page_layout_get_size(layout, roles[i]));
        print_step(page_layout_get_axis(layout, roles[i]), out);
    }
    fputc('>', out);
    print_channels(layout, out);
    fputs("<TiffData/>", out);
    print_first_plane(axes, out);
    fputs("</Pixels></Image></OME>", out);
}
