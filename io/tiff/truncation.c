// Detects truncation by comparing the offsets in a TIFF's tags with the file size.
#include "io/tiff/tiff.h"

bool tiff_check_next_offset(TIFF *tiff, const Input *input, Error *err) {
    const bool is_bigtiff = TIFFIsBigTIFF(tiff);
    const int64_t count_bytes = is_bigtiff ? 8 : 2, tag_bytes = is_bigtiff ? 20 : 12,
                  link_bytes = is_bigtiff ? 8 : 4;
    const int64_t start = (int64_t)TIFFCurrentDirOffset(tiff);
    uint16_t tag_count = 0;
    if (!input_read(input, start + (TIFFIsBigEndian(tiff) ? count_bytes - 2 : 0), &tag_count, 2,
                    err))
        return false;
    if (TIFFIsByteSwapped(tiff))
        TIFFSwabShort(&tag_count);
    return start + count_bytes + tag_count * tag_bytes + link_bytes <= input->size ||
           fail(err, "is truncated");
}

uint32_t tiff_get_block_count(TIFF *tiff) {
    return TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
}

bool tiff_block_is_inside(TIFF *tiff, uint32_t block, uint64_t file_size) {
    const uint64_t offset = TIFFGetStrileOffset(tiff, block);
    return offset <= file_size && TIFFGetStrileByteCount(tiff, block) <= file_size - offset;
}

static bool is_page_complete(TIFF *tiff, const Input *input, Error *err) {
    for (uint32_t block = 0, count = tiff_get_block_count(tiff); block < count; block++)
        if (!tiff_block_is_inside(tiff, block, input->size))
            return false;
    return tiff_check_next_offset(tiff, input, err);
}

bool tiff_is_complete(const Input *input, Error *err) {
    TIFF *tiff = tiff_open(input->fd, "rm", err);
    if (!tiff)
        return false;
    bool is_complete = is_page_complete(tiff, input, err);
    while (is_complete && !TIFFLastDirectory(tiff))
        is_complete = TIFFReadDirectory(tiff) && is_page_complete(tiff, input, err);
    is_complete = tiff_check_status(tiff, is_complete, err);
    tiff_close(tiff);
    return is_complete;
}
