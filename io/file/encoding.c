#include "io/file/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <jansson.h>
#include <string.h>

bool text_convert(const char *from_encoding, const char *to_encoding, const void *text, size_t size,
                  void *out, size_t capacity, Error *err) {
    iconv_t converter = iconv_open(to_encoding, from_encoding);
    if ((intptr_t)converter == -1)
        return fail(err, "cannot decode %s: %s", from_encoding, strerror(errno));
    const bool ok =
        iconv(converter, &(char *){(char *)text}, &size, &(char *){out}, &capacity) != (size_t)-1;
    iconv_close(converter);
    return ok || fail(err, "its text is not %s", from_encoding);
}

bool is_utf8(const char *text, size_t length) {
    json_t *string = json_stringn(text, length);
    const bool is_valid = string != nullptr;
    json_decref(string);
    return is_valid;
}

void unit_set_if_valid(char unit[MAX_UNIT], const char *name, size_t length) {
    if (length < MAX_UNIT && is_utf8(name, length))
        *(char *)mempcpy(unit, name, length) = '\0';
}
