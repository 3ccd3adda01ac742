// Uncompressed strips, a plane for each channel: the order in which an array is produced.
#include <stdlib.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/file/output.h"
#include "io/image/image.h"
#include "io/tiff/axes.h"
#include "io/tiff/depth.h"
#include "io/tiff/metadata.h"
#include "io/tiff/tiff.h"

enum {
    STRIP_BYTES = 1 << 18, // stays in cache between its conversion and its write
    PAGE_TAG_BYTES = 1024, // more than a page's tags take, without those of its strips
    STRIP_TAG_BYTES = 8,
};

typedef struct {
    Output *output;
    TIFF *tiff;
    Page page;
    PageLayout layout;
    int64_t page_count;
    char *description; // nullptr once it is written
    TiffMetadata metadata;
    DepthConversion depth;
    int64_t rows_per_strip, strips_per_plane;
    char *strip;          // (rows_per_strip, width)
    int64_t filled_count; // the number of samples in `strip`
    int64_t strip_index;  // within the current page
} Writer;

// Colour channels share a page. So do the bands of a GeoTIFF, as GDAL expects.
static Page choose_page_format(const Dataset *dataset) {
    const Array *array = dataset_get_main(dataset);
    const Shape *shape = &array->shape;
    Page page = {.width = shape_get_last_size(shape),
                 .height = shape->size[shape->ndim - 2],
                 .sample_count = 1};
    if (image_has_colors(dataset)) {
        page.sample_count = (int)shape->size[0];
        page.is_rgb = page.sample_count >= 3;
        page.has_alpha = page.sample_count % 2 == 0;
    } else if (image_get_metadata(dataset, "geotiff") && shape->ndim == 3 &&
               array->axes.items[0].role == ROLE_CHANNEL && shape->size[0] <= UINT16_MAX) {
        page.sample_count = (int)shape->size[0];
    }
    return page;
}

static bool set_extra_samples(TIFF *tiff, const Page *page) {
    const int count = page->sample_count - (page->is_rgb ? 3 : 1);
    if (count == 0)
        return true;
    uint16_t *kinds = calloc(count, sizeof *kinds);
    if (!kinds)
        return false;
    kinds[0] = page->has_alpha ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_UNSPECIFIED;
    const bool ok = TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, count, kinds);
    free(kinds);
    return ok;
}

// tifffile assumes that uncompressed pages smaller than their tags are contiguous, so those use
// PackBits.
static int choose_compression(const Writer *writer) {
    const Page *page = &writer->page;
    const int64_t bytes =
        page->width * page->height * page->sample_count * dtype_get_size(page->dtype);
    const int64_t tag_bytes = PAGE_TAG_BYTES + tiff_metadata_get_size(&writer->metadata);
    const bool is_small = writer->page_count > 1 && bytes <= tag_bytes / (writer->page_count - 1);
    return is_small ? COMPRESSION_PACKBITS : COMPRESSION_NONE;
}

static bool begin_page(Writer *writer) {
    TIFF *tiff = writer->tiff;
    const Page *page = &writer->page;
    const char kind = dtype_get_kind(page->dtype);
    const bool ok =
        TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)page->width) &&
        TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)page->height) &&
        TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, (uint32_t)writer->rows_per_strip) &&
        TIFFSetField(tiff, TIFFTAG_COMPRESSION, choose_compression(writer)) &&
        TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, page->sample_count) &&
        TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, dtype_get_size(page->dtype) * 8) &&
        TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
                     kind == 'f'   ? SAMPLEFORMAT_IEEEFP
                     : kind == 'i' ? SAMPLEFORMAT_INT
                                   : SAMPLEFORMAT_UINT) &&
        TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC,
                     page->is_rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK) &&
        TIFFSetField(tiff, TIFFTAG_PLANARCONFIG,
                     page->sample_count > 1 ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG) &&
        set_extra_samples(tiff, page) && tiff_metadata_write(&writer->metadata, tiff) &&
        page_layout_set_resolution(&writer->layout, tiff) &&
        (!writer->description || TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, writer->description));
    free(writer->description);
    writer->description = nullptr;
    return ok;
}

static bool write_strip(Writer *writer) {
    const int64_t bytes = writer->filled_count * dtype_get_size(writer->page.dtype);
    if ((writer->strip_index == 0 && !begin_page(writer)) ||
        TIFFWriteEncodedStrip(writer->tiff, writer->strip_index, writer->strip, bytes) != bytes)
        return false;
    writer->filled_count = 0;
    writer->strip_index =
        (writer->strip_index + 1) % (writer->strips_per_plane * writer->page.sample_count);
    return writer->strip_index > 0 || TIFFWriteDirectory(writer->tiff);
}

static bool write_chunk(void *state, const Chunk *chunk, Error *err) {
    Writer *writer = state;
    const Page *page = &writer->page;
    for (int64_t written_count = 0; written_count < chunk->count;) {
        const int64_t top = writer->strip_index % writer->strips_per_plane * writer->rows_per_strip;
        const int64_t capacity = min64(writer->rows_per_strip, page->height - top) * page->width;
        const Chunk subchunk = {
            .data = (const char *)chunk->data +
                    written_count * dtype_get_size(writer->depth.input_dtype),
            .first = chunk->first + written_count,
            .count = min64(capacity - writer->filled_count, chunk->count - written_count)};
        depth_convert(&writer->depth, &subchunk,
                      writer->strip + writer->filled_count * dtype_get_size(page->dtype));
        written_count += subchunk.count;
        writer->filled_count += subchunk.count;
        if (writer->filled_count == capacity && !write_strip(writer))
            return output_fail(writer->output, err);
    }
    return true;
}

// Each page needs a plane from every channel, so the array is loaded.
static bool write_color_stack(Writer *writer, Array *array, Error *err) {
    const int64_t pixel_count = writer->page.width * writer->page.height;
    bool ok = array_load(array, err);
    for (int64_t page = 0; ok && page < writer->page_count; page++) {
        for (int sample = 0; ok && sample < writer->page.sample_count; sample++) {
            Chunk plane = {.first = (sample * writer->page_count + page) * pixel_count,
                           .count = pixel_count};
            plane.data = (const char *)array->data + plane.first * dtype_get_size(array->dtype);
            ok = write_chunk(writer, &plane, err);
        }
    }
    return ok;
}

static bool open_file(Writer *writer, Error *err) {
    const Page *page = &writer->page;
    const int64_t row_bytes = page->width * dtype_get_size(page->dtype);
    writer->rows_per_strip = min64(ceil_div(STRIP_BYTES, row_bytes), page->height);
    writer->strips_per_plane = ceil_div(page->height, writer->rows_per_strip);
    writer->strip = memory_alloc(writer->rows_per_strip, row_bytes, err);
    if (!writer->strip || !output_make_seekable(writer->output, err))
        return false;
    const int64_t plane_bytes =
        page->height * row_bytes + writer->strips_per_plane * STRIP_TAG_BYTES;
    const int64_t tag_bytes = PAGE_TAG_BYTES + tiff_metadata_get_size(&writer->metadata);
    const int64_t bytes =
        multiply_sizes(writer->page_count, tag_bytes + page->sample_count * plane_bytes);
    writer->tiff = tiff_open(writer->output->fd, bytes < 0 || bytes > UINT32_MAX ? "w8" : "w", err);
    return writer->tiff || output_fail(writer->output, err);
}

static bool check_array(const Array *array, Error *err) {
    const Shape *shape = &array->shape;
    if (shape->ndim < 2 || dtype_is_complex(array->dtype) || array_get_element_count(array) == 0)
        return fail(err, "a TIFF holds real pixels on two axes or more, not %s %s; use -o FILE.npy",
                    dtype_names[array->dtype], format_shape(shape).text);
    return max64(shape_get_last_size(shape), shape->size[shape->ndim - 2]) <= INT32_MAX ||
           fail(err, "a TIFF cannot be %s; use -o FILE.npy", format_shape(shape).text);
}

static bool write_pages(Writer *writer, Dataset *dataset, Error *err) {
    Array *array = dataset_get_main(dataset);
    const char *name = writer->output->name;
    if (!writer->description)
        return fail(err, "not enough memory");
    if (!tiff_metadata_prepare(&writer->metadata, dataset, name, err))
        return false;
    if (!open_file(writer, err))
        return false;
    const bool is_color_stack = writer->page.sample_count > 1 && writer->page_count > 1;
    const bool ok = is_color_stack ? write_color_stack(writer, array, err)
                                   : array_stream(array, write_chunk, writer, err);
    if (!ok)
        return false;
    return depth_check(&writer->depth, name, err);
}

bool tiff_write(Output *output, const WriteOptions *options, Dataset *dataset, Error *err) {
    Array *array = dataset_get_main(dataset);
    if (!check_array(array, err))
        return false;
    Writer writer = {.output = output, .page = choose_page_format(dataset)};
    Page *page = &writer.page;
    const int64_t count = array_get_element_count(array), channel_size = count / page->sample_count;
    if (!depth_choose(&writer.depth, dataset, options, count - page->has_alpha * channel_size, err))
        return false;
    page->dtype = writer.depth.output_dtype;
    writer.page_count = channel_size / page->width / page->height;
    writer.layout = (PageLayout){array, page};
    writer.description = page_layout_format_description(&writer.layout, output->name);
    const bool ok = write_pages(&writer, dataset, err);
    tiff_metadata_free(&writer.metadata);
    tiff_close(writer.tiff);
    memory_free(writer.strip);
    free(writer.description);
    return ok;
}
