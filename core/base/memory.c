#include "core/base/memory.h"

#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/cache.h"
#include "core/base/numbers.h"
#include "core/base/runtime.h"

enum {
    HEADER_BYTES = 64, // keeps the data on a cache line
    HUGE_PAGE_BYTES = 2 << 20,
    MIN_HUGE_PAGE_BLOCK_BYTES = 1 << 20,
    MAX_TAIL_BYTES = 256 << 10,  // this much in small pages costs about one huge page
    MIN_CACHED_BYTES = 64 << 10, // malloc caches smaller blocks itself
};

typedef struct {
    int64_t bytes, allocated_bytes; // `bytes` is the requested size
    Account *account;
} Header;

typedef struct {
    int64_t limit_bytes;
    _Atomic int64_t machine_bytes; // 0 until it is first needed
} CallMemory;

typedef struct {
    Account *account; // nullptr until memory_set_quota_divisor
    int quota_divisor;
    bool has_failed_allocation;
} ThreadMemory;

static void release_thread_memory(void *state) {
    account_unref(((ThreadMemory *)state)->account);
}

static CallMemory *get_call_memory(void) {
    static const StateKind kind = {.scope = SCOPE_CALL, .size = sizeof(CallMemory)};
    return runtime_get_state(&kind);
}

static ThreadMemory *get_thread_memory(void) {
    static const StateKind kind = {SCOPE_THREAD, sizeof(ThreadMemory), release_thread_memory};
    return runtime_get_state(&kind);
}

static const CacheKind cached_block = {.destroy = free, .max_age = BLOCK_MAX_AGE};

int64_t multiply_sizes(int64_t a, int64_t b) {
    int64_t product = 0;
    return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &product) ? -1 : product;
}

void memory_set_limit(int64_t bytes) {
    get_call_memory()->limit_bytes = bytes;
}

static int64_t apply_limit(int64_t bytes, int64_t limit) {
    return limit ? min64(bytes, limit) : bytes;
}

int64_t memory_get_limit(void) {
    const int64_t call_limit = get_call_memory()->limit_bytes;
    const int64_t runtime_limit = runtime_get_settings()->max_memory;
    return call_limit ? apply_limit(call_limit, runtime_limit) : runtime_limit;
}

static int64_t get_machine_bytes(void) {
    CallMemory *memory = get_call_memory();
    if (!memory->machine_bytes)
        memory->machine_bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return memory->machine_bytes;
}

void memory_set_machine_limit(double bytes) {
    if (bytes < (double)get_machine_bytes())
        get_call_memory()->machine_bytes = (int64_t)bytes;
}

Account *memory_get_account(void) {
    Account *account = get_thread_memory()->account;
    return account ? account : runtime_get_call()->account;
}

int64_t memory_get_headroom(Device device, int64_t device_bytes) {
    const Call *call = runtime_get_call();
    const int64_t runtime_limit = call->settings.max_memory;
    const int64_t runtime_headroom = apply_limit(device_bytes, runtime_limit) -
                                     account_get_bytes(account_get_parent(call->account), device);
    const int64_t limit = memory_get_limit();
    int64_t capacity = apply_limit(device_bytes, limit);
    const int divisor = memory_get_quota_divisor();
    if (divisor == 1)
        return min64(runtime_headroom, capacity - account_get_bytes(call->account, device));
    if (!limit && device == DEVICE_CPU)
        capacity /= 2;
    const int64_t headroom = capacity / divisor - account_get_bytes(memory_get_account(), device);
    return runtime_limit ? min64(runtime_headroom, headroom) : headroom;
}

int64_t memory_get_available_bytes(void) {
    return memory_get_headroom(DEVICE_CPU, get_machine_bytes());
}

void memory_trim_cache(int64_t bytes) {
    const Account *account = runtime_get_call()->account;
    const int64_t used_bytes =
        account_get_bytes(account, DEVICE_CPU) + account_get_bytes(account, DEVICE_CUDA);
    cache_trim(used_bytes + min64(bytes, get_machine_bytes()), memory_get_limit());
}

bool memory_reclaim(void) {
    return cache_clear() || runtime_free_idle_workspaces(runtime_get_call()->runtime);
}

void memory_set_quota_divisor(int divisor) {
    ThreadMemory *memory = get_thread_memory();
    if (!memory->account) // on failure, the quota counts the whole call's allocations
        memory->account = account_create(runtime_get_call()->account);
    memory->quota_divisor = divisor;
}

int memory_get_quota_divisor(void) {
    return (int)max64(1, get_thread_memory()->quota_divisor);
}

void memory_record_allocation_failure(void) {
    get_thread_memory()->has_failed_allocation = true;
}

bool memory_consume_allocation_failure(void) {
    ThreadMemory *memory = get_thread_memory();
    const bool has_failed_allocation = memory->has_failed_allocation;
    memory->has_failed_allocation = false;
    return has_failed_allocation;
}

static Header *acquire_block(int64_t bytes) {
    // The first touch costs several times less per byte in huge pages, but each is zeroed entirely,
    // so a short tail uses small pages.
    const int64_t huge_page_bytes =
        bytes < MIN_HUGE_PAGE_BLOCK_BYTES ? 0 : round_up(bytes - MAX_TAIL_BYTES, HUGE_PAGE_BYTES);
    const int64_t alignment = huge_page_bytes ? HUGE_PAGE_BYTES : HEADER_BYTES;
    // An empty allocation has one byte, so that its address lies inside its block.
    const int64_t allocated_bytes =
        round_up(cache_round_to_size_class(max64(bytes, 1)) + HEADER_BYTES, alignment);
    Header *header = allocated_bytes >= MIN_CACHED_BYTES
                         ? cache_take(&cached_block, allocated_bytes, nullptr)
                         : nullptr;
    if (!header) {
        header = aligned_alloc(alignment, allocated_bytes);
        if (header && huge_page_bytes)
            madvise(header, huge_page_bytes, MADV_HUGEPAGE);
    }
    if (header)
        *header = (Header){bytes, allocated_bytes, memory_get_account()};
    return header;
}

void *memory_alloc(int64_t count, int64_t size, Error *err) {
    const int64_t bytes = multiply_sizes(count, size);
    if (bytes < 0) {
        error_set(err, ERROR_OUT_OF_MEMORY, "too large for any memory");
        return nullptr;
    }
    memory_trim_cache(bytes);
    Header *header = bytes <= memory_get_available_bytes() ? acquire_block(bytes) : nullptr;
    if (header) {
        account_charge(header->account, DEVICE_CPU, bytes);
        return (char *)header + HEADER_BYTES;
    }
    if (memory_reclaim())
        return memory_alloc(count, size, err);
    memory_record_allocation_failure();
    if (bytes > memory_get_available_bytes())
        error_set(err, ERROR_OUT_OF_MEMORY, "not enough memory: needs %s more, and %s leaves %s",
                  format_size(bytes).text,
                  memory_get_limit() ? "--max-memory" : "this machine or job",
                  format_size(memory_get_available_bytes()).text);
    else
        error_set(err, ERROR_OUT_OF_MEMORY, "not enough memory: the system refused %s",
                  format_size(bytes).text);
    return nullptr;
}

void *memory_alloc_zeroed(int64_t count, int64_t size, Error *err) {
    void *block = memory_alloc(count, size, err);
    return block ? memset(block, 0, count * size) : nullptr;
}

void memory_free(void *block) {
    if (!block)
        return;
    Header *header = (Header *)((char *)block - HEADER_BYTES);
    account_refund(header->account, DEVICE_CPU, header->bytes);
    if (header->allocated_bytes >= MIN_CACHED_BYTES)
        cache_put(&cached_block, header->allocated_bytes, header);
    else
        free(header);
}

void memory_copy(void *destination, const void *source, int64_t bytes) {
    enum { TASK_BYTES = 256 << 10 };
    if (bytes <= 4 * TASK_BYTES) {
        memcpy(destination, source, bytes);
        return;
    }
#pragma omp parallel for
    for (int64_t offset = 0; offset < bytes; offset += TASK_BYTES)
        memcpy((char *)destination + offset, (const char *)source + offset,
               min64(TASK_BYTES, bytes - offset));
}

void memory_prefault(void *block, int64_t bytes) {
    enum { PAGE_BYTES = 4096, MAX_SERIAL_THREAD_COUNT = 4 };
    if (bytes < 8 * (int64_t)HUGE_PAGE_BYTES || omp_get_max_threads() <= MAX_SERIAL_THREAD_COUNT)
        return;
#pragma omp parallel for
    for (int64_t offset = 0; offset < bytes; offset += PAGE_BYTES)
        ((char *)block)[offset] = 0;
}

SizeText format_size(int64_t bytes) {
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
    double value = (double)bytes;
    int unit = 0;
    for (; value >= 999.5; unit++)
        value /= 1000;
    SizeText size;
    snprintf(size.text, sizeof size.text, "%.3g %s", value, units[unit]);
    return size;
}
