#include "io/fits/datasum.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base/numbers.h"
#include "io/file/bytes.h"
#include "io/fits/cards.h"

Datasum datasum_create(const json_t *cards, int64_t start, int64_t end) {
    const unsigned long long declared =
        strtoull(cards_get_text(cards, "DATASUM", 0).text, nullptr, 10);
    return (Datasum){
        .declared = declared <= UINT32_MAX ? (uint32_t)declared : 0, .offset = start, .end = end};
}

// `count` is below 2^34, so the sum cannot overflow.
void datasum_add(Datasum *datasum, int64_t offset, const void *bytes, int64_t count) {
    if (!datasum->declared || offset != datasum->offset)
        return;
    const unsigned char *data = bytes;
    const int64_t word_count = count / 4;
    uint64_t sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < word_count; i++)
        sum += load_32(data + 4 * i, true);
    for (int64_t i = 4 * word_count; i < count; i++)
        sum += (uint64_t)data[i] << (24 - 8 * (i % 4));
    // Modulo 2^32 - 1, a left shift is a rotation. This one aligns the bytes with the file's words.
    const int rotation = (int)(32 - 8 * (offset % 4)) % 32;
    datasum->sum = (datasum->sum + ((sum % UINT32_MAX) << rotation)) % UINT32_MAX;
    datasum->offset += count;
}

bool datasum_verify(Datasum *datasum, const Input *input, Error *err) {
    if (!datasum->declared)
        return true;
    // Padding that is absent would be zeros.
    const int64_t end = min64(datasum->end, input->size);
    char buffer[1 << 16];
    while (datasum->offset < end) {
        const int64_t count = min64(sizeof buffer, end - datasum->offset);
        if (!input_read(input, datasum->offset, buffer, count, err))
            return false;
        datasum_add(datasum, datasum->offset, buffer, count);
    }
    const uint32_t computed = (uint32_t)datasum->sum;
    if (computed != datasum->declared % UINT32_MAX)
        return fail(err,
                    "is damaged: DATASUM is %" PRIu32 ", but the data sum to %" PRIu32
                    "; copy it again, or after a deliberate edit run 'fitscheck --force --write'",
                    datasum->declared, computed);
    datasum->declared = 0;
    return true;
}
