#include "io/csv/numbers/parse.h"

#include "io/csv/numbers/powers.h"

const double exact_powers[2][MAX_EXACT_POWER + 1] = {
    {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
     1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22},
    {-1e0,  -1e1,  -1e2,  -1e3,  -1e4,  -1e5,  -1e6,  -1e7,  -1e8,  -1e9,  -1e10, -1e11,
     -1e12, -1e13, -1e14, -1e15, -1e16, -1e17, -1e18, -1e19, -1e20, -1e21, -1e22}};

double number_compose(uint64_t significand, int64_t power) {
    enum { DROPPED_BITS = 128 - DBL_MANT_DIG, BIAS = 1023, MAX_BIASED_EXPONENT = 2046 };
    if (significand == 0)
        return 0;
    if (labs(power) > MAX_POWER)
        return NAN;
    const ExtendedFloat product = multiply_by_power_of_ten(significand, (int)power);
    const int biased_exponent = product.exponent + 127 + BIAS;
    uint64_t bits = 0;
    if (biased_exponent < 1 || biased_exponent > MAX_BIASED_EXPONENT ||
        !round_shifted(product.bits, DROPPED_BITS, &bits))
        return NAN;
    // The leading one, and any carry from rounding, add to the exponent.
    bits += (uint64_t)(biased_exponent - 1) << (DBL_MANT_DIG - 1);
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static int64_t count_leading_zeros(const char *cursor, const char *end) {
    int64_t count = 0;
    for (; cursor < end && (*cursor == '0' || *cursor == '.' || *cursor == ','); cursor++)
        count += *cursor == '0';
    return count;
}

static double convert_with_strtod(const char *begin, const char *end) {
    char copy[MAX_NUMBER_BYTES];
    if (end - begin >= MAX_NUMBER_BYTES)
        return NAN;
    char *destination = copy;
    for (const char *cursor = begin; cursor < end; cursor++)
        *destination++ = (char)(*cursor == ',' ? '.' : *cursor > '9' ? 'e' : *cursor);
    *destination = '\0';
    return strtod(copy, nullptr);
}

double number_convert(const char *begin, const char *end, uint64_t significand, int64_t digit_count,
                      int64_t power) {
    const bool fits_significand =
        digit_count <= MAX_SIGNIFICAND_DIGITS ||
        digit_count - count_leading_zeros(begin, end) <= MAX_SIGNIFICAND_DIGITS;
    const double value = fits_significand ? number_compose(significand, power) : NAN;
    return isnan(value) ? convert_with_strtod(begin, end) : value;
}
