#include "core/data/array/boundary.h"

#include <assert.h>
#include <stddef.h>
#include <string.h>

const char *const boundary_names[] = {"zero", "edge", "symmetric", "reflect", "periodic", nullptr};

void boundary_read_line(void *out, const void *line, int64_t length, Boundary boundary,
                        int64_t first, int64_t count, int element_size) {
    const int64_t interior_start = line ? min64(count, max64(0, -first)) : count;
    const int64_t end = max64(interior_start, min64(count, length - first));
    if (interior_start < end)
        memcpy((char *)out + interior_start * element_size,
               (const char *)line + (first + interior_start) * element_size,
               (end - interior_start) * element_size);
    if (!line || boundary == BOUNDARY_ZERO) {
        memset(out, 0, interior_start * element_size);
        memset((char *)out + end * element_size, 0, (count - end) * element_size);
        return;
    }
    assert(length > 0);
    for (int64_t i = interior_start ? 0 : end; i < count;
         i = i + 1 == interior_start ? end : i + 1) {
        const int64_t index = boundary_map_index(boundary, first + i, length);
        if (element_size == sizeof(float))
            ((float *)out)[i] = ((const float *)line)[index];
        else
            ((double *)out)[i] = ((const double *)line)[index];
    }
}
