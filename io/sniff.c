#include "io/sniff.h"

#include <ctype.h>
#include <strings.h>
#include <sys/stat.h>

#include "core/base/numbers.h"
#include "io/file/input.h"
#include "io/formats.h"

// Prose has a few digits, and even a table under a long preamble has many.
static bool is_mostly_numbers(const Input *input) {
    int64_t digit_count = 0, visible_count = 0;
    for (int64_t i = 0; i < min64(input->size, INPUT_HEAD_BYTES); i++) {
        digit_count += isdigit(input->head[i]) != 0;
        visible_count += !isspace(input->head[i]);
    }
    return 4 * digit_count > visible_count;
}

static bool has_data_header(const Input *input, const Format *requested_format) {
    Error ignored;
    const Format *format = format_detect(input, &ignored);
    if (requested_format == &raw_format)
        return !format || !format->is_text;
    return format && (!requested_format || format == requested_format) &&
           (!format->is_text || is_mostly_numbers(input));
}

bool io_is_data_file(const char *path, const char *format_name) {
    const Format *extension_format = strcasecmp(path_get_extension(path), ".txt") == 0
                                         ? nullptr
                                         : format_find_by_extension(path);
    const Format *requested_format = format_name ? format_find_by_name(format_name) : nullptr;
    if (extension_format && extension_format->read &&
        (requested_format ? extension_format == requested_format : extension_format != &raw_format))
        return true;
    struct stat status;
    if (stat(path, &status) != 0 || status.st_size == 0)
        return false;
    Input input;
    Error ignored;
    const bool is_data =
        !input_open(&input, path, &ignored) || has_data_header(&input, requested_format);
    input_close(&input);
    return is_data;
}
