// The /proc path of an open file, even an unlinked one, for calls that take no descriptor.
#pragma once

#include <stdio.h>

typedef struct {
    char text[32];
} FdPath;

static inline FdPath get_fd_path(int fd) {
    FdPath path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}
