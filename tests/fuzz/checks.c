// Checks for faults that the sanitizers do not detect.
#include <errno.h>
#include <poll.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "core/base/memory.h"
#include "tests/fuzz/fuzz.h"

void report_fault(const char *message) {
    __sanitizer_report_error_summary(message); // libFuzzer may have closed standard error
    abort();
}

uint64_t get_open_fd_mask(void) {
    enum { FD_COUNT = 64 };
    struct pollfd files[FD_COUNT];
    for (int fd = 0; fd < FD_COUNT; fd++)
        files[fd] = (struct pollfd){.fd = fd};
    poll(files, FD_COUNT, 0);
    uint64_t mask = 0;
    for (int fd = 0; fd < FD_COUNT; fd++)
        mask |= (uint64_t)!(files[fd].revents & POLLNVAL) << fd;
    return mask;
}

int __real_close(int fd);

// In a batch, the second close could hit a file that another thread has just opened.
int __wrap_close(int fd) {
    const int result = __real_close(fd);
    require(result == 0 || errno != EBADF, "a file is closed twice");
    return result;
}

pid_t __real_waitpid(pid_t pid, int *status, int options);

// gsig reports a worker's exit as a damaged file, even if a sanitizer caused it.
pid_t __wrap_waitpid(pid_t pid, int *status, int options) {
    enum { SANITIZER_EXIT_STATUS = 1 };
    const pid_t result = __real_waitpid(pid, status, options);
    if (result > 0 && status && WIFEXITED(*status))
        require(WEXITSTATUS(*status) != SANITIZER_EXIT_STATUS,
                "a sanitizer stopped a worker process; replay with ASAN_OPTIONS=log_path=report");
    return result;
}

void *__real_memory_alloc(int64_t count, int64_t size, Error *err);

// memory_alloc rounds a size up, which would hide a short overrun. The linker sends calls here.
void *__wrap_memory_alloc(int64_t count, int64_t size, Error *err) {
    enum { GUARD_BYTES = 64 };
    const int64_t bytes = multiply_sizes(count, size);
    if (bytes < 0 || bytes > INT64_MAX - GUARD_BYTES)
        return __real_memory_alloc(count, size, err);
    char *block = __real_memory_alloc(bytes + GUARD_BYTES, 1, err);
    if (block) {
        __asan_unpoison_memory_region(block, bytes);
        __asan_poison_memory_region(block + bytes, GUARD_BYTES);
    }
    return block;
}

void *__wrap_memory_alloc_zeroed(int64_t count, int64_t size, Error *err) {
    void *block = __wrap_memory_alloc(count, size, err);
    return block ? memset(block, 0, count * size) : nullptr;
}
