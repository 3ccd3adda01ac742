// Converts decimal text to the nearest double. The fast path is inline, because call overhead is
// significant for short numbers.
#pragma once

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NUMBER_BYTES = 400, MAX_SIGNIFICAND_DIGITS = 19, MAX_EXACT_POWER = 22 };

extern const double exact_powers[2][MAX_EXACT_POWER + 1]; // powers of ten, and their negatives

// Returns the double nearest to significand * 10^power, or NaN in the rare cases that need strtod.
double number_compose(uint64_t significand, int64_t power);

// Like number_compose, but falls back to strtod on [begin, end), so it returns NaN only if that
// text is too long. `significand` may have wrapped.
double number_convert(const char *begin, const char *end, uint64_t significand, int64_t digit_count,
                      int64_t power);

static inline bool is_digit(char byte) {
    return (unsigned char)(byte - '0') < 10;
}

// Appends digits to `number`, which may wrap.
static inline const char *scan_digits(const char *cursor, const char *end, uint64_t *number) {
    for (; cursor < end && is_digit(*cursor); cursor++)
        *number = *number * 10 + (*cursor - '0');
    return cursor;
}

// Like scan_digits, but eight digits at a time: adjacent digits merge into groups of 2, 4 and 8.
static inline const char *scan_digits_swar(const char *cursor, const char *end, uint64_t *number) {
    const uint64_t byte_ones = UINT64_C(0x0101010101010101);
    for (uint64_t word = 0; end - cursor >= 8; cursor += 8) {
        memcpy(&word, cursor, sizeof word);
        word ^= '0' * byte_ones;
        if ((word | (word + 6 * byte_ones)) & 0xf0 * byte_ones)
            break;
        word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
        word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
        *number = *number * 100000000 + (uint32_t)(word * 10000 + (word >> 32));
    }
    return scan_digits(cursor, end, number);
}

// Fortran writes D for E. Sets `*power` out of range if the exponent has too many digits.
static inline const char *scan_exponent(const char *cursor, const char *end, int64_t *power) {
    enum { MAX_DIGITS = 4 };
    if (end - cursor < 2 || (*cursor | ('e' ^ 'E') | ('e' ^ 'd')) != 'e')
        return cursor;
    const char *first = cursor + 1 + ((cursor[1] == '-') | (cursor[1] == '+'));
    uint64_t exponent = 0;
    const char *last = scan_digits(first, end, &exponent);
    if (last - first > MAX_DIGITS)
        *power = INT32_MAX;
    else
        *power += cursor[1] == '-' ? -(int64_t)exponent : (int64_t)exponent;
    return last > first ? last : cursor;
}

// Parses the longest prefix that is a number, such as -1.5e3 or 1,5D3. Returns its end, or nullptr
// if there is none. `mark` is the decimal mark, or 0 for none.
__attribute__((always_inline)) static inline const char *
number_scan(const char *cursor, const char *end, char mark, double *value) {
    if (cursor == end)
        return nullptr;
    // Signs are unpredictable, so they are handled without a branch.
    const int is_negative = *cursor == '-';
    const char *first = cursor + (is_negative | (*cursor == '+'));
    uint64_t significand = 0;
    cursor = scan_digits(first, end, &significand);
    int64_t digit_count = cursor - first, power = 0;
    // "7," and ",7" are two cells.
    if (cursor < end && *cursor == mark &&
        (mark == '.' ||
         (mark == ',' && digit_count > 0 && end - cursor > 1 && is_digit(cursor[1])))) {
        const char *fraction = cursor + 1;
        cursor = scan_digits_swar(fraction, end, &significand);
        power = fraction - cursor;
        digit_count -= power;
    }
    if (digit_count == 0)
        return nullptr;
    cursor = scan_exponent(cursor, end, &power);
    const double *powers = exact_powers[is_negative];
    if (digit_count <= DBL_DIG && labs(power) <= MAX_EXACT_POWER) {
        // Both operands are exact, so the one rounding gives the nearest double (Clinger).
        const double exact = (double)(int64_t)significand;
        *value = power < 0 ? exact / powers[-power] : exact * powers[power];
        return cursor;
    }
    *value = number_convert(first, cursor, significand, digit_count, power) * powers[0];
    return isnan(*value) ? nullptr : cursor;
}
