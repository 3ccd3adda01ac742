#include <ctype.h>
#include <string.h>

#include "core/base/numbers.h"
#include "io/recording/mseed.h"
#include "io/recording/seed_blocks.h"

static bool is_mseed(const Input *input) {
    enum { FIXED_HEADER_BYTES = 48 };
    if (input->size < FIXED_HEADER_BYTES)
        return false;
    if (seed_is_volume_header(input->head))
        return true;
    // Noise records may come first, and one may fill the head.
    unsigned char block[SEED_BLOCK_BYTES];
    memcpy(block, input->head, sizeof block);
    enum { MAX_NOISE_BYTES = 1 << 16 };
    const int64_t last_offset = min64(input->size - SEED_BLOCK_BYTES, MAX_NOISE_BYTES);
    const bool is_numbered = isdigit(block[0]);
    for (int64_t offset = SEED_BLOCK_BYTES;
         is_numbered && offset <= last_offset && seed_is_blank(block); offset += SEED_BLOCK_BYTES)
        if (!input_read(input, offset, block, sizeof block, &(Error){}))
            return false;
    return seed_is_data_header(block);
}

const Format mseed_format = {
    .name = "mseed",
    .extensions = (const char *const[]){"mseed", "miniseed", "seed", nullptr},
    .probe = is_mseed,
    .read = mseed_read,
};
