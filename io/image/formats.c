#include "io/format.h"

#include <ctype.h>
#include <string.h>

#include "io/image/image.h"
#include "io/tiff/tiff.h"

// Matches only part of the signature, so that a file corrupted in transfer is reported as a damaged
// PNG.
static bool is_png(const Input *input) {
    return input_has_magic(input, 1, "PNG") && !isprint(input->head[0]);
}

static bool png_is_complete(const Input *input, Error *err) {
    static const char end[] = "\0\0\0\0IEND\xae\x42\x60\x82";
    return input_has_trailing_magic(input, sizeof end - 1, end, sizeof end - 1, err);
}

static bool is_jpeg(const Input *input) {
    return input_has_magic(input, 0, "\xff\xd8\xff");
}

// Text may begin with "BM" too, but has no small 32-bit number where the header's size is.
static bool is_bmp(const Input *input) {
    return input_has_magic(input, 0, "BM") && input->size >= 18 &&
           memcmp(input->head + 15, "\0\0\0", 3) == 0;
}

// Text may also begin with a column named "P5", but a number seldom follows it.
static bool is_pnm(const Input *input) {
    if (!input_has_magic(input, 0, "P5") && !input_has_magic(input, 0, "P6"))
        return false;
    int offset = 2;
    while (offset < INPUT_HEAD_BYTES - 1 && isspace(input->head[offset]))
        offset++;
    return offset > 2 && (isdigit(input->head[offset]) || input->head[offset] == '#');
}

// Either byte order, and then 42, or 43 for BigTIFF.
static bool is_tiff(const Input *input) {
    const unsigned char *head = input->head;
    return ((input_has_magic(input, 0, "II*") || input_has_magic(input, 0, "II+")) &&
            head[3] == 0) ||
           (input_has_magic(input, 0, "MM") && head[2] == 0 && (head[3] == '*' || head[3] == '+'));
}

const Format png_format = {
    .name = "png",
    .extensions = (const char *const[]){"png", nullptr},
    .probe = is_png,
    .is_complete = png_is_complete,
    .read = png_read_dataset,
    .use = USE_FIGURE,
    .table = TABLE_PIXELS,
    .write = png_write_dataset,
};

const Format tiff_format = {
    .name = "tiff",
    .extensions = (const char *const[]){"tif", "tiff", nullptr},
    .supports_mosaic = true,
    .can_list_arrays = true,
    .probe = is_tiff,
    .is_complete = tiff_is_complete,
    .read = tiff_read,
    .use = USE_ARRAY,
    .table = TABLE_PIXELS,
    .write = tiff_write,
};

const Format jpeg_format = {
    .name = "jpeg",
    .extensions = (const char *const[]){"jpg", "jpeg", nullptr},
    .probe = is_jpeg,
    .read = jpeg_read,
};

const Format bmp_format = {
    .name = "bmp",
    .extensions = (const char *const[]){"bmp", nullptr},
    .probe = is_bmp,
    .read = bmp_read,
};

const Format pnm_format = {
    .name = "pnm",
    .extensions = (const char *const[]){"pnm", "pgm", "ppm", nullptr},
    .probe = is_pnm,
    .read = pnm_read,
};
