// Preloaded, it refuses allocation number FAIL_ALLOCATION of a process; given 0, it counts them.
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

// glibc's own entry points: dlsym would allocate.
void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *block, size_t size) __asm__("__libc_realloc");
void *real_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");

static atomic_long count;
static long doomed = -1;

__attribute__((constructor)) static void begin(void) {
    const char *text = getenv("FAIL_ALLOCATION");
    doomed = text ? strtol(text, nullptr, 10) : -1;
    count = 0;
}

__attribute__((destructor)) static void end(void) {
    if (doomed == 0)
        fprintf(stderr, "%ld\n", count);
}

static bool refuses(void) {
    if (++count != doomed)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) {
    return refuses() ? nullptr : real_malloc(size);
}

void *calloc(size_t nmemb, size_t size) {
    return refuses() ? nullptr : real_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size) {
    return refuses() ? nullptr : real_realloc(ptr, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    return refuses() ? nullptr : real_memalign(alignment, size);
}
