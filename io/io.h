// Reads and writes datasets. This is the driver's only interface to the formats.
#pragma once

#include "io/format.h"
#include "io/formats.h"

// Reads `path`, or standard input for "-", into the empty `dataset`, and sets `*format`. Errors
// name the file, including later errors of a produced array, but not those of a stream.
bool io_read(const char *path, const ReadOptions *options, Dataset *dataset, const Format **format,
             Error *err);

// Like io_read, for an open `input`. It is spooled, and so can be read again, unless `options`
// accepts a stream. Errors do not name the file. The caller frees `dataset`, even after a failure.
[[nodiscard]] bool io_read_input(Input *input, const ReadOptions *options, Dataset *dataset,
                                 const Format **format, Error *err);

// Writes `dataset` to `path`, or standard output for "-". A file is replaced atomically. Output
// errors name the file; the caller adds the location to producer and stream errors.
bool io_write(const char *path, const Format *format, const WriteOptions *options, Dataset *dataset,
              Error *err);
