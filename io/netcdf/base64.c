#include "io/netcdf/base64.h"

#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"

enum { DIGIT_BITS = 6, DIGIT_COUNT = 1 << DIGIT_BITS };

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

json_t *base64_encode(const void *bytes, int64_t size, Error *err) {
    const uint8_t *in = bytes;
    const int64_t length = ceil_div(8 * size, DIGIT_BITS);
    char *text = memory_alloc(length, 1, err);
    if (!text)
        return nullptr;
    for (int64_t index = 0; index < length; index++) {
        const int64_t bit = index * DIGIT_BITS;
        const int pair = in[bit / 8] << 8 | (bit / 8 + 1 < size ? in[bit / 8 + 1] : 0);
        text[index] = digits[(pair >> (16 - DIGIT_BITS - bit % 8)) % DIGIT_COUNT];
    }
    json_t *string = json_stringn_nocheck(text, length);
    memory_free(text);
    if (!string)
        error_set(err, ERROR_FAILURE, "not enough memory");
    return string;
}

bool base64_decode(const json_t *text, void *bytes, int64_t size) {
    const uint8_t *in = (const uint8_t *)json_string_value(text);
    const int64_t length = (int64_t)json_string_length(text);
    if (!in || length != ceil_div(8 * size, DIGIT_BITS))
        return false;
    uint8_t values[UINT8_MAX + 1];
    memset(values, DIGIT_COUNT, sizeof values);
    for (int value = 0; value < DIGIT_COUNT; value++)
        values[(uint8_t)digits[value]] = value;
    uint8_t *out = bytes;
    uint32_t pending = 0;
    int pending_bits = 0;
    for (int64_t index = 0; index < length; index++) {
        if (values[in[index]] == DIGIT_COUNT)
            return false;
        pending = pending << DIGIT_BITS | values[in[index]];
        pending_bits += DIGIT_BITS;
        if (pending_bits >= 8) {
            pending_bits -= 8;
            *out++ = (uint8_t)(pending >> pending_bits);
        }
    }
    return true;
}
