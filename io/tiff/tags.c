// Private tags. How libtiff passes their values depends on whether its version knows them.
#include "io/tiff/tags.h"

#include <string.h>

int64_t tiff_get_values(TIFF *tiff, uint32_t tag, TIFFDataType type, const void **values) {
    const TIFFField *field = TIFFFindField(tiff, tag, type);
    if (!field)
        return 0;
    if (!TIFFFieldPassCount(field)) {
        if (type != TIFF_ASCII || !TIFFGetField(tiff, tag, values))
            return 0;
        return (int64_t)strlen(*values) + 1;
    }
    if (TIFFFieldReadCount(field) == TIFF_VARIABLE2) {
        uint32_t count = 0;
        return TIFFGetField(tiff, tag, &count, values) ? count : 0;
    }
    uint16_t count = 0;
    return TIFFGetField(tiff, tag, &count, values) ? count : 0;
}

bool tiff_set_values(TIFF *tiff, uint32_t tag, const char *name, TIFFDataType type,
                     const void *values, int64_t count) {
    const short length = type == TIFF_ASCII ? TIFF_VARIABLE : TIFF_VARIABLE2;
    const TIFFFieldInfo definition = {.field_tag = tag,
                                      .field_readcount = length,
                                      .field_writecount = length,
                                      .field_type = type,
                                      .field_bit = FIELD_CUSTOM,
                                      .field_oktochange = true,
                                      .field_passcount = type != TIFF_ASCII,
                                      .field_name = (char *)name};
    if (!TIFFFindField(tiff, tag, TIFF_ANY) && TIFFMergeFieldInfo(tiff, &definition, 1) != 0)
        return false;
    if (!TIFFFieldPassCount(TIFFFieldWithTag(tiff, tag)))
        return TIFFSetField(tiff, tag, values);
    return TIFFSetField(tiff, tag, (uint32_t)count, values);
}
