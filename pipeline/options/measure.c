#include "pipeline/options/measure.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/data/axes/axes.h"

bool scan_measure(const char **cursor, Measure *measure) {
    *measure = (Measure){};
    if (!scan_real(cursor, &measure->value))
        return false;
    const size_t length = strcspn(*cursor, "0123456789,:");
    char unit[MAX_UNIT];
    snprintf(unit, sizeof unit, "%.*s", (int)length, *cursor);
    *cursor += length;
    unit_set(measure->unit, unit_get_symbol(unit));
    if (unit_get_dimension(unit) == DIMENSION_FREQUENCY) {
        measure->value = unit_round(measure->value * unit_get_ratio(unit, "Hz"));
        unit_set(measure->unit, "Hz");
    }
    return length == 0 ||
           (unit_get_dimension(unit) != DIMENSION_UNKNOWN && isfinite(measure->value));
}

bool measure_has_dimension(Measure measure, Dimension dimension) {
    return !measure.unit[0] || unit_get_dimension(measure.unit) == dimension;
}

bool measure_is_extent(Measure measure) {
    return unit_get_dimension(measure.unit) != DIMENSION_UNKNOWN;
}

static bool scan_complete_measure(const char *text, Dimension dimension, Measure *measure) {
    return scan_measure(&text, measure) && !*text && measure_has_dimension(*measure, dimension);
}

static bool is_positive(const Measure *measure) {
    return measure->value > 0 && isnormal(measure->value);
}

bool parse_time(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    return scan_complete_measure(text, DIMENSION_TIME, field) ||
           fail_expected("a number, or a time such as -200ms", text, err);
}

bool parse_offset(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    const Measure *time = field;
    return (scan_complete_measure(text, DIMENSION_TIME, field) && time->value >= 0) ||
           fail_expected("a number from 0, or a time such as 2min", text, err);
}

bool parse_duration(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    return (scan_complete_measure(text, DIMENSION_TIME, field) && is_positive(field)) ||
           fail_expected("a number above 0, or a time such as 50ms", text, err);
}

bool parse_frequency(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    return (scan_complete_measure(text, DIMENSION_FREQUENCY, field) && is_positive(field)) ||
           fail_expected("a number above 0, or a frequency such as 2kHz", text, err);
}

static bool parse_extent(int min_value, const char *text, Measure *extent, Error *err) {
    const char *integer_cursor = text, *measure_cursor = text;
    int64_t sample_count = 0;
    if (scan_unsigned_integer(&integer_cursor, &sample_count) && !*integer_cursor &&
        sample_count >= min_value) {
        *extent = (Measure){.value = (double)sample_count};
        return true;
    }
    return (scan_measure(&measure_cursor, extent) && !*measure_cursor &&
            measure_is_extent(*extent) && (min_value ? extent->value > 0 : extent->value >= 0)) ||
           fail_usage(err,
                      "expected a whole number from %d, or a size such as 0.2s or 5um, not '%s'",
                      min_value, text);
}

bool parse_distance(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    return parse_extent(1, text, field, err);
}

bool parse_non_negative_distance(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    return parse_extent(0, text, field, err);
}
