#include "io/file/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/base/runtime.h"
#include "io/file/fd_path.h"
#include "io/file/input_path.h"

enum { MAX_LINKS = 40, COPY_BYTES = 1 << 16, NEW_FILE_MODE = 0666 };

bool output_locate(const Output *output, Error *err) {
    error_add_location(err, "%s", output->name);
    return false;
}

bool output_fail(const Output *output, Error *err) {
    error_set(err, errno == EPIPE ? ERROR_CLOSED_PIPE : ERROR_FAILURE, "cannot write: %s",
              strerror(errno));
    return output_locate(output, err);
}

// Replaces the last component of `path` with `name`, or all of `path` if `name` is absolute.
static bool replace_name(char path[PATH_MAX], const char *name) {
    const char *slash = strrchr(path, '/');
    const size_t directory_length = slash && name[0] != '/' ? slash + 1 - path : 0;
    if (directory_length + strlen(name) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(path + directory_length, name, strlen(name) + 1);
    return true;
}

// Unlike realpath, this follows a dangling link.
static bool follow_links(char path[PATH_MAX]) {
    for (int depth = 0; depth < MAX_LINKS; depth++) {
        char link[PATH_MAX] = "";
        if (readlink(path, link, sizeof link - 1) < 0)
            return true;
        if (!replace_name(path, link))
            return false;
    }
    errno = ELOOP;
    return false;
}

// Sets `resolved` to the real path of the directory, followed by the file name.
static bool resolve_path(const char *path, char resolved[PATH_MAX]) {
    char target[PATH_MAX] = "", directory[PATH_MAX] = "";
    return replace_name(target, path) && follow_links(target) && replace_name(directory, target) &&
           replace_name(directory, ".") && realpath(directory, resolved) &&
           snprintf(resolved + strlen(resolved), PATH_MAX - strlen(resolved), "/%s",
                    basename(target)) > 0;
}

bool output_paths_are_equivalent(const char *a, const char *b) {
    char paths[2][PATH_MAX];
    return strcmp(a, b) == 0 ||
           (!is_standard_stream(a) && !is_standard_stream(b) && resolve_path(a, paths[0]) &&
            resolve_path(b, paths[1]) && strcmp(paths[0], paths[1]) == 0);
}

void output_remove_stale_temporary(const char *path) {
    char target[PATH_MAX] = "";
    if (replace_name(target, path) && follow_links(target))
        temporary_remove_stale(target);
}

// An O_TMPFILE file leaves nothing behind, however the process ends.
static bool open_in_target_directory(Output *output, const char *path) {
    if (!replace_name(output->target, path) || !follow_links(output->target))
        return false;
    char directory[PATH_MAX];
    memcpy(directory, output->target, PATH_MAX);
    if (!replace_name(directory, "."))
        return false;
    output->fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, NEW_FILE_MODE);
    if (output->fd < 0) // NFS, for example, does not support O_TMPFILE
        output->fd = temporary_create(&output->temporary, output->target, NEW_FILE_MODE);
    return output->fd >= 0;
}

static bool is_standard_output(const struct stat *file) {
    struct stat standard;
    return fstat(runtime_get_settings()->output_descriptor, &standard) == 0 &&
           standard.st_dev == file->st_dev && standard.st_ino == file->st_ino;
}

static bool open_path(Output *output, const char *path) {
    const bool is_stdout = is_standard_stream(path);
    struct stat old_status;
    if (!is_stdout && stat(path, &old_status) != 0)
        return errno == ENOENT && open_in_target_directory(output, path);
    if (is_stdout || is_standard_output(&old_status))
        output->fd = duplicate_descriptor(runtime_get_settings()->output_descriptor);
    else if (!S_ISREG(old_status.st_mode))
        output->fd = open(path, O_WRONLY | O_CLOEXEC);
    else
        return access(path, W_OK) == 0 && open_in_target_directory(output, path) &&
               fchmod(output->fd, old_status.st_mode & ACCESSPERMS) == 0;
    return output->fd >= 0;
}

bool output_open(Output *output, const char *path, Error *err) {
    const char *name = is_standard_stream(path) ? "standard output" : path;
    *output = (Output){.name = name, .fd = -1, .stream = -1};
    if (!open_path(output, path))
        return output_fail(output, err);
    // A pipe buffer of whole blocks lets the reader continue while a block is computed.
    fcntl(output->fd, F_SETPIPE_SZ, PIPE_CAPACITY);
    output->terminal = !output->target[0] && isatty(output->fd);
    return true;
}

bool output_can_rewind(const Output *output) {
    struct stat status;
    return fstat(output->fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0 &&
           !(fcntl(output->fd, F_GETFL) & O_APPEND);
}

bool output_make_seekable(Output *output, Error *err) {
    if (output->target[0])
        return true;
    output->stream = output->fd;
    output->terminal = false;
    output->fd = memfd_create("gsig-output", MFD_CLOEXEC);
    return output->fd >= 0 || output_fail(output, err);
}

bool output_make_named(Output *output, Error *err) {
    if (!output->target[0]) {
        output->stream = output->fd, output->terminal = false;
        output->fd = temporary_create_in_tmpdir(&output->temporary);
    } else if (!output->temporary.exists) {
        struct stat old_status;
        const int old_fd = output->fd;
        output->fd = fstat(old_fd, &old_status) == 0
                         ? temporary_create(&output->temporary, output->target, NEW_FILE_MODE)
                         : -1;
        if (output->fd >= 0)
            fchmod(output->fd, old_status.st_mode & ACCESSPERMS);
        const int saved_errno = errno;
        close(old_fd);
        errno = saved_errno;
    }
    if (output->fd < 0)
        return output_fail(output, err);
    flock(output->fd, LOCK_UN);
    return true;
}

static bool write_all(int fd, const char *bytes, int64_t count) {
    for (int64_t written_count = 0; written_count < count;) {
        const ssize_t length =
            TEMP_FAILURE_RETRY(write(fd, bytes + written_count, count - written_count));
        if (length < 0)
            return false;
        written_count += length;
    }
    return true;
}

bool output_write(Output *output, const void *bytes, int64_t count, Error *err) {
    const RuntimeSettings *settings = runtime_get_settings();
    const bool locks_terminal = output->terminal && count > 0 && settings->lock_terminal;
    if (locks_terminal)
        settings->lock_terminal(settings->user_data);
    const bool ok = write_all(output->fd, bytes, count) || output_fail(output, err);
    if (locks_terminal)
        settings->unlock_terminal(settings->user_data, ((const char *)bytes)[count - 1] == '\n');
    return ok;
}

static bool copy_to_stream(const Output *output) {
    char buffer[COPY_BYTES];
    for (ssize_t offset = 0, count; (count = pread(output->fd, buffer, sizeof buffer, offset));
         offset += count)
        if (count < 0 || !write_all(output->stream, buffer, count))
            return false;
    return true;
}

static bool replace_target(Output *output) {
    const FdPath proc_path = get_fd_path(output->fd);
    flock(output->fd, LOCK_EX); // see temporary_remove_stale
    if (!output->temporary.exists) {
        // A temporary name, which SIGKILL could leave behind, is needed only if the target exists.
        if (linkat(AT_FDCWD, proc_path.text, AT_FDCWD, output->target, AT_SYMLINK_FOLLOW) == 0)
            return true;
        if (errno != EEXIST || !temporary_link(&output->temporary, output->target, proc_path.text))
            return false;
    }
    // A network file system may report a full disk only on close. Closing a duplicate keeps the
    // lock.
    return close(duplicate_descriptor(output->fd)) == 0 &&
           temporary_rename(&output->temporary, output->target);
}

bool output_commit(Output *output, Error *err) {
    if (output->target[0])
        return replace_target(output) || output_fail(output, err);
    return output->stream < 0 || copy_to_stream(output) || output_fail(output, err);
}

void output_close(Output *output) {
    // A process that another thread has just forked would keep the lock, which HDF5 readers obey.
    if (output->fd >= 0 && output->target[0])
        flock(output->fd, LOCK_UN);
    if (output->fd >= 0)
        close(output->fd);
    if (output->stream >= 0)
        close(output->stream);
    temporary_remove(&output->temporary);
}
