// A bounded cache of plans and freed blocks. Each workspace has one, so it needs no lock, and later
// inputs and calls reuse its entries. On an unbound thread it caches nothing.
#pragma once

#include <stdint.h>

typedef struct {
    // Returns whether a cached plan matches `key`. It is nullptr for blocks, which match by size.
    bool (*matches)(const void *value, const void *key);
    void (*destroy)(void *value);
    int max_age; // number of inputs after which an unused entry is evicted
} CacheKind;

enum { BLOCK_MAX_AGE = 1, PLAN_MAX_AGE = 4 };

// Takes ownership of `value`, and may destroy it at once. A plan's `bytes` are 0, because its
// blocks stay charged to their account. A plan must own all the memory that it points to.
void cache_put(const CacheKind *kind, int64_t bytes, void *value);
// Removes a matching entry and returns its value, or nullptr.
void *cache_take(const CacheKind *kind, int64_t bytes, const void *key);
// Rounds `bytes` up if such a block would be cached, so that similar sizes share blocks.
int64_t cache_round_to_size_class(int64_t bytes);

// Ages the entries at the end of an input. Outside a batch, blocks are cached only after the first
// input, so that the cache does not raise the peak memory of a single command.
void cache_finish_input(void);
// Starts a batch, which caches up to `capacity` bytes of blocks. A capacity of 0 starts none.
void cache_begin_batch(int64_t capacity);
// Ends the batch, if there is one, and destroys its entries.
void cache_end_batch(void);
// Destroys all entries. Returns false if there were none.
bool cache_clear(void);

// Called before an allocation that brings the call's total to `used_bytes`, under `limit_bytes` (0
// for none). Outside a batch, evicts the plans of this input that would raise its peak.
void cache_trim(int64_t used_bytes, int64_t limit_bytes);

// The GPU that entries may live on, with the functions that make it current for an eviction.
typedef struct {
    int index;
    void *(*push)(int index);
    void (*pop)(void *previous_context);
} CacheGpu;

// Destroys all entries if the cache had another GPU.
void cache_set_gpu(CacheGpu gpu);
