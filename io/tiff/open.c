// Opens libtiff handles, and converts their diagnostics to error values.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "io/tiff/tiff.h"

enum { MESSAGE_BYTES = 256 };

// The client info of each handle: its first error message since the last check.
static const char message_key[] = "gsig";

// libtiff drops an optional tag whose value is out of range, which is not an error here.
// A nonzero result keeps the message from libtiff's global handlers, which print.
static int record_error(TIFF *, void *state, const char *module, const char *format,
                        va_list arguments) {
    char *message = state;
    if (!message[0] && !(module && strcmp(module, "_TIFFVSetField") == 0))
        vsnprintf(message, MESSAGE_BYTES, format, arguments);
    return 1;
}

// Most warnings concern private tags. These mean that libtiff substitutes pixels or drops a tag.
static int record_warning(TIFF *tiff, void *state, const char *module, const char *format,
                          va_list arguments) {
    static const char *const decoders[] = {"JPEGLib", "LibJpeg", "PackBits", "Fax"};
    bool is_error = strstr(format, "IO error") || strstr(format, "Improper JPEG");
    for (int i = 0; module && i < COUNT_OF(decoders); i++)
        is_error |= strncmp(module, decoders[i], strlen(decoders[i])) == 0;
    return is_error ? record_error(tiff, state, module, format, arguments) : 1;
}

static bool fail_damaged(const char *message, Error *err) {
    return fail(err, "is a truncated or damaged TIFF: %s",
                message[0] ? message : "its structure is inconsistent");
}

static TIFF *open_handle(int fd, const char *mode, TIFFOpenOptions *options, char *message) {
    const int copy = duplicate_descriptor(fd);
    if (copy < 0)
        return nullptr;
    TIFFOpenOptionsSetErrorHandlerExtR(options, record_error, message);
    TIFFOpenOptionsSetWarningHandlerExtR(options, record_warning, message);
    TIFF *tiff = TIFFFdOpenExt(copy, "TIFF", mode, options);
    if (tiff)
        TIFFSetClientInfo(tiff, message, message_key);
    else
        close(copy);
    return tiff;
}

TIFF *tiff_open(int fd, const char *mode, Error *err) {
    char *message = calloc(MESSAGE_BYTES, 1);
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    TIFF *tiff = message && options ? open_handle(fd, mode, options, message) : nullptr;
    TIFFOpenOptionsFree(options);
    if (tiff)
        return tiff;
    fail_damaged(message ? message : "not enough memory", err);
    free(message);
    return nullptr;
}

void tiff_close(TIFF *tiff) {
    if (!tiff)
        return;
    char *message = TIFFGetClientInfo(tiff, message_key);
    TIFFClose(tiff);
    free(message);
}

bool tiff_check_status(TIFF *tiff, bool succeeded, Error *err) {
    char *message = TIFFGetClientInfo(tiff, message_key);
    if (succeeded && !message[0])
        return true;
    fail_damaged(message, err);
    message[0] = '\0';
    return false;
}

bool tiff_select_directory(TIFF *tiff, uint64_t offset, Error *err) {
    if (TIFFCurrentDirOffset(tiff) == offset)
        return true;
    return tiff_check_status(tiff, TIFFSetSubDirectory(tiff, offset), err);
}
