#include "io/image/metadata.h"

#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/source/transposed.h"
#include "io/file/bytes.h"
#include "io/image/image.h"

enum { PROFILE_HEADER_BYTES = 128, PROFILE_COLOR_SPACE_OFFSET = 16 };

static const char hex_digits[] = "0123456789abcdef";

void image_set_metadata(Dataset *dataset, const char *key, json_t *value) {
    Source *source = &dataset->source;
    if (!source->header)
        source->header = dataset_adopt_json(dataset, json_pack("{s{}}", "image"));
    json_object_set_new(json_object_get(source->header, "image"), key, value);
}

json_t *image_get_metadata(const Dataset *dataset, const char *key) {
    const Axes *axes = &dataset_get_main(dataset)->axes;
    if (dataset->transform || axes_get_from_end(axes, 0)->role != ROLE_X ||
        axes_get_from_end(axes, 1)->role != ROLE_Y)
        return nullptr;
    return json_object_get(json_object_get(dataset->source.header, "image"), key);
}

bool image_set_blob(Dataset *dataset, const char *key, const uint8_t *bytes, int64_t size,
                    Error *err) {
    char *text = memory_alloc(size + 1, 2, err);
    if (!text)
        return false;
    for (int64_t i = 0; i < size; i++) {
        text[2 * i] = hex_digits[bytes[i] >> 4];
        text[2 * i + 1] = hex_digits[bytes[i] & 0xf];
    }
    image_set_metadata(dataset, key, json_stringn_nocheck(text, 2 * size));
    memory_free(text);
    return true;
}

static int parse_hex_digit(char digit) {
    return (digit >= 'a' ? digit - 'a' + 10 : digit - '0') & 0xf;
}

bool image_get_blob(const Dataset *dataset, const char *key, MetadataBlob *blob, Error *err) {
    const json_t *value = image_get_metadata(dataset, key);
    const char *text = json_string_value(value);
    *blob = (MetadataBlob){.size = (int64_t)json_string_length(value) / 2};
    if (blob->size == 0)
        return true;
    blob->bytes = memory_alloc(blob->size, 1, err);
    if (!blob->bytes)
        return false;
    for (int64_t i = 0; i < blob->size; i++)
        blob->bytes[i] =
            (uint8_t)(parse_hex_digit(text[2 * i]) << 4 | parse_hex_digit(text[2 * i + 1]));
    return true;
}

bool image_set_profile(Dataset *dataset, const uint8_t *bytes, int64_t size, Error *err) {
    if (size < PROFILE_HEADER_BYTES || size > MAX_PROFILE_BYTES)
        return true;
    return image_set_blob(dataset, "icc_profile", bytes, size, err);
}

bool image_get_profile(const Dataset *dataset, MetadataBlob *profile, Error *err) {
    if (!image_get_blob(dataset, "icc_profile", profile, err))
        return false;
    const bool is_rgb = image_has_colors(dataset) && dataset_get_main(dataset)->shape.size[0] >= 3;
    if (profile->size >= PROFILE_HEADER_BYTES &&
        memcmp(profile->bytes + PROFILE_COLOR_SPACE_OFFSET, is_rgb ? "RGB " : "GRAY", 4) == 0)
        return true;
    memory_free(profile->bytes);
    *profile = (MetadataBlob){};
    return true;
}

void image_set_resolution(Dataset *dataset, Resolution resolution) {
    if (!(resolution.y > 0 && resolution.x > 0) || !isfinite(resolution.y + resolution.x))
        return;
    const int orientation = dataset->source.orientation;
    if (orientation >= 5 && orientation <= 8) // these exchange the axes
        resolution = (Resolution){.y = resolution.x, .x = resolution.y};
    image_set_metadata(dataset, "pixels_per_inch", json_pack("[ff]", resolution.y, resolution.x));
}

Resolution image_get_resolution(const Dataset *dataset) {
    // PNG counts pixels per metre in 31 bits.
    const double min_resolution = 0.02, max_resolution = 5e7;
    const Axes *axes = &dataset_get_main(dataset)->axes;
    const Axis *y = axes_get_from_end(axes, 1), *x = axes_get_from_end(axes, 0);
    json_t *stored = image_get_metadata(dataset, "pixels_per_inch");
    Resolution resolution = {};
    // A spacing from --spacing replaces the file's.
    if (y->unit[0] || x->unit[0] || json_unpack(stored, "[FF]", &resolution.y, &resolution.x) != 0)
        return (Resolution){};
    if (dataset_is_transposed(dataset))
        resolution = (Resolution){.y = resolution.x, .x = resolution.y};
    resolution.y /= fabs(axis_get_step(y));
    resolution.x /= fabs(axis_get_step(x));
    if (fmin(resolution.y, resolution.x) < min_resolution ||
        fmax(resolution.y, resolution.x) > max_resolution)
        return (Resolution){};
    return resolution;
}

static int load_16(const uint8_t *bytes, bool is_big_endian) {
    return is_big_endian ? bytes[0] << 8 | bytes[1] : bytes[1] << 8 | bytes[0];
}

int exif_get_orientation(const uint8_t *exif, int64_t size) {
    enum { HEADER_BYTES = 8, ENTRY_BYTES = 12, VALUE_OFFSET = 8, ORIENTATION_TAG = 274 };
    if (size < HEADER_BYTES)
        return 0;
    const bool is_big_endian = exif[0] == 'M';
    int64_t offset = load_32(exif + 4, is_big_endian);
    if (offset + 2 > size)
        return 0;
    const int entry_count = load_16(exif + offset, is_big_endian);
    offset += 2;
    for (int i = 0; i < entry_count && offset + ENTRY_BYTES <= size; i++) {
        if (load_16(exif + offset, is_big_endian) == ORIENTATION_TAG)
            return load_16(exif + offset + VALUE_OFFSET, is_big_endian);
        offset += ENTRY_BYTES;
    }
    return 0;
}
