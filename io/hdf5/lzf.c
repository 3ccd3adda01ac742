// The decoder of h5py's LZF filter, which libhdf5 does not include.
#include <stdlib.h>
#include <string.h>

#include "io/hdf5/library.h"

enum { LZF_FILTER_ID = 32000, CHUNK_BYTES_PARAMETER = 2, MAX_LZF_RATIO = 88 };

// A control byte below 32 precedes 1 to 32 literals. Any other holds a match's length in its top
// three bits, extended by a byte if they are all set, and the high bits of its distance.
// Returns the decoded size, or 0 if the input is invalid or exceeds `capacity`.
static size_t decode_lzf(const unsigned char *in, size_t in_size, unsigned char *out,
                         size_t capacity) {
    const unsigned char *end = in + in_size;
    size_t size = 0;
    while (in < end) {
        const size_t control = *in++;
        if (control < 32) {
            const size_t literal_count = control + 1;
            if (literal_count > (size_t)(end - in) || literal_count > capacity - size)
                return 0;
            memcpy(out + size, in, literal_count);
            in += literal_count;
            size += literal_count;
            continue;
        }
        size_t length = (control >> 5) + 2;
        if (length == 9 && in < end)
            length += *in++;
        if (in == end)
            return 0;
        const size_t distance = ((control & 31) << 8) + *in++ + 1;
        if (distance > size || length > capacity - size)
            return 0;
        // A match may overlap its own output, so it is copied one period at a time.
        for (size_t copied = 0; copied < length; copied += distance) {
            const size_t count = length - copied < distance ? length - copied : distance;
            memcpy(out + size + copied, out + size - distance, count);
        }
        size += length;
    }
    return size;
}

static size_t apply_filter(unsigned flags, size_t parameter_count, const unsigned parameters[],
                           size_t in_size, size_t *buffer_size, void **buffer) {
    if (!(flags & H5Z_FLAG_REVERSE) || in_size == 0)
        return 0;
    // An earlier filter may add a header or a checksum to the chunk.
    enum { FILTER_OVERHEAD_BYTES = 64 };
    size_t capacity = in_size * MAX_LZF_RATIO;
    if (parameter_count > CHUNK_BYTES_PARAMETER && parameters[CHUNK_BYTES_PARAMETER] > 0)
        capacity = (size_t)parameters[CHUNK_BYTES_PARAMETER] + FILTER_OVERHEAD_BYTES;
    unsigned char *decoded = malloc(capacity);
    const size_t size = decoded ? decode_lzf(*buffer, in_size, decoded, capacity) : 0;
    if (size == 0) {
        free(decoded);
        return 0;
    }
    hdf5.H5free_memory(*buffer);
    *buffer = decoded;
    *buffer_size = capacity;
    return size;
}

void hdf5_register_lzf(void) {
    static const H5Z_class2_t filter = {.version = H5Z_CLASS_T_VERS,
                                        .id = LZF_FILTER_ID,
                                        .decoder_present = 1,
                                        .name = "lzf",
                                        .filter = apply_filter};
    hdf5.H5Zregister(&filter);
}
