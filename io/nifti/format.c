#include "io/nifti/format.h"

#include "io/file/bytes.h"
#include "io/file/gzip.h"

int nifti_get_version(const unsigned char *header) {
    enum { NIFTI1_MAGIC_OFFSET = 344, NIFTI2_MAGIC_OFFSET = 4 };
    const uint32_t size = load_32(header, header[0] == 0);
    if (size == NIFTI1_HEADER_BYTES && memcmp(header + NIFTI1_MAGIC_OFFSET, "n+1", 4) == 0)
        return 1;
    if (size == NIFTI2_HEADER_BYTES && memcmp(header + NIFTI2_MAGIC_OFFSET, "n+2", 4) == 0)
        return 2;
    return 0;
}

static bool has_nifti_signature(const Input *input) {
    unsigned char header[NIFTI1_HEADER_BYTES];
    gzip_peek(input, header, sizeof header);
    return nifti_get_version(header) != 0;
}

const Format nifti_format = {
    .name = "nifti",
    .extensions = (const char *const[]){"nii", nullptr},
    .supports_mosaic = true,
    .probe = has_nifti_signature,
    .is_complete = nifti_is_complete,
    .read = nifti_read,
    .use = USE_ARRAY,
    .table = TABLE_LABELS,
    .write = nifti_write,
};

const Format nifti_gz_format = {
    .name = "nii.gz",
    .extensions = (const char *const[]){"nii.gz", nullptr},
    .supports_mosaic = true,
    .probe = has_nifti_signature,
    .is_complete = nifti_is_complete,
    .read = nifti_read,
    .use = USE_ARRAY,
    .table = TABLE_LABELS,
    .write = nifti_write_gz,
};
