#include "io/format.h"
#include "io/mat/header.h"
#include "io/mat/mat.h"

static bool has_mat_signature(const Input *input) {
    return mat_get_version(input) != MAT_VERSION_NONE;
}

const Format mat_format = {
    .name = "mat",
    .extensions = (const char *const[]){"mat", nullptr},
    .requires_flat_names = true,
    .use = USE_ALL,
    .table = TABLE_COLUMNS,
    .probe = has_mat_signature,
    .is_complete = mat_is_complete,
    .read = mat_read,
    .write = mat_write,
};
