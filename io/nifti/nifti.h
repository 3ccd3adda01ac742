// NIfTI 1 and 2. nifti_clib parses and builds the header, and the voxels are streamed like npy
// data.
#pragma once

#include <nifti2_io.h>

#include "core/base/library.h"
#include "io/nifti/extensions.h"
#include "io/nifti/format.h"

// clang-format off
#define NIFTI_FUNCTIONS(X) \
    X(nifti_set_debug_level) X(nifti_convert_n1hdr2nim) X(nifti_convert_n2hdr2nim) \
    X(nifti_convert_nim2n1hdr) X(nifti_convert_nim2n2hdr) X(nifti_simple_init_nim) \
    X(nifti_image_free) X(swap_nifti_header)
// clang-format on

typedef struct {
    NIFTI_FUNCTIONS(FUNCTION_MEMBER)
} Nifti;

extern Nifti nifti;

typedef union {
    nifti_1_header v1;
    nifti_2_header v2;
    unsigned char bytes[sizeof(nifti_2_header) + sizeof(nifti1_extender)];
} NiftiHeader;

bool nifti_load(Error *err);

bool nifti_is_swapped(const NiftiHeader *header);
int64_t nifti_get_header_bytes(const NiftiHeader *header);

// Returns nullptr if `header` is damaged or has an unsupported data type. The caller frees the
// result with nifti_image_free.
nifti_image *nifti_parse_header(NiftiHeader header, Error *err);

// These return DTYPE_COUNT or DT_UNKNOWN if there is no equivalent type.
DType nifti_code_to_dtype(int code);
int nifti_code_from_dtype(DType dtype);

// Returns axis `number` (1 to 4) of `image`. A spatial axis starts at 0.
Axis nifti_get_axis(const nifti_image *image, int number);

// Sets `translation` from the sform, or from the qform if there is no sform.
void nifti_get_translation(const nifti_image *image, double translation[NIFTI_SPACE_AXES]);
// Returns the start of axis `number` (1 to 3) from `origin`; 0 if `origin` does not match `image`.
double nifti_get_start(const nifti_image *image, const NiftiOrigin *origin, int number);
