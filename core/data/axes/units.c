#include "core/data/axes/units.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"

typedef struct {
    Dimension dimension;
    double size; // in picoseconds, picometres or millihertz, so that ratios are exact
    const char *names[7];
} KnownUnit;

static const KnownUnit units[] = {
    {DIMENSION_TIME, 1, {"ps"}},
    {DIMENSION_TIME, 1e3, {"ns", "nsec", "nanoseconds"}},
    {DIMENSION_TIME, 1e6, {"us", "µs", "μs", "usec", "microseconds"}},
    {DIMENSION_TIME, 1e9, {"ms", "msec", "milliseconds"}},
    {DIMENSION_TIME, 1e12, {"s", "sec", "second", "seconds"}},
    {DIMENSION_TIME, 60e12, {"min", "minute", "minutes"}},
    {DIMENSION_TIME, 3600e12, {"h", "hr", "hour", "hours"}},
    {DIMENSION_TIME, 86400e12, {"day", "d", "days"}},
    // A Julian year, and a twelfth of one.
    {DIMENSION_TIME, 2629800e12, {"month", "months"}},
    {DIMENSION_TIME, 31557600e12, {"year", "yr", "years"}},
    {DIMENSION_LENGTH, 1, {"pm"}},
    {DIMENSION_LENGTH, 1e2, {"angstrom", "Å", "\\u00C5"}},
    {DIMENSION_LENGTH, 1e3, {"nm", "nanometer", "nanometers"}},
    {DIMENSION_LENGTH, 1e6, {"um", "µm", "μm", "\xb5m", "\\u00B5m", "micron", "microns"}},
    {DIMENSION_LENGTH, 1e9, {"mm"}},
    {DIMENSION_LENGTH, 1e10, {"cm"}},
    {DIMENSION_LENGTH, 254e8, {"in", "inch", "inches"}},
    {DIMENSION_LENGTH, 1e12, {"m", "meter", "meters", "metre", "metres"}},
    {DIMENSION_LENGTH, 1e15, {"km"}},
    {DIMENSION_FREQUENCY, 1, {"mHz"}},
    {DIMENSION_FREQUENCY, 1e3, {"Hz"}},
    {DIMENSION_FREQUENCY, 1e6, {"kHz"}},
    {DIMENSION_FREQUENCY, 1e9, {"MHz"}},
    {DIMENSION_FREQUENCY, 1e12, {"GHz"}},
};

static const KnownUnit *find_unit(const char *name) {
    for (const KnownUnit *unit = units; unit < units + COUNT_OF(units); unit++)
        for (int i = 0; i < COUNT_OF(unit->names) && unit->names[i]; i++)
            if (strcmp(unit->names[i], name) == 0)
                return unit;
    return nullptr;
}

Dimension unit_get_dimension(const char *unit) {
    const KnownUnit *known = find_unit(unit);
    return known ? known->dimension : DIMENSION_UNKNOWN;
}

const char *unit_get_symbol(const char *unit) {
    const KnownUnit *known = find_unit(unit);
    return known ? known->names[0] : unit;
}

double unit_get_ratio(const char *from, const char *to) {
    if (strcmp(from, to) == 0)
        return 1;
    const KnownUnit *a = find_unit(from), *b = find_unit(to);
    return a && b && a->dimension == b->dimension ? a->size / b->size : 0;
}

double unit_round(double value) {
    const double digits = 11 - floor(log10(fabs(value)));
    // Beyond this, a power of ten is not exact.
    if (!(fabs(digits) <= 22))
        return value;
    const double scale = pow(10, fabs(digits));
    return digits < 0 ? round(value / scale) * scale : round(value * scale) / scale;
}

double unit_round_single(double value) {
    char text[32];
    for (int digits = 6; digits < 9 && (float)value == value; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtof(text, nullptr) == value)
            return strtod(text, nullptr);
    }
    return value;
}
