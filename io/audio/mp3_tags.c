// The parts of an MP3 that are read without libmpg123.
#include "io/audio/mp3.h"

#include <string.h>

bool mp3_has_bytes_at(const Input *input, int64_t offset, const void *expected, int count) {
    char found[MP3_FRAME_HEADER_BYTES];
    return input_read(input, offset, found, count, &(Error){}) &&
           memcmp(found, expected, count) == 0;
}

// An ID3v2 tag has its size in four bytes of seven bits. Some taggers leave zeros after it.
int64_t mp3_skip_id3_tags(const Input *input, int64_t offset) {
    enum { HAS_FOOTER = 0x10, MAX_PADDING_BYTES = 1 << 16 };
    unsigned char tag[10];
    while (input_read(input, offset, tag, sizeof tag, &(Error){}) && memcmp(tag, "ID3", 3) == 0)
        offset += (int64_t)sizeof tag * (tag[5] & HAS_FOOTER ? 2 : 1) +
                  (tag[6] << 21 | tag[7] << 14 | tag[8] << 7 | tag[9]);
    for (int padding_bytes = 0;
         padding_bytes < MAX_PADDING_BYTES && mp3_has_bytes_at(input, offset, "", 1);
         padding_bytes++)
        offset++;
    return offset;
}

bool input_is_mp3(const Input *input) {
    return mp3_format.probe(input) &&
           !mp3_has_bytes_at(input, mp3_skip_id3_tags(input, 0), "fLaC", 4);
}
