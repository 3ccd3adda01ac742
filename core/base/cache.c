#include "core/base/cache.h"

#include <string.h>

#include "core/base/numbers.h"
#include "core/base/runtime.h"

enum {
    MAX_BATCH_ENTRY_COUNT = 192,
    MAX_ENTRY_COUNT = 64,
    DEFAULT_CAPACITY_BYTES = 256 << 20,
    // How far idle plans may raise the peak. They get more while a plan of their kind is in use,
    // as a tiled operator alternates between the plans of a few tile shapes.
    IDLE_MARGIN_BYTES = 1 << 20,
    ALTERNATING_MARGIN_BYTES = 64 << 20,
};

typedef struct {
    const CacheKind *kind;
    void *value;
    int64_t bytes;
    int64_t peak_bytes; // of the input, when the entry was added
    int age;            // 0 during the input that added it
    bool is_alternating;
} Entry;

typedef struct {
    Entry entries[MAX_BATCH_ENTRY_COUNT]; // oldest first
    int count;
    int64_t bytes;
    int64_t batch_capacity; // 0 outside a batch
    int64_t memory_limit;   // that the plans were made under
    int64_t peak_bytes;     // of this input
    bool has_finished_input;
    bool is_evicting;
    CacheGpu gpu; // zero until the workspace opens a GPU
} Cache;

static void *remove_entry(Cache *cache, int index) {
    Entry *entry = &cache->entries[index];
    void *value = entry->value;
    cache->bytes -= entry->bytes;
    cache->count--;
    memmove(entry, entry + 1, (cache->count - index) * sizeof *entry);
    return value;
}

// `is_evicting` keeps a plan's own blocks and plans from entering the cache.
static void evict_entry(Cache *cache, int index) {
    const CacheKind *kind = cache->entries[index].kind;
    cache->is_evicting = true;
    void *previous_context = cache->gpu.push ? cache->gpu.push(cache->gpu.index) : nullptr;
    kind->destroy(remove_entry(cache, index));
    if (cache->gpu.pop)
        cache->gpu.pop(previous_context);
    cache->is_evicting = false;
}

static void evict_all_entries(void *state) {
    Cache *cache = state;
    while (cache->count > 0)
        evict_entry(cache, cache->count - 1);
}

static const StateKind cache_state = {SCOPE_WORKSPACE, sizeof(Cache), evict_all_entries};

// Returns nullptr if this thread has no cache, or is destroying one of its entries.
static Cache *get_cache(void) {
    Cache *cache = runtime_get_call() ? runtime_get_state(&cache_state) : nullptr;
    return cache && !cache->is_evicting ? cache : nullptr;
}

// Cached blocks are charged to no account, so only a batch, which budgets for them, keeps any under
// a memory limit.
static int64_t get_block_capacity(const Cache *cache) {
    if (cache->batch_capacity > 0)
        return cache->batch_capacity;
    return cache->has_finished_input && !cache->memory_limit ? DEFAULT_CAPACITY_BYTES : 0;
}

static void set_alternating(Cache *cache, const CacheKind *kind, bool is_alternating) {
    for (int i = 0; kind->matches && i < cache->count; i++)
        if (cache->entries[i].kind == kind)
            cache->entries[i].is_alternating = is_alternating;
}

void cache_put(const CacheKind *kind, int64_t bytes, void *value) {
    Cache *cache = get_cache();
    if (!cache || bytes > get_block_capacity(cache)) {
        kind->destroy(value);
        return;
    }
    const int max_count = cache->batch_capacity > 0 ? MAX_BATCH_ENTRY_COUNT : MAX_ENTRY_COUNT;
    while (cache->count >= max_count || cache->bytes + bytes > get_block_capacity(cache))
        evict_entry(cache, 0);
    set_alternating(cache, kind, false);
    cache->entries[cache->count++] =
        (Entry){.kind = kind, .value = value, .bytes = bytes, .peak_bytes = cache->peak_bytes};
    cache->bytes += bytes;
}

void *cache_take(const CacheKind *kind, int64_t bytes, const void *key) {
    Cache *cache = get_cache();
    if (!cache)
        return nullptr;
    set_alternating(cache, kind, true);
    for (int i = cache->count - 1; i >= 0; i--) {
        const Entry *entry = &cache->entries[i];
        if (entry->kind == kind && entry->bytes == bytes &&
            (!kind->matches || kind->matches(entry->value, key)))
            return remove_entry(cache, i);
    }
    return nullptr;
}

int64_t cache_round_to_size_class(int64_t bytes) {
    const Cache *cache = get_cache();
    if (bytes < 16 || !cache || bytes > get_block_capacity(cache))
        return bytes;
    return round_up(bytes, (int64_t)1 << (floor_log2(bytes) - 3));
}

void cache_finish_input(void) {
    Cache *cache = get_cache();
    if (!cache)
        return;
    for (int i = cache->count - 1; i >= 0; i--)
        if (++cache->entries[i].age > cache->entries[i].kind->max_age)
            evict_entry(cache, i);
    cache->peak_bytes = 0;
    cache->has_finished_input = true;
}

// Plans depend on the thread count and the memory quota, which differ inside a batch.
static void set_batch_capacity(int64_t capacity) {
    Cache *cache = get_cache();
    if (!cache || capacity == cache->batch_capacity)
        return;
    evict_all_entries(cache);
    cache->batch_capacity = capacity;
    cache->has_finished_input = false;
}

void cache_begin_batch(int64_t capacity) {
    set_batch_capacity(max64(capacity, 0));
}

void cache_end_batch(void) {
    set_batch_capacity(0);
}

bool cache_clear(void) {
    Cache *cache = get_cache();
    if (!cache || cache->count == 0)
        return false;
    evict_all_entries(cache);
    return true;
}

void cache_set_gpu(CacheGpu gpu) {
    Cache *cache = get_cache();
    if (!cache)
        return;
    if (cache->gpu.push && cache->gpu.index != gpu.index)
        evict_all_entries(cache);
    cache->gpu = gpu;
}

// Under a limit, stages size their tiles by the free memory, so idle plans must leave most of it.
static int64_t get_eviction_threshold(const Entry *entry, int64_t limit_bytes) {
    if (entry->is_alternating)
        return entry->peak_bytes + ALTERNATING_MARGIN_BYTES;
    const int64_t threshold = entry->peak_bytes + IDLE_MARGIN_BYTES;
    return limit_bytes ? min64(threshold, limit_bytes / 16) : threshold;
}

void cache_trim(int64_t used_bytes, int64_t limit_bytes) {
    Cache *cache = get_cache();
    if (!cache)
        return;
    if (limit_bytes != cache->memory_limit)
        evict_all_entries(cache);
    cache->memory_limit = limit_bytes;
    if (cache->batch_capacity > 0)
        return;
    cache->peak_bytes = max64(cache->peak_bytes, used_bytes);
    for (int i = cache->count - 1; i >= 0; i--) {
        const Entry *entry = &cache->entries[i];
        if (entry->kind->matches && entry->age == 0 &&
            used_bytes > get_eviction_threshold(entry, limit_bytes))
            evict_entry(cache, i);
    }
}
