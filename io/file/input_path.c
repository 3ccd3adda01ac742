#include "io/file/input_path.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/runtime.h"
#include "io/file/fd_path.h"

int temporary_create_in_tmpdir(TemporaryFile *temporary) {
    const char *directory = runtime_get_settings()->temporary_directory;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/gsig-%d", directory && *directory ? directory : "/tmp",
             getpid());
    return temporary_create(temporary, path, 0600);
}

bool input_resolve_path(const Input *input, TemporaryFile *name, Error *err) {
    if (realpath(get_fd_path(input->fd).text, name->path))
        return true;
    const int fd = temporary_create_in_tmpdir(name);
    const bool ok =
        (fd >= 0 && input_copy_range(input, 0, input->size, fd)) ||
        fail(err, "HDF5 from a pipe needs a copy in TMPDIR: %s; give a file", strerror(errno));
    if (fd >= 0)
        close(fd);
    return ok;
}
