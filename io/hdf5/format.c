#include "io/hdf5/format.h"

bool hdf5_has_signature(const Input *input) {
    for (size_t offset = 0; offset < INPUT_HEAD_BYTES; offset = offset ? 2 * offset : 512)
        if (input_has_magic(input, offset, "\x89HDF\r\n\x1a\n"))
            return true;
    return false;
}

const Format hdf5_format = {
    .name = "hdf5",
    .extensions = (const char *const[]){"h5", "hdf5", "hdf", nullptr},
    .can_list_arrays = true,
    .probe = hdf5_has_signature,
    .read = hdf5_read,
};
