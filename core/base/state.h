// Storage for the mutable state of modules. core/base/runtime.h says which table a state lives in.
#pragma once

#include <stddef.h>

typedef enum {
    SCOPE_RUNTIME,   // shared by all calls into one Runtime; the module must lock it
    SCOPE_CALL,      // shared by the threads of one call; the module must lock it
    SCOPE_THREAD,    // private to one thread, until it leaves the call
    SCOPE_WORKSPACE, // private to one thread at a time, and reused by later calls
} StateScope;

// A module defines one constant StateKind for each struct, which starts out zeroed. A zeroed
// pthread_mutex_t is unlocked.
typedef struct {
    StateScope scope;
    size_t size;
    // Optional. Frees what the state owns when its scope ends. runtime_clear_cache also calls it on
    // a SCOPE_RUNTIME state, which other threads may be using, and which must stay valid.
    void (*release)(void *state);
} StateKind;

// The set of kinds is fixed at compile time, so a table has a fixed capacity and never fails.
enum { MAX_STATE_COUNT = 24, STATE_TABLE_BYTES = 16 << 10 };

typedef struct {
    int count;
    bool is_locked;
    size_t used_bytes;
    struct {
        const StateKind *kind;
        void *state;
    } entries[MAX_STATE_COUNT];
    alignas(max_align_t) char storage[STATE_TABLE_BYTES];
} StateTable;

void state_table_init(StateTable *table);
// Returns nullptr if `table` has no state of `kind` yet. Async-signal-safe.
void *state_table_find(const StateTable *table, const StateKind *kind);
// Adds a zeroed state on first use. Thread-safe.
void *state_table_get(StateTable *table, const StateKind *kind);
// Calls each state's `release`, newest first.
void state_table_release(StateTable *table);
