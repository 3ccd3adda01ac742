// For LD_PRELOAD. With SHIM_NO_TMPFILE set, every file system lacks O_TMPFILE, as NFS does. With
// SHIM_SIGNAL_AT=open, linkat or rename, the process gets signal SHIM_SIGNAL at the worst moment:
// when that call has just made a hidden name, or is about to move one. With SHIM_ROOT set, the
// files of control groups are sought in that folder. With SHIM_NO_XATTR set, no file system can
// store extended attributes.
#undef _FORTIFY_SOURCE // it defines `open` inline

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

static void interrupt(const char *call, const char *path) {
    const char *requested_call = getenv("SHIM_SIGNAL_AT"), *number = getenv("SHIM_SIGNAL");
    if (!requested_call || !number || strcmp(call, requested_call) != 0 || !strstr(path, ".gsig-"))
        return;
    kill(getpid(), (int)strtol(number, nullptr, 10));
    usleep(50 * 1000); // lets a handler on another thread get ahead
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved
int open(const char *path, int flags, ...) {
    const int unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    if (unnamed && getenv("SHIM_NO_TMPFILE")) {
        errno = EOPNOTSUPP;
        return -1;
    }
    char moved[PATH_MAX];
    if (getenv("SHIM_ROOT") && strstr(path, "/cgroup")) {
        snprintf(moved, sizeof moved, "%s%s", getenv("SHIM_ROOT"), path);
        path = moved;
    }
    va_list rest;
    va_start(rest, flags);
    const int mode = unnamed || flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    const int fd = (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    if (fd >= 0)
        interrupt("open", path);
    return fd;
}

int linkat(int from_directory, const char *from, int to_directory, const char *to, int flags) {
    const int result = (int)syscall(SYS_linkat, from_directory, from, to_directory, to, flags);
    if (result == 0)
        interrupt("linkat", to);
    return result;
}

int rename(const char *from, const char *to) {
    interrupt("rename", from);
    return (int)syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}

int setxattr(const char *path, const char *name, const void *value, size_t size, int flags) {
    if (!getenv("SHIM_NO_XATTR"))
        return (int)syscall(SYS_setxattr, path, name, value, size, flags);
    errno = ENOTSUP;
    return -1;
}

int fsetxattr(int fd, const char *name, const void *value, size_t size, int flags) {
    if (!getenv("SHIM_NO_XATTR"))
        return (int)syscall(SYS_fsetxattr, fd, name, value, size, flags);
    errno = ENOTSUP;
    return -1;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
