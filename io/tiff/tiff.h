// TIFF through libtiff: what its reader and its writer share.
#pragma once

#include <tiffio.h>

#include "io/format.h"

// Opens a duplicate of `fd`, for tiff_close. On failure, errno also has any system error.
[[nodiscard]] TIFF *tiff_open(int fd, const char *mode, Error *err);
// Accepts nullptr.
void tiff_close(TIFF *tiff);
// Fails unless `succeeded`, or if libtiff has reported damage in `tiff` since the last check.
[[nodiscard]] bool tiff_check_status(TIFF *tiff, bool succeeded, Error *err);

// Makes the directory at that offset the current page.
[[nodiscard]] bool tiff_select_directory(TIFF *tiff, uint64_t offset, Error *err);

// The number of strips or tiles in the current page, and whether `block` ends within the file.
uint32_t tiff_get_block_count(TIFF *tiff);
bool tiff_block_is_inside(TIFF *tiff, uint32_t block, uint64_t file_size);
// Fails if the current directory's next-IFD offset is truncated, which libtiff treats as the last
// page.
bool tiff_check_next_offset(TIFF *tiff, const Input *input, Error *err);

// The pixel format that all pages of a stack share.
typedef struct {
    int64_t width, height;
    int sample_count; // of a pixel, once a palette is applied
    DType dtype;
    bool keeps_stored_values; // a palette or min-is-white affects only the display
    bool is_indexed;          // pixels are indices into a palette or a grey ramp
    bool is_rgb, has_alpha;   // alpha is the sample after the grey or RGB samples
} Page;

// Fills `page` from the current page. Fails if its format is unsupported or its data are truncated.
bool tiff_page_inspect(TIFF *tiff, int64_t file_size, bool keeps_stored_values, Page *page,
                       Error *err);
// Decodes the current page into a (height, width) plane for each sample, with a stride of
// `plane_bytes`. `shift` is added to the file offsets of the pixels.
bool tiff_page_decode(TIFF *tiff, const Page *page, int64_t shift, char *planes,
                      int64_t plane_bytes, Error *err);
// Returns the size of the current page's pixels; 0 unless they are contiguous, uncompressed strips.
int64_t tiff_page_get_contiguous_bytes(TIFF *tiff);
// Returns the names of the samples of `page`; nullptr unless they are grey or RGB, with optional
// alpha.
json_t *tiff_get_sample_names(const Page *page);

// The functions of the format table.
bool tiff_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err);
bool tiff_write(Output *output, const WriteOptions *options, Dataset *dataset, Error *err);
bool tiff_is_complete(const Input *input, Error *err);
