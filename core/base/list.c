#include "core/base/list.h"

#include <stddef.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"

void *list_extend(List *list, int64_t added_count, int64_t item_size, Error *err) {
    if (!list->items || list->count + added_count > list->capacity) {
        const int64_t capacity = max64(list->count + added_count, 2 * list->capacity) + 1;
        void *items = memory_alloc(capacity, item_size, err);
        if (!items)
            return nullptr;
        if (list->items)
            memory_copy(items, list->items, list->count * item_size);
        memory_free(list->items);
        list->items = items, list->capacity = capacity;
    }
    list->count += added_count;
    return (char *)list->items + (list->count - added_count) * item_size;
}

void list_free(List *list) {
    if (list->capacity)
        memory_free(list->items);
    *list = (List){};
}
