// An element's index with its coordinate, for sorting an axis.
#pragma once

#include <stdint.h>

typedef struct {
    double coordinate;
    int64_t index;
} IndexEntry;

// For qsort, by ascending coordinate.
static inline int compare_index_entries(const void *first, const void *second) {
    const double difference =
        ((const IndexEntry *)first)->coordinate - ((const IndexEntry *)second)->coordinate;
    return (difference > 0) - (difference < 0);
}
