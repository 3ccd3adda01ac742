// Verifying DATASUM: the 32-bit ones' complement sum of the data blocks of an HDU.
#pragma once

#include <jansson.h>

#include "io/file/input.h"

typedef struct {
    uint32_t declared;   // 0 if there is nothing to verify
    uint64_t sum;        // of the big-endian words before `offset`, modulo 2^32 - 1
    int64_t offset, end; // of the bytes that remain to be summed
} Datasum;

// Initializes the checksum of the data between the byte offsets `start` and `end`.
Datasum datasum_create(const json_t *cards, int64_t start, int64_t end);
// Adds `bytes` if `offset` equals datasum->offset, so that datasum_verify need not reread them.
void datasum_add(Datasum *datasum, int64_t offset, const void *bytes, int64_t count);
// Reads and adds the remaining bytes, and fails if the sum differs. Later calls do nothing.
[[nodiscard]] bool datasum_verify(Datasum *datasum, const Input *input, Error *err);
