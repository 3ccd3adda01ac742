// The pages of a TIFF as one array.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/lazy/region.h"
#include "core/data/source/calibrate.h"
#include "io/file/stored_array.h"
#include "io/tiff/axes.h"
#include "io/tiff/band_scale.h"
#include "io/tiff/mask.h"
#include "io/tiff/metadata.h"
#include "io/tiff/premultiplied.h"
#include "io/tiff/series.h"
#include "io/tiff/tiff.h"

typedef struct {
    Producer producer;

    TIFF *tiff;
    char *name;            // of the file, for messages
    bool has_bias;         // ImageJ stores signed pixels with 32768 added
    bool is_premultiplied; // and its colors are to be divided by alpha
    Page page;
    PageAxes axes;
    char *gdal_xml; // or nullptr; owned
    int64_t count;
    uint64_t *offsets;   // (count): the file offset of each page's directory
    int64_t page_stride; // if nonzero, the bytes per page, and only the first page has tags
} Stack;

static int64_t get_plane_bytes(const Page *page) {
    return multiply_sizes(multiply_sizes(page->width, page->height), dtype_get_size(page->dtype));
}

static bool select_page(Stack *stack, int64_t page, Error *err) {
    return tiff_select_directory(stack->tiff, stack->offsets[page], err);
}

// TIFF offsets are limited to 4 GB, so ImageJ writes a larger stack as one directory followed by
// the pixels of all pages.
static bool add_untagged_pages(Stack *stack, int64_t count, int64_t file_size, Error *err) {
    const int64_t first = (int64_t)TIFFGetStrileOffset(stack->tiff, 0);
    const int64_t directory_offset = (int64_t)stack->offsets[0];
    stack->page_stride = tiff_page_get_contiguous_bytes(stack->tiff);
    stack->count = count;
    return (stack->page_stride > 0 &&
            count <= ((directory_offset > first ? directory_offset : file_size) - first) /
                         stack->page_stride) ||
           fail(err,
                "is truncated or incomplete: it does not hold the %" PRId64
                " images that it describes",
                count);
}

// Moves the pages and the axes of a series into the stack.
static bool acquire_series(Stack *stack, Series *series, const TiffContents *contents,
                           int64_t file_size, Error *err) {
    if (!series_check(series, contents, err))
        return false;
    stack->offsets = memory_alloc(series->page_count, sizeof *stack->offsets, err);
    if (!stack->offsets)
        return false;
    for (int64_t page = 0; page < series->page_count; page++)
        stack->offsets[page] = contents->directories[series->directory_indices[page]].offset;
    stack->page = contents->directories[series->directory_indices[0]].page;
    stack->count = series->page_count;
    stack->axes = series->axes;
    series->axes = (PageAxes){};
    if (!select_page(stack, 0, err))
        return false;
    const int64_t declared_count = shape_get_element_count(&stack->axes.shape);
    return declared_count == stack->count ||
           add_untagged_pages(stack, declared_count, file_size, err);
}

// Returns the page index of `plane` of the array, whose channel axis has been moved to the front.
static int64_t get_page_index(const Stack *stack, int64_t plane) {
    const PageAxes *axes = &stack->axes;
    const int channel_axis = page_axes_find_channel(axes);
    if (channel_axis < 0)
        return plane;
    int64_t inner_count = 1;
    for (int axis = channel_axis + 1; axis < axes->shape.ndim; axis++)
        inner_count *= axes->shape.size[axis];
    const int64_t channel_count = axes->shape.size[channel_axis],
                  planes_per_channel = stack->count / channel_count;
    const int64_t channel = plane / planes_per_channel,
                  plane_in_channel = plane % planes_per_channel;
    return (plane_in_channel / inner_count * channel_count + channel) * inner_count +
           plane_in_channel % inner_count;
}

static bool read_plane(Stack *stack, int64_t plane, char *out, Error *err) {
    const int64_t page = get_page_index(stack, plane);
    const bool ok = (stack->page_stride || select_page(stack, page, err)) &&
                    tiff_page_decode(stack->tiff, &stack->page, page * stack->page_stride, out,
                                     stack->count * get_plane_bytes(&stack->page), err);
    if (!ok)
        error_add_location(err, "%s", stack->name);
    for (int64_t i = 0; ok && stack->has_bias && i < stack->page.width * stack->page.height; i++)
        ((uint16_t *)out)[i] ^= 0x8000;
    return ok;
}

static bool read_planes(Stack *stack, int64_t first, int64_t count, char *out, Error *err) {
    for (int64_t i = 0; i < count; i++)
        if (!read_plane(stack, first + i, out + i * get_plane_bytes(&stack->page), err))
            return false;
    return true;
}

// Requires pages with one sample per pixel.
static bool stack_read_region(Producer *self, const Box *box, void *out, Error *err) {
    const int64_t plane_size = self->constraints.granularity;
    return read_planes((Stack *)self, box_get_element_index(box, &self->shape, 0) / plane_size,
                       shape_get_element_count(&box->shape) / plane_size, out, err);
}

static void stack_destroy(Producer *self) {
    Stack *stack = (Stack *)self;
    tiff_close(stack->tiff);
    page_axes_free(&stack->axes);
    free(stack->name);
    free(stack->gdal_xml);
    memory_free(stack->offsets);
    memory_free(stack);
}

static Array *add_stack_array(Stack *stack, Dataset *dataset, Error *err) {
    Page *page = &stack->page;
    stack->has_bias = page->dtype == DTYPE_U16 && page->sample_count == 1 &&
                      stack->axes.gain == 1 && stack->axes.offset == INT16_MIN;
    if (stack->has_bias)
        page->dtype = DTYPE_I16, stack->axes.gain = 0;
    dataset->source = (Source){.bits = dtype_get_size(page->dtype) * 8,
                               .is_floating_point = dtype_get_kind(page->dtype) == 'f',
                               .has_signed_pixels = dtype_get_kind(page->dtype) == 'i',
                               .has_palette = page->is_indexed && page->is_rgb};
    Array *array = page_axes_add_array(&stack->axes, page, dataset, err);
    if (!array || !tiff_read_metadata(stack->tiff, dataset, err))
        return nullptr;
    return array;
}

static bool load_stack(Stack *stack, Array *array, Error *err) {
    if (!array_alloc(array, err))
        return false;
    if (!read_planes(stack, 0, stack->count, array->data, err))
        return false;
    if (stack->is_premultiplied)
        tiff_divide_by_alpha(array);
    return true;
}

static uint64_t get_mask_offset(const Series *series, const TiffContents *contents, int64_t page) {
    if (page >= series->page_count)
        return 0;
    return contents->directories[series->directory_indices[page]].mask_offset;
}

static bool has_masks(const Series *series, const TiffContents *contents) {
    for (int64_t page = 0; page < series->page_count; page++)
        if (get_mask_offset(series, contents, page))
            return true;
    return false;
}

static bool load_masked_stack(Stack *stack, const Series *series, const TiffContents *contents,
                              Dataset *dataset, Error *err) {
    if (!load_stack(stack, dataset_get_main(dataset), err))
        return false;
    for (int64_t plane = 0; plane < stack->count; plane++) {
        const uint64_t offset = get_mask_offset(series, contents, get_page_index(stack, plane));
        if (!offset)
            continue;
        if (!tiff_select_directory(stack->tiff, offset, err))
            return false;
        if (!tiff_mask_apply(stack->tiff, &stack->page, plane, dataset, err))
            return false;
    }
    return true;
}

static bool attach_stack(Stack *stack, Array *array, Error *err) {
    if (stack->count == 1 || stack->page.sample_count > 1 ||
        !stored_is_deferred(array, (Encoding){}))
        return load_stack(stack, array, err);
    stack->producer.constraints.granularity = stack->page.width * stack->page.height;
    array_set_producer(array, &stack->producer);
    return true;
}

// Adds an array with no elements for each series, for `gsig info`.
static bool list_series(const TiffContents *contents, Dataset *dataset, Error *err) {
    for (int64_t i = 0; i < contents->series_count; i++) {
        const Series *series = &contents->series[i];
        if (!series_check(series, contents, err))
            return false;
        const Page *page = &contents->directories[series->directory_indices[0]].page;
        Array *array = page_axes_add_array(&series->axes, page, dataset, err);
        if (!array)
            return false;
        memcpy(array->name, series->name, sizeof array->name);
    }
    dataset->main_index = -1;
    return true;
}

static bool fail_ambiguous(const TiffContents *contents, Error *err) {
    char names[512] = "";
    for (int64_t i = 0; i < contents->series_count; i++) {
        const size_t length = strlen(names);
        snprintf(names + length, sizeof names - length, "%s%s", i ? ", " : "",
                 contents->series[i].name);
    }
    return fail(err, "holds several images (%s); choose one with --array NAME", names);
}

static bool read_contents(Stack *stack, const TiffContents *contents, const Input *input,
                          const ReadOptions *options, Dataset *dataset, Error *err) {
    if (contents->series_count > 1 && options->is_listing && !options->array)
        return list_series(contents, dataset, err);
    Series *series = options->array ? tiff_contents_find(contents, options->array) : nullptr;
    dataset->is_main_explicit = series != nullptr;
    if (!series && contents->series_count > 1)
        return fail_ambiguous(contents, err);
    if (!series)
        series = contents->series;
    if (!acquire_series(stack, series, contents, input->size, err))
        return false;
    stack->is_premultiplied =
        !options->is_indexed && tiff_is_premultiplied(stack->tiff, &stack->page);
    stack->gdal_xml = band_scale_copy_xml(stack->tiff);
    Array *array = add_stack_array(stack, dataset, err);
    if (!array)
        return false;
    if (!options->ignores_fill && has_masks(series, contents))
        return load_masked_stack(stack, series, contents, dataset, err);
    return attach_stack(stack, array, err);
}

static bool open_stack(Stack *stack, const Input *input, const ReadOptions *options,
                       Dataset *dataset, Error *err) {
    if (!stack->name)
        return fail(err, "not enough memory");
    if (!stack->tiff || !tiff_check_status(stack->tiff, true, err))
        return false;
    TiffContents contents;
    bool ok = tiff_contents_read(&contents, stack->tiff, input, options, err);
    if (ok)
        ok = read_contents(stack, &contents, input, options, dataset, err);
    tiff_contents_free(&contents);
    return ok;
}

// From stored numbers to values, as ImageJ or GDAL declares it.
typedef struct {
    double gain, offset;
    Curve curve;
    char *gdal_xml;
    int band_count;
} Calibration;

static bool apply_calibration(const Calibration *calibration, const ReadOptions *options,
                              Dataset *dataset, Error *err) {
    if (calibration->gdal_xml && !options->is_indexed)
        return band_scale_apply(calibration->gdal_xml, calibration->band_count, options, dataset,
                                err);
    if (calibration->curve.function && !options->is_indexed)
        return curve_apply(&calibration->curve, dataset, err);
    if (calibration->gain == 0 || (calibration->gain == 1 && calibration->offset == 0))
        return true;
    return dataset_calibrate(dataset, calibration->gain, calibration->offset, err);
}

bool tiff_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    Stack *stack = memory_alloc(1, sizeof *stack, err);
    if (!stack)
        return false;
    // Not mapped, or every page that was read would stay resident.
    *stack = (Stack){.producer = {.read_region = stack_read_region, .destroy = stack_destroy},
                     .name = strdup(input->name),
                     .tiff = tiff_open(input->fd, "rm", err)};
    const bool ok = open_stack(stack, input, options, dataset, err);
    // Loading the array destroys a stack that is its producer.
    const Calibration calibration = {.gain = stack->axes.gain,
                                     .offset = stack->axes.offset,
                                     .curve = stack->axes.curve,
                                     .gdal_xml = stack->gdal_xml,
                                     .band_count = stack->page.sample_count};
    stack->gdal_xml = nullptr;
    if (!ok || !dataset->arrays[0].producer)
        stack_destroy(&stack->producer);
    const bool is_calibrated = ok && apply_calibration(&calibration, options, dataset, err);
    free(calibration.gdal_xml);
    return is_calibrated;
}
