// The OME-XML of an OME-TIFF: its images, their axes, and the page that holds each plane.
#include <expat.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/tiff/axes.h"
#include "io/tiff/series.h"

enum { PLANE_AXIS_COUNT = 3, MAX_TEXT_BYTES = 128, UNMAPPED = -1 };

// A TiffData element: consecutive planes in consecutive directories.
typedef struct {
    int64_t first_directory;
    int64_t first_plane[PLANE_AXIS_COUNT];
    int64_t plane_count; // -1 for all that are left
} PlaneRun;

// A Pixels element. Its axes are in the order of the pages, slowest first.
typedef struct {
    char letters[PLANE_AXIS_COUNT];
    int64_t sizes[PLANE_AXIS_COUNT];
    Axis axes[PLANE_AXIS_COUNT], y, x;
    json_t *channel_names; // owned
    PlaneRun *runs;        // those in this file; owned
    int64_t run_count;
    bool has_external_planes;
    char external_file[MAX_TEXT_BYTES];
} OmePixels;

typedef struct {
    TiffContents *contents;
    const char *file_name;
    Error *err;
    bool has_failed;
    bool is_from_gsig, is_binary_only;
    char file_uuid[MAX_TEXT_BYTES];
    char image_name[MAX_NAME];
    int64_t image_count;
    int64_t next_directory; // for an image that has no TiffData
    bool is_in_pixels, is_in_uuid;
    OmePixels pixels;
    char uuid[MAX_TEXT_BYTES], uuid_file[MAX_TEXT_BYTES]; // of the current UUID element
} OmeParser;

static const char *get_attribute(const char **attributes, const char *name, const char *fallback) {
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    return fallback;
}

// Returns the attribute named `prefix` + `letter` + `suffix`, such as PhysicalSizeXUnit. A `letter`
// of 0 is omitted.
static const char *get_axis_attribute(const char **attributes, const char *prefix, char letter,
                                      const char *suffix, const char *fallback) {
    char name[32];
    snprintf(name, sizeof name, "%s%.1s%s", prefix, (char[]){letter, 0}, suffix);
    return get_attribute(attributes, name, fallback);
}

static int64_t parse_integer(const char *text) {
    return strtoll(text, nullptr, 10);
}

static Axis read_axis(const char **attributes, char letter) {
    if (letter == 'C')
        return (Axis){.role = ROLE_CHANNEL};
    if (letter == 'T')
        return make_calibrated_axis(
            ROLE_TIME, strtod(get_attribute(attributes, "TimeIncrement", "0"), nullptr),
            get_attribute(attributes, "TimeIncrementUnit", "s"));
    const char *size = get_axis_attribute(attributes, "PhysicalSize", letter, "", "0");
    return make_calibrated_axis(
        ROLE_X - (letter - 'X'), strtod(size, nullptr),
        get_axis_attribute(attributes, "PhysicalSize", letter, "Unit", "um"));
}

static bool begin_pixels(OmeParser *parser, const char **attributes) {
    // DimensionOrder names the fastest axis first.
    const char *order = get_attribute(attributes, "DimensionOrder", "");
    if (strlen(order) != 5 || strncmp(order, "XY", 2) != 0 || !strchr(order, 'C') ||
        !strchr(order, 'Z') || !strchr(order, 'T'))
        return fail(parser->err,
                    "is an OME-TIFF whose description does not give the order of its axes");
    OmePixels *pixels = &parser->pixels;
    *pixels = (OmePixels){.y = read_axis(attributes, 'Y'),
                          .x = read_axis(attributes, 'X'),
                          .channel_names = json_array()};
    for (int i = 0; i < PLANE_AXIS_COUNT; i++) {
        const char letter = order[4 - i];
        pixels->letters[i] = letter;
        pixels->sizes[i] = parse_integer(get_axis_attribute(attributes, "Size", letter, "", "1"));
        pixels->axes[i] = read_axis(attributes, letter);
    }
    parser->is_in_pixels = true;
    parser->image_count++;
    return true;
}

static bool add_run(OmeParser *parser, const char **attributes) {
    OmePixels *pixels = &parser->pixels;
    const char *directory = get_attribute(attributes, "IFD", nullptr);
    PlaneRun run = {.first_directory = directory ? parse_integer(directory) : 0,
                    .plane_count = parse_integer(
                        get_attribute(attributes, "PlaneCount", directory ? "1" : "-1"))};
    for (int i = 0; i < PLANE_AXIS_COUNT; i++)
        run.first_plane[i] =
            parse_integer(get_axis_attribute(attributes, "First", pixels->letters[i], "", "0"));
    PlaneRun *runs = reallocarray(pixels->runs, pixels->run_count + 1, sizeof *runs);
    if (!runs)
        return fail(parser->err, "not enough memory");
    pixels->runs = runs;
    runs[pixels->run_count++] = run;
    return true;
}

// A UUID element names the file that holds the planes of the enclosing TiffData.
static void end_uuid(OmeParser *parser) {
    OmePixels *pixels = &parser->pixels;
    parser->is_in_uuid = false;
    const bool has_uuids = parser->file_uuid[0] && parser->uuid[0];
    const bool is_external =
        has_uuids ? !strstr(parser->uuid, parser->file_uuid)
                  : parser->uuid_file[0] && strcmp(parser->uuid_file, parser->file_name) != 0;
    if (!is_external || pixels->run_count == 0)
        return;
    pixels->run_count--;
    if (!pixels->has_external_planes)
        memcpy(pixels->external_file, parser->uuid_file, sizeof pixels->external_file);
    pixels->has_external_planes = true;
}

static void read_start(Axis *axis, const char **attributes, char letter) {
    const bool is_time = letter == 'T';
    const char *prefix = is_time ? "Delta" : "Position";
    const double value = strtod(get_axis_attribute(attributes, prefix, letter, "", "0"), nullptr);
    const char *unit = get_axis_attribute(attributes, prefix, letter, "Unit", "");
    if (axis->unit[0] && isfinite(value))
        axis->start = value * unit_get_ratio(unit, axis->unit);
}

// Only in gsig's own files is a plane's position that of its first pixel. A microscope records the
// position of its stage, whose relation to the pixels is not defined.
static void read_plane_position(OmePixels *pixels, const char **attributes) {
    read_start(&pixels->y, attributes, 'Y');
    read_start(&pixels->x, attributes, 'X');
    for (int i = 0; i < PLANE_AXIS_COUNT; i++)
        read_start(&pixels->axes[i], attributes, pixels->letters[i]);
}

static bool is_page(const TiffContents *contents, int64_t index) {
    return index >= 0 && index < contents->directory_count &&
           !contents->directories[index].is_auxiliary;
}

// Without TiffData, the planes lie in the pages that follow those of the previous image.
static void map_consecutive_planes(OmeParser *parser, Series *series) {
    const TiffContents *contents = parser->contents;
    for (int64_t plane = 0;
         plane < series->page_count && parser->next_directory < contents->directory_count;
         parser->next_directory++)
        if (is_page(contents, parser->next_directory))
            series->directory_indices[plane++] = parser->next_directory;
}

static void map_run(const OmeParser *parser, const PlaneRun *run, Series *series) {
    const OmePixels *pixels = &parser->pixels;
    int64_t plane = 0;
    for (int i = 0; i < PLANE_AXIS_COUNT; i++) {
        if (run->first_plane[i] < 0 || run->first_plane[i] >= pixels->sizes[i])
            return;
        plane = plane * pixels->sizes[i] + run->first_plane[i];
    }
    int64_t end = series->page_count;
    if (run->plane_count >= 0)
        end = plane + min64(run->plane_count, end - plane);
    for (int64_t index = max64(run->first_directory, 0);
         plane < end && index < parser->contents->directory_count; index++)
        if (is_page(parser->contents, index))
            series->directory_indices[plane++] = index;
}

static bool map_planes(OmeParser *parser, Series *series) {
    const OmePixels *pixels = &parser->pixels;
    const int64_t plane_count = shape_get_element_count(&series->axes.shape);
    bool is_complete = plane_count >= 1 && plane_count <= parser->contents->directory_count;
    if (is_complete) {
        series->directory_indices = memory_alloc(plane_count, sizeof(int64_t), parser->err);
        if (!series->directory_indices)
            return false;
        series->page_count = plane_count;
        for (int64_t plane = 0; plane < plane_count; plane++)
            series->directory_indices[plane] = UNMAPPED;
        if (pixels->run_count == 0)
            map_consecutive_planes(parser, series);
        for (int64_t i = 0; i < pixels->run_count; i++)
            map_run(parser, &pixels->runs[i], series);
    }
    for (int64_t plane = 0; plane < series->page_count; plane++)
        is_complete &= series->directory_indices[plane] != UNMAPPED;
    if (is_complete)
        return true;
    series->page_count = 0;
    if (pixels->has_external_planes)
        snprintf(series->error_message, sizeof series->error_message,
                 "is one part of an OME-TIFF with planes in other files, such as '%.100s'; merge "
                 "them with bfconvert, or read this file's pages alone with --array pages",
                 pixels->external_file);
    else
        snprintf(series->error_message, sizeof series->error_message,
                 "lacks some of the %.100s planes that its description declares; --array pages "
                 "reads those that it has",
                 format_shape(&series->axes.shape).text);
    return true;
}

static bool add_image(OmeParser *parser) {
    OmePixels *pixels = &parser->pixels;
    if (pixels->has_external_planes && pixels->run_count == 0)
        return true;
    Series *series = tiff_contents_add_series(parser->contents, parser->err);
    if (!series)
        return false;
    if (parser->image_name[0])
        memcpy(series->name, parser->image_name, sizeof series->name);
    const int64_t index =
        pixels->run_count ? pixels->runs->first_directory : parser->next_directory;
    const int sample_count = is_page(parser->contents, index)
                                 ? parser->contents->directories[index].page.sample_count
                                 : 1;
    for (int i = 0; i < PLANE_AXIS_COUNT; i++) {
        // SizeC counts the samples of a pixel too.
        if (pixels->letters[i] == 'C')
            pixels->sizes[i] /= sample_count;
        if (pixels->sizes[i] != 1)
            page_axes_add(&series->axes, pixels->sizes[i], pixels->axes[i]);
    }
    series->axes.y = pixels->y;
    series->axes.x = pixels->x;
    series->axes.channel_names = json_incref(pixels->channel_names);
    return map_planes(parser, series);
}

static void end_pixels(OmeParser *parser) {
    if (!parser->has_failed)
        parser->has_failed = !add_image(parser);
    json_decref(parser->pixels.channel_names);
    free(parser->pixels.runs);
    parser->pixels = (OmePixels){};
    parser->is_in_pixels = false;
}

static bool has_local_name(const char *name, const char *expected) {
    const char *prefix_end = strchr(name, ':');
    return strcmp(prefix_end ? prefix_end + 1 : name, expected) == 0;
}

static void begin_pixels_child(OmeParser *parser, const char *name, const char **attributes) {
    const char *label = get_attribute(attributes, "Name", nullptr);
    if (has_local_name(name, "Channel") && label)
        json_array_append_new(parser->pixels.channel_names, json_string(label));
    if (has_local_name(name, "TiffData"))
        parser->has_failed = !add_run(parser, attributes);
    if (has_local_name(name, "Plane") && parser->is_from_gsig)
        read_plane_position(&parser->pixels, attributes);
    if (has_local_name(name, "UUID")) {
        parser->is_in_uuid = true;
        parser->uuid[0] = '\0';
        snprintf(parser->uuid_file, sizeof parser->uuid_file, "%s",
                 get_attribute(attributes, "FileName", ""));
    }
}

static void begin_element(void *state, const char *name, const char **attributes) {
    OmeParser *parser = state;
    if (parser->has_failed)
        return;
    if (parser->is_in_pixels) {
        begin_pixels_child(parser, name, attributes);
    } else if (has_local_name(name, "OME")) {
        parser->is_from_gsig = strcmp(get_attribute(attributes, "Creator", ""), "gsig") == 0;
        snprintf(parser->file_uuid, sizeof parser->file_uuid, "%s",
                 get_attribute(attributes, "UUID", ""));
    } else if (has_local_name(name, "BinaryOnly")) {
        parser->is_binary_only = true;
    } else if (has_local_name(name, "Image")) {
        // A name that is too long or a duplicate is replaced by the series index.
        const char *image_name = get_attribute(attributes, "Name", "");
        const bool is_usable = strlen(image_name) < sizeof parser->image_name &&
                               !tiff_contents_find(parser->contents, image_name);
        snprintf(parser->image_name, sizeof parser->image_name, "%s", is_usable ? image_name : "");
    } else if (has_local_name(name, "Pixels")) {
        parser->has_failed = !begin_pixels(parser, attributes);
    }
}

static void end_element(void *state, const char *name) {
    OmeParser *parser = state;
    if (parser->is_in_uuid && has_local_name(name, "UUID"))
        end_uuid(parser);
    if (parser->is_in_pixels && has_local_name(name, "Pixels"))
        end_pixels(parser);
}

static void append_text(void *state, const char *text, int length) {
    OmeParser *parser = state;
    if (!parser->is_in_uuid)
        return;
    const size_t used = strlen(parser->uuid);
    snprintf(parser->uuid + used, sizeof parser->uuid - used, "%.*s", length, text);
}

// A single image must account for every page, or pages would be dropped silently.
static bool check_unused_pages(TiffContents *contents, Error *err) {
    Series *series = contents->series;
    int64_t page_count = 0;
    for (int64_t index = 0; index < contents->directory_count; index++)
        page_count += is_page(contents, index);
    if (series->page_count == 0 || series->page_count >= page_count)
        return true;
    if (series->page_count > 1)
        return fail(err,
                    "has %" PRId64 " pages, but its description arranges them as %s; --array "
                    "pages reads them all",
                    page_count, format_shape(&series->axes.shape).text);
    // Each individually appended page describes only itself.
    memory_free(series->directory_indices);
    series->directory_indices = memory_alloc(page_count, sizeof(int64_t), err);
    if (!series->directory_indices)
        return false;
    series->page_count = 0;
    for (int64_t index = 0; index < contents->directory_count; index++)
        if (is_page(contents, index))
            series->directory_indices[series->page_count++] = index;
    page_axes_add(&series->axes, page_count, (Axis){});
    return true;
}

bool ome_read(const char *description, const char *file_name, TiffContents *contents, Error *err) {
    OmeParser parser = {.contents = contents, .file_name = file_name, .err = err};
    XML_Parser xml = XML_ParserCreate(nullptr);
    if (!xml)
        return fail(err, "not enough memory");
    XML_SetUserData(xml, &parser);
    XML_SetElementHandler(xml, begin_element, end_element);
    XML_SetCharacterDataHandler(xml, append_text);
    // Damage that loses no Pixels or TiffData element is harmless.
    XML_Parse(xml, description, (int)strnlen(description, INT32_MAX), true);
    XML_ParserFree(xml);
    if (parser.is_in_pixels)
        end_pixels(&parser);
    if (parser.has_failed)
        return false;
    if (parser.image_count == 0 && !parser.is_binary_only)
        return fail(err, "is an OME-TIFF whose description does not give the order of its axes");
    return contents->series_count != 1 || check_unused_pages(contents, err);
}
