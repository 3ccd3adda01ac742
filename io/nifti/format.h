// The entry points of NIfTI, for code that does not include the library's header.
#pragma once

#include "io/format.h"

enum { NIFTI1_HEADER_BYTES = 348, NIFTI2_HEADER_BYTES = 540 };

// Returns 1 or 2, or 0 if `header` is not NIfTI. Reads NIFTI1_HEADER_BYTES.
int nifti_get_version(const unsigned char *header);

bool nifti_is_complete(const Input *input, Error *err);
bool nifti_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err);
bool nifti_write(Output *output, const WriteOptions *options, Dataset *dataset, Error *err);
bool nifti_write_gz(Output *output, const WriteOptions *options, Dataset *dataset, Error *err);
