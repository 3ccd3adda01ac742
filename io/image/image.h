// Functions shared by the image readers and the PNG writer.
#pragma once

#include "io/format.h"
#include "io/image/raster.h"

// Allocates the samples of a raster that is to become a PNG.
bool raster_alloc(Raster *raster, Error *err);

// Returns a new JSON list of names for 1 to 4 channels: grey or RGB, then alpha.
json_t *image_make_channel_names(int channel_count);
// Whether the first axis has 2 to 4 channels with those names. Only the names distinguish colours
// from other channels.
bool image_has_colors(const Dataset *dataset);
// Makes an empty dataset an image of the raster's size, and returns its uninitialised array.
Array *image_create(Dataset *dataset, const Raster *raster, Error *err);
// Fills row `y` of every channel of that array from one row of samples.
void image_set_row(Array *image, const Raster *raster, int64_t y, const uint8_t *row);
// Rotates or mirrors the last two axes according to an EXIF `orientation` from 2 to 8.
bool image_apply_orientation(Array *image, int orientation, Error *err);

// Reports that the file is too short for the size in `raster`, and returns false.
bool image_fail_truncated(const Raster *raster, Error *err);
// How far past the end of an image the next one is searched for.
enum { IMAGE_SEPARATOR_BYTES = 256 };
// Reports that a second image follows the first, which ends at `offset`, and returns false.
[[nodiscard]] bool image_fail_multiple_frames(int64_t offset, Error *err);
// Fails unless `bytes` are available for a decoder's internal allocations.
bool image_check_memory(int64_t bytes, Error *err);

// Sets `extremes` to the minimum and maximum of the first `element_count` elements of a loaded
// array.
void image_find_extremes(const Array *array, int64_t element_count, double extremes[2]);
// Non-integer pixel values that are all below this limit are fractions of full scale. The margin
// above 1 allows overshoot; as integer pixels they would all round to 0 or 1.
#define FRACTION_LIMIT 1.5
// Whether a loaded array has elements from `alpha_first` on, and they are such fractions.
bool image_has_fractional_alpha(const Array *array, int64_t alpha_first);
// Fails if values that differ would all round to 0 when multiplied by `gain`.
[[nodiscard]] bool image_check_visible(const double extremes[2], double gain, Error *err);
// Rounds the main array to the depth that the options and the source ask for.
bool image_quantize(Dataset *dataset, const WriteOptions *options, const char *output_name,
                    Raster *raster, Error *err);

// `source` is the dataset whose metadata are written, or nullptr for a figure.
bool png_encode(Output *output, const Raster *raster, Texture texture, const Dataset *source,
                Error *err);
// Reads the ancillary chunks of a PNG that has been decoded. Fails if it has further frames.
[[nodiscard]] bool png_read_metadata(const Input *input, Dataset *dataset, Error *err);
// Writes the chunks that come between the header and the pixels.
[[nodiscard]] bool png_write_metadata(Output *output, const Dataset *dataset, Error *err);
// Fills `image` from the chunks starting at offset `first_chunk`, whose rows must have the layout
// of `raster`. Returns false, without an error, if the file needs libpng.
bool png_inflate(const Input *input, int64_t first_chunk, const Raster *raster, Array *image);

// The functions of the format table.
bool png_read_dataset(Input *input, const ReadOptions *options, Dataset *dataset, Error *err);
bool png_write_dataset(Output *output, const WriteOptions *options, Dataset *dataset, Error *err);
bool jpeg_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err);
bool bmp_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err);
bool pnm_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err);
