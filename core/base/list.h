// A growable array on the host.
#pragma once

#include <stdint.h>

#include "core/base/error.h"

// A zero-initialised List is empty. If `items` is set and `capacity` is 0, the items are borrowed
// and the list cannot grow.
typedef struct {
    void *items;
    int64_t count, capacity;
} List;

// Appends `added_count` uninitialised items of `item_size` bytes. Returns the first of them, or
// nullptr on failure.
void *list_extend(List *list, int64_t added_count, int64_t item_size, Error *err);
void list_free(List *list);
