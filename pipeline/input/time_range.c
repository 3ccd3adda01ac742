#include "pipeline/input/time_range.h"

#include <math.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/data/axes/time_axis.h"
#include "core/data/lazy/executor.h"

// The range that --start and --duration request.
typedef struct {
    const char *path;
    Axis time;
    double start;        // In the unit of `time`.
    double rate;         // 1 if the units are samples
    double first, count; // In samples. A `count` of 0 extends to the end.
} RequestedRange;

static bool check_range(const RequestedRange *range, double length, Error *err) {
    const char *unit = axis_get_unit_name(&range->time);
    if (range->first >= length)
        return fail(err, "--start %.10g is past its end: it lasts %.10g %s", range->start,
                    length / range->rate, unit);
    if (range->first + range->count > length)
        log_warning("%s: only %.10g %s are left of the --duration",
                    get_input_display_name(range->path), (length - range->first) / range->rate,
                    unit);
    return true;
}

// Validates `range` against a stream of unknown length, if the stream ends while it is being read.
typedef struct {
    LocalOperator local;
    RequestedRange range;
} RangeCheck;

static bool check_length(const LocalOperator *local, int64_t *length, Error *err) {
    return check_range(&((const RangeCheck *)local)->range, (double)*length, err);
}

static bool check_range_at_end(const RequestedRange *range, Dataset *dataset, Error *err) {
    Array *array = dataset_get_main(dataset);
    RangeCheck *check = local_create(sizeof *check, array, array->dtype, DEVICE_CPU, err);
    if (!check)
        return false;
    check->local.convert_length = check_length;
    check->range = *range;
    return executor_attach(&check->local, array, err);
}

static bool convert_to_axis_unit(const Axis *time, Measure measure, double *value, Error *err) {
    const bool ok = axis_convert_length(time, measure, value, err);
    *value /= measure.unit[0] ? axis_get_rate(time) : 1;
    return ok;
}

bool time_range_resolve(const char *path, const Settings *settings, Dataset *dataset,
                        Selection *selection, Error *err) {
    const Axis time = dataset_make_time_axis(dataset);
    const double rate = axis_get_rate(&time);
    double start = 0, duration = 0;
    if (!convert_to_axis_unit(&time, settings->start, &start, err) ||
        !convert_to_axis_unit(&time, settings->duration, &duration, err))
        return false;
    const RequestedRange range = {.path = path,
                                  .time = time,
                                  .start = start,
                                  .rate = rate,
                                  .first = round(start * rate),
                                  .count = round(duration * rate)};
    if (duration > 0 && range.count < 1)
        return fail(err, "--duration %.10g is less than one sample", duration);
    const int64_t declared_length = shape_get_last_size(&dataset_get_main(dataset)->shape);
    const double unbounded_length = 0x1p53, length = declared_length == UNKNOWN_LENGTH
                                                         ? unbounded_length
                                                         : (double)declared_length;
    selection->first = (int64_t)fmin(range.first, length - 1);
    selection->count =
        (int64_t)fmin(range.count > 0 ? range.count : length, length - (double)selection->first);
    return declared_length == UNKNOWN_LENGTH ? check_range_at_end(&range, dataset, err)
                                             : check_range(&range, length, err);
}
