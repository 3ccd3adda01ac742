// String lookup in a list of names.
#pragma once

#include <string.h>

// Returns the index of `name` in `names`, which ends in nullptr; -1 if it is absent or nullptr.
static inline int name_list_find(const char *const *names, const char *name) {
    for (int i = 0; name && names[i]; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return -1;
}
