// The extensions that follow a NIfTI header. One of them is gsig's, and records where a crop
// begins.
#pragma once

#include "core/data/dataset/dataset.h"

enum { NIFTI_SPACE_AXES = 3 };

typedef struct {
    double start[NIFTI_SPACE_AXES]; // of the x, y and z axes, in the header's unit
    // Of the affine when `start` was recorded. If it differs now, another program moved the voxels.
    double translation[NIFTI_SPACE_AXES];
} NiftiOrigin;

typedef struct {
    unsigned char *bytes; // in native byte order; for memory_free
    int64_t size;         // a multiple of 16
    NiftiOrigin origin;   // from gsig's extension, which is not among `bytes`; else zeros
} NiftiExtensions;

// The header and its extensions are retained in Source.header as hexadecimal text.
void nifti_retain_header(const unsigned char *bytes, int64_t count, Dataset *dataset);
// Copies at most `size` retained bytes, starting at offset `first`. Returns the total number
// retained.
int64_t nifti_get_retained_header(const Dataset *dataset, int64_t first, unsigned char *bytes,
                                  int64_t size);

// Parses the retained header's extensions, up to the first that is damaged.
[[nodiscard]] bool nifti_load_extensions(const Dataset *dataset, NiftiExtensions *extensions,
                                         Error *err);
// Appends gsig's extension, unless every start is 0. Call it at most once after loading.
void nifti_append_origin(NiftiExtensions *extensions, const NiftiOrigin *origin);
// Returns the start of axis `number` (1 to 3) in an image whose affine has `translation`; 0 if
// `origin` is stale.
double nifti_origin_get_start(const NiftiOrigin *origin, const double translation[NIFTI_SPACE_AXES],
                              int number);
