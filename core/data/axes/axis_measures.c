// Converts lengths and frequencies with units to the samples of an axis.
#include <math.h>

#include "core/data/axes/axes.h"
#include "core/data/axes/model_calendar.h"

static bool fail_unit(const Axis *axis, Measure measure, Error *err) {
    const char *name = axis->role ? role_names[axis->role] : "unnamed";
    if (axis->unit[0])
        return fail(err, "%g%s does not measure its %s axis, which is in %s", measure.value,
                    measure.unit, name, axis->unit);
    const bool is_length = unit_get_dimension(measure.unit) == DIMENSION_LENGTH;
    return fail(err,
                "%g%s does not measure its %s axis, which counts samples; leave out the unit, "
                "or give a %s",
                measure.value, measure.unit, name, is_length ? "--spacing" : "rate with --fs");
}

bool axis_convert_length(const Axis *axis, Measure length, double *count, Error *err) {
    *count = length.value;
    if (!length.unit[0])
        return true;
    const double ratio = axis_get_unit_ratio(axis, length.unit, axis->unit);
    if (axis->is_unit_assumed && ratio >= unit_get_ratio("day", "s"))
        return fail(err,
                    "its times have no unit, so %g%s could be any number of them; name it "
                    "with --time-unit",
                    length.value, length.unit);
    if (ratio > 0 && axis->role == ROLE_FREQ && axis->positions != COORDINATES_UNIFORM)
        return fail(
            err,
            "%g%s does not measure its list of frequencies here; leave out the unit to count them",
            length.value, length.unit);
    *count = unit_round(length.value * ratio * fabs(axis_get_rate(axis)));
    return ratio > 0 || fail_unit(axis, length, err);
}

bool axis_convert_to_samples(const Axis *axis, Measure length, int64_t default_count,
                             int64_t *sample_count, Error *err) {
    double count = 0;
    const bool ok = axis_convert_length(axis, length, &count, err);
    *sample_count = length.value > 0 ? llround(fmin(fmax(count, 1), 0x1p40)) : default_count;
    return ok;
}

bool axis_convert_frequency(const Axis *axis, Measure frequency, double *cycles, Error *err) {
    *cycles = frequency.value;
    if (!frequency.unit[0])
        return true;
    const double seconds = axis_get_unit_ratio(axis, axis->unit, "s");
    *cycles = unit_round(frequency.value * unit_get_ratio(frequency.unit, "Hz") * seconds);
    return seconds > 0 || fail_unit(axis, frequency, err);
}
