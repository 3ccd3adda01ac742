// The ancillary chunks of a PNG: orientation, colour space, resolution and animation.
#include <math.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/image/image.h"
#include "io/image/metadata.h"
#include "io/image/png_chunk.h"

enum { SIGNATURE_BYTES = 8, PHYS_BYTES = 9, PHYS_UNIT_METRE = 1 };

static const double metres_per_inch = 0.0254;

// These describe the colour space, and are copied as they are.
static const char *const color_chunk_types[] = {"gAMA", "cHRM", "sRGB", "cICP"};

typedef struct {
    Dataset *dataset;
    Resolution resolution;
    int64_t frame_count;
    bool has_frame_control; // seen so far
} ChunkScan;

// The chunk holds a name, a NUL, the compression method and a zlib stream. A profile that does not
// inflate is ignored, as libpng ignores it.
static bool read_profile(Dataset *dataset, const uint8_t *data, int64_t length, Error *err) {
    const int64_t offset = (int64_t)strnlen((const char *)data, length) + 2;
    if (offset >= length)
        return true;
    const int64_t capacity = min64(MAX_PROFILE_BYTES, length * DEFLATE_MAX_RATIO);
    uint8_t *profile = memory_alloc(capacity, 1, err);
    if (!profile)
        return false;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    size_t size = 0;
    bool ok = true;
    if (!inflater)
        ok = fail(err, "not enough memory");
    else if (libdeflate_zlib_decompress(inflater, data + offset, length - offset, profile, capacity,
                                        &size) == LIBDEFLATE_SUCCESS)
        ok = image_set_profile(dataset, profile, (int64_t)size, err);
    libdeflate_free_decompressor(inflater);
    memory_free(profile);
    return ok;
}

static bool is_color_chunk(const char *type) {
    for (int i = 0; i < COUNT_OF(color_chunk_types); i++)
        if (strcmp(type, color_chunk_types[i]) == 0)
            return true;
    return false;
}

static bool parse_chunk(ChunkScan *scan, const char *type, const uint8_t *data, int64_t length,
                        Error *err) {
    static const char exif_prefix[] = "Exif\0"; // which some writers copy from a JPEG
    if (is_color_chunk(type))
        return image_set_blob(scan->dataset, type, data, length, err);
    if (strcmp(type, "iCCP") == 0)
        return read_profile(scan->dataset, data, length, err);
    if (strcmp(type, "eXIf") == 0) {
        int64_t offset = sizeof exif_prefix;
        if (length < offset || memcmp(data, exif_prefix, offset) != 0)
            offset = 0;
        scan->dataset->source.orientation = exif_get_orientation(data + offset, length - offset);
    }
    if (strcmp(type, "pHYs") == 0 && length == PHYS_BYTES && data[8] == PHYS_UNIT_METRE)
        scan->resolution = (Resolution){.x = load_big_endian(data) * metres_per_inch,
                                        .y = load_big_endian(data + 4) * metres_per_inch};
    return true;
}

static bool read_chunk(ChunkScan *scan, const Input *input, const char *type, int64_t offset,
                       int64_t length, Error *err) {
    // The default image is the first frame only if a frame control chunk precedes it.
    if (strcmp(type, "fcTL") == 0) {
        scan->has_frame_control = true;
        scan->frame_count++;
    }
    if (strcmp(type, "IDAT") == 0 && !scan->has_frame_control)
        scan->frame_count = 1;
    const bool is_parsed = is_color_chunk(type) || strcmp(type, "iCCP") == 0 ||
                           strcmp(type, "eXIf") == 0 || strcmp(type, "pHYs") == 0;
    if (!is_parsed || length == 0 || length > MAX_PROFILE_BYTES)
        return true;
    uint8_t *data = memory_alloc(length, 1, err);
    if (!data)
        return false;
    bool ok = input_read(input, offset, data, length, err);
    if (ok)
        ok = parse_chunk(scan, type, data, length, err);
    memory_free(data);
    return ok;
}

static bool check_trailer(const Input *input, int64_t offset, Error *err) {
    char trailer[IMAGE_SEPARATOR_BYTES];
    const int64_t size = min64(sizeof trailer, input->size - offset);
    if (size < SIGNATURE_BYTES)
        return true;
    if (!input_read(input, offset, trailer, size, err))
        return false;
    if (memmem(trailer, size, input->head, SIGNATURE_BYTES))
        return image_fail_multiple_frames(offset, err);
    return true;
}

bool png_read_metadata(const Input *input, Dataset *dataset, Error *err) {
    ChunkScan scan = {.dataset = dataset};
    int64_t offset = SIGNATURE_BYTES;
    char type[5] = "";
    while (strcmp(type, "IEND") != 0) {
        uint8_t head[CHUNK_HEAD_BYTES];
        if (!input_read(input, offset, head, sizeof head, err))
            return false;
        memcpy(type, head + 4, 4);
        const int64_t length = load_big_endian(head);
        if (!read_chunk(&scan, input, type, offset + CHUNK_HEAD_BYTES, length, err))
            return false;
        offset += CHUNK_FRAME_BYTES + length;
    }
    if (scan.frame_count > 1)
        return fail(err,
                    "is an animated PNG of %lld frames; split it with 'ffmpeg -i FILE "
                    "frame%%04d.png', or save it as a TIFF stack",
                    (long long)scan.frame_count);
    image_set_resolution(dataset, scan.resolution);
    return check_trailer(input, offset, err);
}

static bool write_chunk(Output *output, const char *type, const uint8_t *data, int64_t length,
                        Error *err) {
    uint8_t *chunk = memory_alloc(CHUNK_FRAME_BYTES + length, 1, err);
    if (!chunk)
        return false;
    finish_png_chunk(chunk, type, mempcpy(chunk + CHUNK_HEAD_BYTES, data, length));
    const bool ok = output_write(output, chunk, CHUNK_FRAME_BYTES + length, err);
    memory_free(chunk);
    return ok;
}

static bool write_profile(Output *output, const MetadataBlob *profile, Error *err) {
    static const char prefix[] = "ICC profile\0"; // the name, its NUL, and compression method 0
    enum { COMPRESSION_LEVEL = 1 };
    const size_t capacity = libdeflate_zlib_compress_bound(nullptr, profile->size);
    uint8_t *data = memory_alloc((int64_t)(sizeof prefix + capacity), 1, err);
    if (!data)
        return false;
    struct libdeflate_compressor *deflater = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    bool ok = false;
    if (deflater) {
        const size_t size =
            libdeflate_zlib_compress(deflater, profile->bytes, profile->size,
                                     mempcpy(data, prefix, sizeof prefix), capacity);
        ok = write_chunk(output, "iCCP", data, (int64_t)(sizeof prefix + size), err);
    } else {
        error_set(err, ERROR_FAILURE, "not enough memory");
    }
    libdeflate_free_compressor(deflater);
    memory_free(data);
    return ok;
}

static bool write_resolution(Output *output, Resolution resolution, Error *err) {
    if (resolution.x == 0)
        return true;
    uint8_t data[PHYS_BYTES] = {[8] = PHYS_UNIT_METRE};
    store_big_endian(data, (uint32_t)lround(resolution.x / metres_per_inch));
    store_big_endian(data + 4, (uint32_t)lround(resolution.y / metres_per_inch));
    return write_chunk(output, "pHYs", data, sizeof data, err);
}

bool png_write_metadata(Output *output, const Dataset *dataset, Error *err) {
    MetadataBlob blob;
    if (!image_get_profile(dataset, &blob, err))
        return false;
    bool ok = !blob.bytes || write_profile(output, &blob, err);
    memory_free(blob.bytes);
    for (int i = 0; ok && i < COUNT_OF(color_chunk_types); i++) {
        if (!image_get_blob(dataset, color_chunk_types[i], &blob, err))
            return false;
        if (blob.bytes)
            ok = write_chunk(output, color_chunk_types[i], blob.bytes, blob.size, err);
        memory_free(blob.bytes);
    }
    if (!ok)
        return false;
    if (image_get_metadata(dataset, "geotiff"))
        log_warning("%s: a PNG cannot hold the map projection; -o FILE.tif keeps it", output->name);
    return write_resolution(output, image_get_resolution(dataset), err);
}
