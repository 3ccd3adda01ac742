// Reading the header of an HDU, and building the header of an output.
#pragma once

#include "core/data/dataset/dataset.h"
#include "io/file/input.h"

// Reads the cards between the byte offsets `start` and `end`, up to END. The caller owns the
// result.
[[nodiscard]] json_t *fits_read_cards(const Input *input, int64_t start, int64_t end, Error *err);
// Turns the header of the table that holds a tile-compressed image into that of the image.
void fits_decompress_header(json_t *cards);
// Appends the cards of `primary` that apply to an extension, and that it does not override.
void fits_inherit_cards(json_t *cards, const json_t *primary);

// Builds the header of the main array, from SIMPLE to END. The caller owns it. A warning for
// `output_name` lists the source's coordinate keywords that could not be updated.
[[nodiscard]] json_t *fits_make_header(const Dataset *dataset, const char *output_name, Error *err);
// FITS stores only unsigned bytes and signed wider integers. Other integers are offset by BZERO.
bool fits_needs_offset(DType dtype);
