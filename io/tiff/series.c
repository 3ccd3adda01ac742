#include "io/tiff/series.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "io/tiff/axes.h"

// A mask belongs to the last full-resolution page before it.
static void assign_mask(TiffContents *contents, uint64_t mask_offset) {
    int64_t index = contents->directory_count - 1;
    while (index >= 0 && contents->directories[index].is_auxiliary)
        index--;
    if (index >= 0)
        contents->directories[index].mask_offset = mask_offset;
}

static bool add_directory(TiffContents *contents, TIFF *tiff, int64_t file_size,
                          bool keeps_stored_values, Error *err) {
    uint32_t kind = 0;
    TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &kind);
    Directory directory = {.offset = TIFFCurrentDirOffset(tiff),
                           .is_auxiliary = kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK),
                           .has_shape = tiff_has_shape_description(tiff)};
    if ((kind & FILETYPE_MASK) && !(kind & FILETYPE_REDUCEDIMAGE))
        assign_mask(contents, directory.offset);
    if (!directory.is_auxiliary &&
        !tiff_page_inspect(tiff, file_size, keeps_stored_values, &directory.page, err))
        return false;
    Directory *directories =
        reallocarray(contents->directories, contents->directory_count + 1, sizeof *directories);
    if (!directories)
        return fail(err, "not enough memory");
    contents->directories = directories;
    directories[contents->directory_count++] = directory;
    return true;
}

static bool list_directories(TiffContents *contents, TIFF *tiff, const Input *input,
                             bool keeps_stored_values, Error *err) {
    while (add_directory(contents, tiff, input->size, keeps_stored_values, err)) {
        if (TIFFLastDirectory(tiff))
            return tiff_check_next_offset(tiff, input, err);
        if (!tiff_check_status(tiff, TIFFReadDirectory(tiff), err))
            return false;
    }
    return false;
}

// Returns the first non-auxiliary directory at or after `index`; directory_count if there is none.
static int64_t skip_auxiliary(const TiffContents *contents, int64_t index) {
    while (index < contents->directory_count && contents->directories[index].is_auxiliary)
        index++;
    return index;
}

static bool has_same_format(const Page *a, const Page *b) {
    return a->width == b->width && a->height == b->height && a->sample_count == b->sample_count &&
           a->dtype == b->dtype && a->is_rgb == b->is_rgb;
}

// Pages that were appended one by one each have a shape, and are still one series.
static bool begins_series(const TiffContents *contents, int64_t previous_index, int64_t index) {
    const Directory *previous = &contents->directories[previous_index];
    const Directory *current = &contents->directories[index];
    if (!has_same_format(&previous->page, &current->page))
        return true;
    const int64_t next_index = skip_auxiliary(contents, index + 1);
    const bool has_continuation =
        next_index < contents->directory_count && !contents->directories[next_index].has_shape;
    return current->has_shape && (!previous->has_shape || has_continuation);
}

Series *tiff_contents_add_series(TiffContents *contents, Error *err) {
    Series *list = reallocarray(contents->series, contents->series_count + 1, sizeof *list);
    if (!list) {
        error_set(err, ERROR_FAILURE, "not enough memory");
        return nullptr;
    }
    contents->series = list;
    Series *series = &list[contents->series_count];
    *series = (Series){.axes = {.y.role = ROLE_Y, .x.role = ROLE_X}};
    snprintf(series->name, sizeof series->name, "%" PRId64, contents->series_count);
    contents->series_count++;
    return series;
}

// Adds the series that begins at directory *index, and advances *index past it.
static bool add_consecutive_pages(TiffContents *contents, TIFF *tiff, int64_t *index, Error *err) {
    const Directory *first = &contents->directories[*index];
    int64_t last_index = *index, page_count = 1;
    for (int64_t next = skip_auxiliary(contents, last_index + 1);
         next < contents->directory_count && !begins_series(contents, last_index, next);
         next = skip_auxiliary(contents, next + 1)) {
        last_index = next;
        page_count++;
    }
    Series *series = tiff_contents_add_series(contents, err);
    if (!series)
        return false;
    series->directory_indices = memory_alloc(page_count, sizeof(int64_t), err);
    if (!series->directory_indices)
        return false;
    for (; *index <= last_index; *index = skip_auxiliary(contents, *index + 1))
        series->directory_indices[series->page_count++] = *index;
    if (!tiff_select_directory(tiff, first->offset, err))
        return false;
    return page_axes_read(&series->axes, tiff, &first->page, page_count, err);
}

bool tiff_contents_read(TiffContents *contents, TIFF *tiff, const Input *input,
                        const ReadOptions *options, Error *err) {
    *contents = (TiffContents){};
    const bool keeps_stored_values = options->is_indexed || tiff_has_scientific_description(tiff);
    if (!list_directories(contents, tiff, input, keeps_stored_values, err))
        return false;
    int64_t index = skip_auxiliary(contents, 0);
    if (index == contents->directory_count)
        return fail(err, "is a TIFF with only reduced-resolution pages or masks");
    if (!tiff_select_directory(tiff, contents->directories[index].offset, err))
        return false;

    const char *xml = tiff_get_ome_description(tiff);
    const bool ignores_xml = options->array && strcmp(options->array, "pages") == 0;
    if (xml && !ignores_xml && !ome_read(xml, basename(input->name), contents, err))
        return false;
    if (contents->series_count > 0)
        return true;
    while (index < contents->directory_count)
        if (!add_consecutive_pages(contents, tiff, &index, err))
            return false;
    if (contents->series_count == 1)
        strcpy(contents->series->name, "pages");
    return true;
}

void tiff_contents_free(TiffContents *contents) {
    for (int64_t i = 0; i < contents->series_count; i++) {
        page_axes_free(&contents->series[i].axes);
        memory_free(contents->series[i].directory_indices);
    }
    free(contents->series);
    free(contents->directories);
    *contents = (TiffContents){};
}

Series *tiff_contents_find(const TiffContents *contents, const char *name) {
    for (int64_t i = 0; i < contents->series_count; i++)
        if (strcmp(contents->series[i].name, name) == 0)
            return &contents->series[i];
    char *end = nullptr;
    const int64_t index = strtoll(name, &end, 10);
    if (end == name || *end || index < 0 || index >= contents->series_count)
        return nullptr;
    return &contents->series[index];
}

bool series_check(const Series *series, const TiffContents *contents, Error *err) {
    if (series->error_message[0])
        return fail(err, "%s", series->error_message);
    const int64_t first_index = series->directory_indices[0];
    const Page *first = &contents->directories[first_index].page;
    for (int64_t i = 1; i < series->page_count; i++) {
        const int64_t index = series->directory_indices[i];
        const Page *page = &contents->directories[index].page;
        if (!has_same_format(first, page))
            return fail(err,
                        "the pages of one image differ: page %" PRId64 " is %" PRId64 "x%" PRId64
                        "x%d %s, and page %" PRId64 " is %" PRId64 "x%" PRId64 "x%d %s",
                        first_index + 1, first->width, first->height, first->sample_count,
                        dtype_names[first->dtype], index + 1, page->width, page->height,
                        page->sample_count, dtype_names[page->dtype]);
    }
    return true;
}
