// Path helpers. The path "-" means standard input or output.
#pragma once

#include <fcntl.h>
#include <string.h>
#include <strings.h>

// The largest pipe buffer that Linux allows an unprivileged user, in bytes.
enum { PIPE_CAPACITY = 1 << 20 };

// Like dup, but a program that the host executes does not inherit the result.
static inline int duplicate_descriptor(int fd) {
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

// Whether a path means standard input or output.
static inline bool is_standard_stream(const char *path) {
    return strcmp(path, "-") == 0;
}

// Returns the name of an input for messages.
static inline const char *get_input_display_name(const char *path) {
    return is_standard_stream(path) ? "standard input" : path;
}

// Returns the extension with its dot, including compound ones such as ".nii.gz", or the end of
// `path` if it has none.
static inline const char *path_get_extension(const char *path) {
    static const char *const compound_extensions[] = {".nii.gz", ".fits.gz", ".fit.gz", ".fts.gz"};
    const size_t length = strlen(path);
    for (size_t i = 0; i < sizeof compound_extensions / sizeof *compound_extensions; i++) {
        const size_t extension_length = strlen(compound_extensions[i]);
        if (length >= extension_length &&
            strcasecmp(path + length - extension_length, compound_extensions[i]) == 0)
            return path + length - extension_length;
    }
    const char *dot = strrchr(basename(path), '.');
    return dot ? dot : path + length;
}
