#include <math.h>

#include "core/base/numbers.h"
#include "io/file/gzip.h"
#include "io/fits/cards.h"
#include "io/fits/fits.h"

static bool has_fits_signature(const Input *input) {
    static const char signature[] = "SIMPLE  =";
    char head[sizeof signature - 1];
    gzip_peek(input, head, sizeof head);
    return memcmp(head, signature, sizeof head) == 0;
}

// Reads the primary header, and computes the size of that HDU with its padding.
static bool compute_hdu_bytes(ByteSource *source, double *bytes, Error *err) {
    char card[CARD_BYTES + 1] = "";
    double data_bytes = 1;
    int64_t header_bytes = 0;
    for (; !card_has_keyword(card, "END"); header_bytes += CARD_BYTES) {
        if (!source->read(source, card, CARD_BYTES, err))
            return false;
        const IndexedKeyword keyword = card_parse_keyword(card);
        if (card_has_keyword(card, "BITPIX"))
            data_bytes *= fabs(card_get_number(card)) / 8;
        else if (keyword.first && strcmp(keyword.stem, "NAXIS") == 0)
            data_bytes *= card_get_number(card);
    }
    *bytes = (double)round_up(header_bytes, FITS_BLOCK_BYTES) +
             ceil(data_bytes / FITS_BLOCK_BYTES) * FITS_BLOCK_BYTES;
    return true;
}

bool fits_is_complete(const Input *input, Error *err) {
    const bool is_gzip = input_is_gzip(input);
    ByteSource *source = is_gzip ? gzip_source_open(input, err) : byte_source_open(input, err);
    if (!source)
        return false;
    double bytes = 0;
    const bool ok = compute_hdu_bytes(source, &bytes, err);
    source->destroy(source);
    if (!ok || !(bytes > 0 && bytes < 0x1p62))
        return false;
    if (!is_gzip)
        return (double)input->size == bytes;
    // A gzip file ends in its inflated size, modulo 2^32.
    const uint32_t trailer = (uint32_t)(int64_t)bytes;
    return input_has_trailing_magic(input, sizeof trailer, (const char *)&trailer, sizeof trailer,
                                    err);
}

const Format fits_format = {
    .name = "fits",
    .extensions = (const char *const[]){"fits", "fit", "fts", "fz", nullptr},
    .supports_mosaic = true,
    .probe = has_fits_signature,
    .is_complete = fits_is_complete,
    .read = fits_read,
    .use = USE_ARRAY,
    .table = TABLE_LABELS,
    .write = fits_write_image,
};

const Format fits_gz_format = {
    .name = "fits.gz",
    .extensions = (const char *const[]){"fits.gz", "fit.gz", "fts.gz", nullptr},
    .supports_mosaic = true,
    .probe = has_fits_signature,
    .is_complete = fits_is_complete,
    .read = fits_read,
    .use = USE_ARRAY,
    .table = TABLE_LABELS,
    .write = fits_write_gz,
};
