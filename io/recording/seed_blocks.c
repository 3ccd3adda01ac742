#include "io/recording/seed_blocks.h"

#include <ctype.h>
#include <string.h>

enum { SEQUENCE_DIGITS = 6, RECORD_TYPE = 6, RESERVED = 7, FIRST_BLOCKETTE = 8 };
enum { HOUR = 24, MINUTE, SECOND };

static bool is_padding(unsigned char byte) {
    return byte == ' ' || byte == '\0';
}

static bool has_sequence_number(const unsigned char *block) {
    for (int i = 0; i < SEQUENCE_DIGITS; i++)
        if (!isdigit(block[i]) && !is_padding(block[i]))
            return false;
    return true;
}

// The fixed header of a data record has no magic number, so its fields are validated.
bool seed_is_data_header(const unsigned char *block) {
    if (!has_sequence_number(block) || !is_padding(block[RESERVED]))
        return false;
    if (!block[RECORD_TYPE] || !strchr("DRQM", block[RECORD_TYPE]))
        return false;
    return block[HOUR] < 24 && block[MINUTE] < 60 && block[SECOND] <= 60;
}

// Its first blockette has a number from 005 to 012.
bool seed_is_volume_header(const unsigned char *block) {
    const unsigned char *number = block + FIRST_BLOCKETTE;
    return has_sequence_number(block) && memcmp(block + RECORD_TYPE, "V 0", 3) == 0 &&
           isdigit(number[1]) && isdigit(number[2]);
}

bool seed_is_blank(const unsigned char *block) {
    for (int i = SEQUENCE_DIGITS; i < SEED_BLOCK_BYTES; i++)
        if (!is_padding(block[i]))
            return false;
    return has_sequence_number(block);
}

bool seed_is_text(const unsigned char *block) {
    for (int i = 0; i < SEED_BLOCK_BYTES; i++)
        if (block[i] < ' ' && block[i] != '\0' && !isspace(block[i]))
            return false;
    return true;
}
