#include "io/csv/numbers/print.h"

#include <stdio.h>

#include "io/csv/numbers/parse.h"
#include "io/csv/numbers/powers.h"

// d.ddd * 10^exponent
typedef struct {
    uint64_t digits;
    int digit_count, exponent;
} Decimal;

// Rounds `value` to `digit_count` significant digits. Returns false for the cases left to printf:
// ties, and values that are not normal.
static bool round_to_decimal(double value, int digit_count, Decimal *decimal) {
    if (!isnormal(value))
        return false;
    int binary_exponent = 0;
    const uint64_t significand = (uint64_t)(frexp(fabs(value), &binary_exponent) * 0x1p53);
    const uint64_t limit = (uint64_t)exact_powers[0][digit_count];
    // The estimated exponent is exact, or too small by one.
    *decimal = (Decimal){.digit_count = digit_count,
                         .exponent = (int)floor((binary_exponent - 1) * (M_LN2 / M_LN10))};
    for (;; decimal->exponent++) {
        const ExtendedFloat scaled =
            multiply_by_power_of_ten(significand, digit_count - 1 - decimal->exponent);
        if (!round_shifted(scaled.bits, DBL_MANT_DIG - binary_exponent - scaled.exponent,
                           &decimal->digits))
            return false;
        if (decimal->digits < limit)
            return true;
    }
}

// Writes the last `digit_count` digits of `value`, two per division. Returns the end of the text.
static char *write_digits(char *text, uint64_t value, int digit_count) {
    int remaining_count = digit_count;
    for (; remaining_count >= 2; remaining_count -= 2, value /= 100) {
        const unsigned pair = value % 100;
        text[remaining_count - 2] = (char)('0' + pair / 10);
        text[remaining_count - 1] = (char)('0' + pair % 10);
    }
    if (remaining_count)
        text[0] = (char)('0' + value % 10);
    return text + digit_count;
}

static char *write_fixed_point(char *text, Decimal decimal, int integer_digit_count) {
    const int fraction_digit_count = decimal.digit_count - integer_digit_count;
    const uint64_t scale = (uint64_t)exact_powers[0][fraction_digit_count];
    text = write_digits(text, decimal.digits / scale, integer_digit_count);
    *text++ = '.';
    return write_digits(text, decimal.digits, fraction_digit_count);
}

static int write_decimal(char *text, bool is_negative, Decimal decimal) {
    enum { MIN_FIXED_EXPONENT = -4 };
    const int exponent = decimal.exponent;
    const bool is_fixed_notation = exponent >= MIN_FIXED_EXPONENT && exponent < decimal.digit_count;
    *text = '-';
    char *cursor = text + is_negative;
    if (is_fixed_notation && exponent < 0)
        cursor = write_digits(mempcpy(cursor, "0.000", 1 - exponent), decimal.digits,
                              decimal.digit_count);
    else
        cursor = write_fixed_point(cursor, decimal, is_fixed_notation ? exponent + 1 : 1);
    while (cursor[-1] == '0')
        cursor--;
    cursor -= cursor[-1] == '.';
    if (!is_fixed_notation) {
        *cursor++ = 'e';
        *cursor++ = exponent < 0 ? '-' : '+';
        cursor = write_digits(cursor, abs(exponent), abs(exponent) < 100 ? 2 : 3);
    }
    return (int)(cursor - text);
}

static int write_rounded(char *text, double value, int digit_count) {
    Decimal decimal;
    if (round_to_decimal(value, digit_count, &decimal))
        return write_decimal(text, value < 0, decimal);
    if (value == 0 && !signbit(value))
        return format_unsigned_digits(text, 0);
    return snprintf(text, MAX_PRINTED_BYTES, "%.*g", digit_count, value);
}

int format_double_digits(char *text, double value) {
    Decimal short_decimal;
    const double round_trip =
        round_to_decimal(value, DBL_DIG, &short_decimal)
            ? number_compose(short_decimal.digits, short_decimal.exponent - (DBL_DIG - 1))
            : NAN;
    if (!isnan(round_trip))
        return round_trip == fabs(value) ? write_decimal(text, value < 0, short_decimal)
                                         : write_rounded(text, value, DBL_DECIMAL_DIG);
    const int length = write_rounded(text, value, DBL_DIG);
    text[length] = '\0';
    return value == 0 || strtod(text, nullptr) == value
               ? length
               : write_rounded(text, value, DBL_DECIMAL_DIG);
}

int format_float_digits(char *text, float value) {
    return write_rounded(text, value, FLT_DECIMAL_DIG);
}

int format_unsigned_digits(char *text, uint64_t value) {
    int digit_count = 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        digit_count++;
    write_digits(text, value, digit_count);
    return digit_count;
}

int format_signed_digits(char *text, int64_t value) {
    *text = '-';
    return value < 0 ? 1 + format_unsigned_digits(text + 1, -(uint64_t)value)
                     : format_unsigned_digits(text, value);
}
