// Host allocations whose size depends on the data. They count against the limits of the call and
// its Runtime.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/base/account.h"
#include "core/base/error.h"

// Returns a * b, or -1 if either is negative or the product overflows, so that calls nest.
int64_t multiply_sizes(int64_t a, int64_t b);

// Allocates `count` uninitialised elements of `size` bytes, aligned to 64 bytes. Returns nullptr if
// the size overflows or exceeds the available memory.
void *memory_alloc(int64_t count, int64_t size, Error *err);
void *memory_alloc_zeroed(int64_t count, int64_t size, Error *err);
// Safe on any thread, bound or not, even after the Runtime is destroyed.
void memory_free(void *block);

// A parallel memcpy.
void memory_copy(void *destination, const void *source, int64_t bytes);
// Faults in the pages of a new block in parallel, before few threads fill it.
void memory_prefault(void *block, int64_t bytes);

// Limits this call's host memory, and its GPU memory separately; 0 for no limit.
void memory_set_limit(int64_t bytes);
// Lowers this call's total host memory to `bytes`, the cgroup limit, which may be infinite.
void memory_set_machine_limit(double bytes);
// Returns the lower of the call's limit and the Runtime's, or 0 if there is neither.
int64_t memory_get_limit(void);
// Returns the host bytes that this thread may still allocate.
int64_t memory_get_available_bytes(void);
// Returns the bytes that this thread may still allocate on `device`, of which the Runtime can use
// `device_bytes` in total.
int64_t memory_get_headroom(Device device, int64_t device_bytes);
// Returns the account that this thread's allocations are charged to.
Account *memory_get_account(void);
// Precedes an allocation of `bytes` on either device, and evicts the plans that should not coexist
// with it.
void memory_trim_cache(int64_t bytes);
// Frees this thread's cache, or else the idle workspaces. Returns false if both were empty.
bool memory_reclaim(void);

// Limits this thread to 1 / `divisor` of the memory limit on each device, independently of other
// threads. With no limit, the host quotas add up to half of the machine's memory.
void memory_set_quota_divisor(int divisor);
int memory_get_quota_divisor(void);

// Records that an allocation of this thread failed, on either device.
void memory_record_allocation_failure(void);
// Returns whether such a failure was recorded, and clears the record.
bool memory_consume_allocation_failure(void);

typedef struct {
    char text[24];
} SizeText;

// Formats a byte count for messages, as "1.5 GB".
SizeText format_size(int64_t bytes);
