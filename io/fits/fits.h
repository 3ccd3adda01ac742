// The FITS image reader and writer. CFITSIO decodes the pixels. The source header is retained as a
// list of cards, from which the output header is built.
#pragma once

#include "io/format.h"

enum { FITS_BLOCK_BYTES = 2880 };

extern const Format fits_gz_format;

[[nodiscard]] bool fits_read(Input *input, const ReadOptions *options, Dataset *dataset,
                             Error *err);
[[nodiscard]] bool fits_write_image(Output *output, const WriteOptions *options, Dataset *dataset,
                                    Error *err);
[[nodiscard]] bool fits_write_gz(Output *output, const WriteOptions *options, Dataset *dataset,
                                 Error *err);
// Whether the file has the length that its primary header implies.
[[nodiscard]] bool fits_is_complete(const Input *input, Error *err);
