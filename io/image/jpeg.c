// Reads JPEG through libjpeg, which reports when the data end before the last pixel.
#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h> // needs stdio.h before it

#include <jerror.h> // needs jpeglib.h before it
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/image/image.h"
#include "io/image/metadata.h"

// Each scan visits every block, however few bytes it has, so their number is limited. Encoders
// write about ten.
enum { MAX_SCANS = 256, CMYK_CHANNELS = 4 };

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf error_jump;
    Raster raster;
    uint8_t *bytes, *row; // the file, and one decoded row; from memory_alloc
    Error *err;
} JpegReader;

static bool fail_unsupported_variant(Error *err) {
    return fail(err, "is a 12-bit, lossless or arithmetic-coded JPEG; convert it to PNG");
}

static void handle_error(j_common_ptr jpeg) {
    JpegReader *reader = (JpegReader *)jpeg;
    const int code = jpeg->err->msg_code;
    char cause[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, cause);
    if (code == JWRN_JPEG_EOF)
        error_set(reader->err, ERROR_FAILURE, "is truncated");
    else if (code == JWRN_HIT_MARKER)
        image_fail_truncated(&reader->raster, reader->err);
    else if (code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED)
        fail_unsupported_variant(reader->err);
    else if (code == JERR_OUT_OF_MEMORY)
        error_set(reader->err, ERROR_FAILURE, "not enough memory");
    else
        error_set(reader->err, ERROR_FAILURE, "is a damaged JPEG: %s", cause);
    longjmp(reader->error_jump, 1);
}

// Treats warnings as errors, since libjpeg then substitutes pixels. Those listed are exempt:
// cameras cause them with valid images.
static void handle_message(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
        code != JWRN_ADOBE_XFORM && code != JWRN_NOT_SEQUENTIAL && code != JWRN_BOGUS_ICC)
        handle_error(jpeg);
}

static void check_scan_count(j_common_ptr jpeg) {
    JpegReader *reader = (JpegReader *)jpeg;
    if (reader->jpeg.input_scan_number <= MAX_SCANS)
        return;
    error_set(reader->err, ERROR_FAILURE, "is a JPEG of more than %d scans; convert it to PNG",
              MAX_SCANS);
    longjmp(reader->error_jump, 1);
}

// Converts `row` in place. Adobe software, and all encoders since, store CMYK inverted.
static void cmyk_to_rgb(uint8_t *row, int64_t width) {
    for (int64_t x = 0; x < width; x++) {
        const int inverted_black = row[CMYK_CHANNELS * x + 3];
        for (int color = 0; color < 3; color++)
            row[3 * x + color] =
                (row[CMYK_CHANNELS * x + color] * inverted_black + UINT8_MAX / 2) / UINT8_MAX;
    }
}

// For a multi-scan file, libjpeg allocates a buffer for all coefficients.
static bool check_coefficient_memory(j_decompress_ptr jpeg, Error *err) {
    int64_t bytes = 0;
    for (int i = 0; jpeg_has_multiple_scans(jpeg) && i < jpeg->num_components; i++)
        bytes += (int64_t)sizeof(JBLOCK) * jpeg->comp_info[i].width_in_blocks *
                 jpeg->comp_info[i].height_in_blocks;
    return image_check_memory(bytes, err);
}

// The first saved marker whose data begin with `name` and a NUL; nullptr if there is none.
static jpeg_saved_marker_ptr find_marker(j_decompress_ptr jpeg, const char *name) {
    const size_t size = strlen(name) + 1;
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next)
        if (marker->data_length > size && memcmp(marker->data, name, size) == 0)
            return marker;
    return nullptr;
}

static bool read_metadata(j_decompress_ptr jpeg, Dataset *dataset, Error *err) {
    enum { EXIF_OFFSET = 6, PER_INCH = 1, PER_CENTIMETRE = 2 };
    jpeg_saved_marker_ptr exif = find_marker(jpeg, "Exif");
    if (exif)
        dataset->source.orientation =
            exif_get_orientation(exif->data + EXIF_OFFSET, exif->data_length - EXIF_OFFSET);
    if (jpeg->density_unit == PER_INCH || jpeg->density_unit == PER_CENTIMETRE) {
        const double ratio = jpeg->density_unit == PER_INCH ? 1 : 2.54;
        image_set_resolution(
            dataset, (Resolution){.y = jpeg->Y_density * ratio, .x = jpeg->X_density * ratio});
    }
    JOCTET *profile = nullptr;
    unsigned int size = 0;
    if (!jpeg_read_icc_profile(jpeg, &profile, &size))
        return true;
    const bool ok = image_set_profile(dataset, profile, size, err);
    free(profile);
    return ok;
}

// Whether the JPEG at `bytes` is a frame like the decoded one, and not its preview, depth map or
// HDR gain map.
static bool is_similar_frame(j_decompress_ptr jpeg, const uint8_t *bytes, int64_t size) {
    enum { SOF0 = 0xc0, SOF2 = 0xc2, FRAME_HEADER_BYTES = 10 };
    static const char *const gain_map_names[] = {"hdrgm", "HDRGainMap", "iso:ts:21496"};
    int64_t offset = 2;
    while (offset + FRAME_HEADER_BYTES <= size &&
           (bytes[offset + 1] < SOF0 || bytes[offset + 1] > SOF2))
        offset += 2 + (bytes[offset + 2] << 8 | bytes[offset + 3]);
    if (offset + FRAME_HEADER_BYTES > size)
        return false;
    for (int i = 0; i < COUNT_OF(gain_map_names); i++)
        if (memmem(bytes, offset, gain_map_names[i], strlen(gain_map_names[i])))
            return false;
    const uint8_t *header = bytes + offset;
    const int64_t height = header[5] << 8 | header[6], width = header[7] << 8 | header[8];
    return height == jpeg->image_height && width == jpeg->image_width &&
           header[9] == jpeg->num_components;
}

// Cameras append auxiliary images to a photograph, and those are ignored.
static bool check_trailer(JpegReader *reader, int64_t size, bool is_from_camera) {
    static const char signature[] = "\xff\xd8\xff";
    const int64_t trailer_size = (int64_t)reader->jpeg.src->bytes_in_buffer;
    const int64_t end = size - trailer_size;
    const int64_t search_size =
        is_from_camera ? trailer_size : min64(trailer_size, IMAGE_SEPARATOR_BYTES);
    const uint8_t *next = memmem(reader->bytes + end, search_size, signature, strlen(signature));
    if (!next)
        return true;
    if (is_from_camera && !is_similar_frame(&reader->jpeg, next, reader->bytes + size - next))
        return true;
    return image_fail_multiple_frames(end, reader->err);
}

static bool decode_image(JpegReader *reader, int64_t size, Dataset *dataset) {
    j_decompress_ptr jpeg = &reader->jpeg;
    Error *err = reader->err;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &reader->progress;
    jpeg_mem_src(jpeg, reader->bytes, size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_save_markers(jpeg, JPEG_APP0 + 2, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    // Arithmetic-coded data may end early by design, so truncation could not be detected.
    if (jpeg->arith_code || jpeg->data_precision != 8)
        return fail_unsupported_variant(err);
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return fail(err, "is a JPEG of %d channels; convert it to PNG", jpeg->num_components);
    reader->raster = (Raster){.width = jpeg->image_width,
                              .height = jpeg->image_height,
                              .channel_count = jpeg->num_components == 1 ? 1 : 3,
                              .bits = 8};
    const Raster *raster = &reader->raster;
    Array *image = image_create(dataset, raster, err);
    reader->row = image ? memory_alloc(raster->width, jpeg->num_components, err) : nullptr;
    if (!reader->row || !check_coefficient_memory(jpeg, err))
        return false;
    if (!read_metadata(jpeg, dataset, err))
        return false;
    const bool is_from_camera = find_marker(jpeg, "Exif") || find_marker(jpeg, "MPF");
    jpeg_start_decompress(jpeg);
    for (int64_t y = 0; y < raster->height; y++) {
        jpeg_read_scanlines(jpeg, &reader->row, 1);
        if (jpeg->out_color_space == JCS_CMYK)
            cmyk_to_rgb(reader->row, raster->width);
        image_set_row(image, raster, y, reader->row);
    }
    jpeg_finish_decompress(jpeg);
    return check_trailer(reader, size, is_from_camera);
}

static bool try_decode(JpegReader *reader, int64_t size, Dataset *dataset) {
    if (setjmp(reader->error_jump))
        return false;
    return decode_image(reader, size, dataset);
}

bool jpeg_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    (void)options;
    JpegReader reader = {.progress = {.progress_monitor = check_scan_count},
                         .bytes = input_load(input, err),
                         .err = err};
    reader.jpeg.err = jpeg_std_error(&reader.errors);
    reader.errors.error_exit = handle_error;
    reader.errors.emit_message = handle_message;
    const bool ok = reader.bytes && try_decode(&reader, input->size, dataset);
    jpeg_destroy_decompress(&reader.jpeg);
    memory_free(reader.row);
    memory_free(reader.bytes);
    return ok;
}
