#include "core/base/state.h"

#include <assert.h>
#include <sched.h>
#include <string.h>

#include "core/base/numbers.h"

// The header is also C++, so its fields are not _Atomic, and this file uses the builtins.
static int get_state_count(const StateTable *table) {
    return __atomic_load_n(&table->count, __ATOMIC_ACQUIRE);
}

void state_table_init(StateTable *table) {
    table->count = 0;
    table->is_locked = false;
    table->used_bytes = 0;
}

void *state_table_find(const StateTable *table, const StateKind *kind) {
    for (int i = get_state_count(table) - 1; i >= 0; i--)
        if (table->entries[i].kind == kind)
            return table->entries[i].state;
    return nullptr;
}

static void *add_state(StateTable *table, const StateKind *kind) {
    const int index = table->count;
    assert(index < MAX_STATE_COUNT && table->used_bytes + kind->size <= STATE_TABLE_BYTES);
    void *state = memset(table->storage + table->used_bytes, 0, kind->size);
    table->used_bytes += round_up((int64_t)kind->size, alignof(max_align_t));
    table->entries[index].kind = kind;
    table->entries[index].state = state;
    __atomic_store_n(&table->count, index + 1, __ATOMIC_RELEASE);
    return state;
}

void *state_table_get(StateTable *table, const StateKind *kind) {
    void *state = state_table_find(table, kind);
    if (state)
        return state;
    while (__atomic_test_and_set(&table->is_locked, __ATOMIC_ACQUIRE))
        sched_yield();
    state = state_table_find(table, kind);
    if (!state)
        state = add_state(table, kind);
    __atomic_clear(&table->is_locked, __ATOMIC_RELEASE);
    return state;
}

void state_table_release(StateTable *table) {
    for (int i = get_state_count(table) - 1; i >= 0; i--)
        if (table->entries[i].kind->release)
            table->entries[i].kind->release(table->entries[i].state);
}
