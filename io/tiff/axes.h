// Conversion between the axes of an array and the pages of a TIFF.
#pragma once

#include "io/tiff/description.h"

// Reads the description of the current page, which must be the first of its series. A single page
// may describe a multi-page stack. OME-XML is ignored. The caller frees `axes`, even after a
// failure.
bool page_axes_read(PageAxes *axes, TIFF *tiff, const Page *page, int64_t page_count, Error *err);
void page_axes_free(PageAxes *axes);
// Returns the index of the channel axis, which moves to the front of the array; -1 if there is
// none.
int page_axes_find_channel(const PageAxes *axes);
// Adds an array with the shape and axes of `pages`, without elements.
Array *page_axes_add_array(const PageAxes *pages, const Page *page, Dataset *dataset, Error *err);

// Returns the ImageDescription, which the caller frees, or nullptr if out of memory. An output
// `name` with .ome.tif selects OME-XML.
char *page_layout_format_description(const PageLayout *layout, const char *name);
// Writes the pixel size to the current page's resolution tags, which ImageJ reads.
bool page_layout_set_resolution(const PageLayout *layout, TIFF *tiff);

// Returns whether the current page was written by a program that uses a palette only for display.
bool tiff_has_scientific_description(TIFF *tiff);
// Whether the current page's description is tifffile's.
bool tiff_has_shape_description(TIFF *tiff);
// Returns the current page's OME-XML, valid until another page is selected; nullptr if it has none.
const char *tiff_get_ome_description(TIFF *tiff);
