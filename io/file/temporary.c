#include "io/file/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <lzma.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/runtime.h"

// A signal handler cannot take a lock. So the files and the list change only between begin_change
// and end_change, where signals are blocked, and a handler waits until no thread is there.
typedef struct {
    pthread_mutex_t lock;
    TemporaryFile *head;
    atomic_int changing_thread_count;
    atomic_bool is_abandoned;
} TemporaryList;

static const StateKind list_kind = {SCOPE_RUNTIME, sizeof(TemporaryList), nullptr};

// Once a handler has started, the process must end by its signal and not by this thread's exit.
static void leave_change(TemporaryList *list) {
    list->changing_thread_count--;
    while (list->is_abandoned)
        pause();
}

// Returns the previous signal mask.
static sigset_t begin_change(void) {
    TemporaryList *list = runtime_get_state(&list_kind);
    sigset_t all_signals;
    sigset_t previous_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_BLOCK, &all_signals, &previous_mask);
    list->changing_thread_count++;
    if (list->is_abandoned)
        leave_change(list);
    return previous_mask;
}

static void end_change(TemporaryFile *temporary, bool exists, const sigset_t *previous_mask) {
    TemporaryList *list = runtime_get_state(&list_kind);
    pthread_mutex_lock(&list->lock);
    TemporaryFile **link = &list->head;
    while (*link && *link != temporary)
        link = &(*link)->next;
    if (exists != temporary->exists) {
        *link = exists ? temporary : temporary->next;
        temporary->next = nullptr;
        temporary->exists = exists;
    }
    pthread_mutex_unlock(&list->lock);
    leave_change(list);
    pthread_sigmask(SIG_SETMASK, previous_mask, nullptr);
}

void temporary_abandon_all(const Runtime *runtime) {
    TemporaryList *list = runtime_find_state(runtime, &list_kind);
    if (!list)
        return;
    list->is_abandoned = true;
    while (list->changing_thread_count > 0)
        poll(nullptr, 0, 1);
    for (const TemporaryFile *temporary = list->head; temporary; temporary = temporary->next)
        unlink(temporary->path);
}

// The deterministic name is derived from `target`, so that a later run finds it without a search.
static bool make_temporary_path(char path[PATH_MAX], const char *target, bool is_deterministic) {
    const char *slash = strrchr(target, '/'), *name = slash ? slash + 1 : target;
    uint64_t tag = lzma_crc64((const uint8_t *)name, strlen(name), 0);
    if (!is_deterministic && getrandom(&tag, sizeof tag, 0) < 0)
        return false;
    if (snprintf(path, PATH_MAX, "%.*s.gsig-%016" PRIx64, (int)(name - target), target, tag) <
        PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

// The lock tells other runs that the file is not stale. Returns false if one of them has just
// unlinked it.
static bool lock_if_linked(int fd) {
    struct stat status;
    flock(fd, LOCK_EX);
    return fstat(fd, &status) != 0 || status.st_nlink > 0;
}

// Links `source`, or creates a file if it is nullptr. Returns the result of linkat or open.
static int create_name(TemporaryFile *temporary, const char *target, const char *source, int mode) {
    const sigset_t previous_mask = begin_change();
    int result = -1;
    for (int attempt = 0; attempt < 2 && make_temporary_path(temporary->path, target, !attempt);
         attempt++) {
        result = source ? linkat(AT_FDCWD, source, AT_FDCWD, temporary->path, AT_SYMLINK_FOLLOW)
                        : open(temporary->path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
        if (result >= 0 && !source && !lock_if_linked(result))
            close(result), result = -1, errno = EEXIST;
        if (result >= 0 || errno != EEXIST)
            break;
    }
    end_change(temporary, result >= 0, &previous_mask);
    return result;
}

int temporary_create(TemporaryFile *temporary, const char *target, int mode) {
    return create_name(temporary, target, nullptr, mode);
}

bool temporary_link(TemporaryFile *temporary, const char *target, const char *source) {
    return create_name(temporary, target, source, 0) == 0;
}

bool temporary_rename(TemporaryFile *temporary, const char *target) {
    const sigset_t previous_mask = begin_change();
    const bool is_renamed = rename(temporary->path, target) == 0;
    end_change(temporary, !is_renamed, &previous_mask);
    return is_renamed;
}

void temporary_remove(TemporaryFile *temporary) {
    if (!temporary->exists)
        return;
    const sigset_t previous_mask = begin_change();
    unlink(temporary->path);
    end_change(temporary, false, &previous_mask);
}

void temporary_remove_stale(const char *target) {
    char path[PATH_MAX];
    const int fd =
        make_temporary_path(path, target, true) ? open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    struct stat open_status, path_status;
    const bool is_in_use = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!is_in_use && fstat(fd, &open_status) == 0 && lstat(path, &path_status) == 0 &&
        open_status.st_ino == path_status.st_ino)
        unlink(path);
    close(fd);
}
