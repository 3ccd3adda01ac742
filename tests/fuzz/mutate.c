// Two mutations that libFuzzer rarely makes: truncating the file, and replacing a decimal number
// with an extreme value.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

static const char *const extreme_numbers[] = {"0",
                                              "1",
                                              "2",
                                              "3",
                                              "9",
                                              "-1",
                                              "0.5",
                                              "65536",
                                              "2147483647",
                                              "2147483648",
                                              "-2147483648",
                                              "4294967296",
                                              "4611686018427387904",
                                              "9223372036854775807",
                                              "-9223372036854775808",
                                              "1e-320",
                                              "1e-300",
                                              "1e18",
                                              "1e308",
                                              "-1e308",
                                              "null",
                                              "nan"};

static bool is_number_char(uint8_t byte) {
    return isdigit(byte) || byte == '.';
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
    enum { HEADER_BYTES = 512, TRAILER_BYTES = 16, TRUNCATION_PERIOD = 32 };
    if (size > TRAILER_BYTES && rand_r(&seed) % TRUNCATION_PERIOD == 0)
        return size - 1 - rand_r(&seed) % (rand_r(&seed) % 2 ? TRAILER_BYTES : size - 1);
    if (size == 0 || rand_r(&seed) % 3)
        return LLVMFuzzerMutate(bytes, size, capacity);
    size_t first = rand_r(&seed) % (rand_r(&seed) % 2 && size > HEADER_BYTES ? HEADER_BYTES : size);
    while (first < size && !isdigit(bytes[first]))
        first++;
    size_t end = first;
    while (end < size && is_number_char(bytes[end]))
        end++;
    const char *number = extreme_numbers[rand_r(&seed) % COUNT_OF(extreme_numbers)];
    const size_t length = strlen(number);
    if (first == end || first + length + size - end > capacity)
        return LLVMFuzzerMutate(bytes, size, capacity);
    memmove(bytes + first + length, bytes + end, size - end);
    memcpy(bytes + first, number, length); // NOLINT(bugprone-not-null-terminated-result)
    return first + length + size - end;
}
