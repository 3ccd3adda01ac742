#include "io/audio/library.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define SYMBOL(name) FUNCTION_SYMBOL(sndfile, name)

Sndfile sndfile;

static Library library = {.id = LIBRARY_SNDFILE,
                          .symbols = (const Symbol[]){SNDFILE_FUNCTIONS(SYMBOL){}}};

// libsndfile keeps the cause of a failed open in globals, which every open resets.
static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;

bool sndfile_load(Error *err) {
    return library_load(&library, err);
}

static SNDFILE *check_opened(SNDFILE *file, int mode, Error *err) {
    if (!file)
        error_set(err, ERROR_FAILURE, "%s: %s",
                  mode == SFM_READ ? "is damaged or unsupported audio" : "cannot write",
                  sndfile.sf_strerror(nullptr));
    return file;
}

SNDFILE *sndfile_open(int fd, SF_INFO *info, Error *err) {
    *info = (SF_INFO){};
    // `fd` is duplicated, because a failed sf_open_fd closes its descriptor.
    const int copy = lseek(fd, 0, SEEK_SET) == 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0) {
        error_set(err, ERROR_FAILURE, "cannot read: %s", strerror(errno));
        return nullptr;
    }
    pthread_mutex_lock(&open_lock);
    SNDFILE *file = check_opened(sndfile.sf_open_fd(copy, SFM_READ, info, SF_TRUE), SFM_READ, err);
    pthread_mutex_unlock(&open_lock);
    return file;
}

SNDFILE *sndfile_open_virtual(SF_VIRTUAL_IO *callbacks, int mode, SF_INFO *info, void *state,
                              Error *err) {
    pthread_mutex_lock(&open_lock);
    SNDFILE *file = check_opened(sndfile.sf_open_virtual(callbacks, mode, info, state), mode, err);
    pthread_mutex_unlock(&open_lock);
    return file;
}
