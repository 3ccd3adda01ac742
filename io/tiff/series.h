// The images in a TIFF. A series is a set of pages that make one array.
#pragma once

#include "io/tiff/description.h"

// An image file directory: the tags of one page.
typedef struct {
    uint64_t offset;
    bool is_auxiliary;    // a reduced-resolution copy or a mask, for which `page` is not set
    uint64_t mask_offset; // of the directory of its transparency mask, or 0
    bool has_shape;       // its description is tifffile's, as on the first page of a series
    Page page;
} Directory;

typedef struct {
    char name[MAX_NAME];
    PageAxes axes;
    int64_t page_count;
    int64_t *directory_indices; // (page_count), in the C order of axes.shape; from memory_alloc
    char error_message[256];    // empty, or why the series cannot be read and has no pages
} Series;

typedef struct {
    Directory *directories;
    int64_t directory_count;
    Series *series;
    int64_t series_count;
} TiffContents;

// Lists the pages and groups them into series. The caller frees `contents`, even after a failure.
[[nodiscard]] bool tiff_contents_read(TiffContents *contents, TIFF *tiff, const Input *input,
                                      const ReadOptions *options, Error *err);
void tiff_contents_free(TiffContents *contents);
// Returns the series with the name or index `name`, or nullptr.
Series *tiff_contents_find(const TiffContents *contents, const char *name);
// Fails unless the series has pages, and all are of one size and type.
[[nodiscard]] bool series_check(const Series *series, const TiffContents *contents, Error *err);

// Appends an empty series, for the description parsers. Invalidates earlier Series pointers.
[[nodiscard]] Series *tiff_contents_add_series(TiffContents *contents, Error *err);

// Adds a series for each image of an OME-TIFF that has planes in this file.
[[nodiscard]] bool ome_read(const char *description, const char *file_name, TiffContents *contents,
                            Error *err);
