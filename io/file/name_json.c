#include "io/file/name_json.h"

#include <limits.h>
#include <stdio.h>

json_t *file_name_to_json(const char *name) {
    json_t *text = json_string(name);
    if (text)
        return text;
    char escaped[4 * PATH_MAX], *cursor = escaped;
    for (const unsigned char *byte = (const unsigned char *)name; *byte; byte++)
        cursor += sprintf(cursor, *byte < 0x80 ? "%c" : "\\x%02x", *byte);
    return json_string(escaped);
}
