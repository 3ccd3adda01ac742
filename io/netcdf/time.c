// Converts a time coordinate to a uniform axis, by the rules for the time column of a CSV.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/reals.h"
#include "core/data/axes/model_calendar.h"
#include "core/data/statistics/quantile.h"
#include "io/netcdf/months.h"
#include "io/netcdf/netcdf.h"

enum { MAX_REGRID_GROWTH = 1000 };

static const char *get_attribute(const Axis *axis, const char *name) {
    return attributes_get_text(json_object_get(axis->dimension, "attributes"), name);
}

// Returns the index of the first value that is not strictly monotonic in `direction` (1 or -1), or
// `count`.
static int64_t find_reversal(const double *values, int64_t count, int direction) {
    int64_t index = 1;
    while (index < count && isfinite(values[index] - values[index - 1]) &&
           direction * (values[index] - values[index - 1]) > 0)
        index++;
    return index;
}

static bool reverse_time(TimeResampling *resampling, double *values, int64_t count, Error *err) {
    resampling->count = count;
    resampling->source_indices = memory_alloc(count, sizeof(double), err);
    if (!resampling->source_indices)
        return false;
    for (int64_t i = 0; i < count; i++)
        resampling->source_indices[i] = (double)(count - 1 - i);
    for (int64_t i = 0; i < count / 2; i++) {
        const double value = values[i];
        values[i] = values[count - 1 - i];
        values[count - 1 - i] = value;
    }
    return true;
}

// Uniform times are treated as monthly only if the calendar's months or years have that fixed
// length.
static bool set_monthly_axis(Axis *axis, const double *values, int64_t count, bool is_uniform) {
    const char *calendar = get_attribute(axis, "calendar");
    Timing timing = {};
    if (!netcdf_find_monthly_timing(get_attribute(axis, "units"), calendar, values, count, &timing))
        return false;
    const AxisUnit unit = netcdf_parse_unit(ROLE_TIME, get_attribute(axis, "units"));
    const double step_days =
        (values[1] - values[0]) / unit.ticks_per_unit * unit_get_ratio(unit.name, "day");
    if (is_uniform && fabs(step_days - calendar_get_year_length(calendar) / timing.rate) > 1e-3)
        return false;
    netcdf_list_coordinates(axis, values, count);
    axis->rate = timing.rate;
    axis->start = timing.start;
    unit_set(axis->unit, "year");
    return true;
}

static bool find_median_step(const double *values, int64_t count, double *step, Error *err) {
    double *steps = memory_alloc(count - 1, sizeof *steps, err);
    if (!steps)
        return false;
    for (int64_t i = 1; i < count; i++)
        steps[i - 1] = values[i] - values[i - 1];
    *step = quantile(steps, count - 1, 0.5);
    memory_free(steps);
    return true;
}

static bool plan_regrid(AxisReader *reader, Axis *axis, const double *values, int64_t count,
                        double median_step, Error *err) {
    const AxisUnit unit = netcdf_parse_unit(ROLE_TIME, get_attribute(axis, "units"));
    const double span = values[count - 1] - values[0];
    const double median_step_count = fmax(1, round(span / median_step));
    double rate = reader->options->grid_rate;
    if (rate == 0)
        rate = timestamps_round_rate(unit.ticks_per_unit / median_step, 0.01 / median_step_count);
    const double step = unit.ticks_per_unit / rate;
    const double step_count = floor(span / step + 1e-6);
    if (!(step_count <= (double)count * MAX_REGRID_GROWTH))
        return fail(err,
                    "--regrid would make %.3g samples of %" PRId64
                    ", and the limit is %d times as many; give a lower --fs",
                    step_count, count, MAX_REGRID_GROWTH);
    TimeResampling *resampling = &reader->resampling;
    const bool is_reversed = resampling->source_indices != nullptr;
    memory_free(resampling->source_indices);
    resampling->interpolates = true;
    resampling->count = (int64_t)step_count + 1;
    resampling->source_indices = memory_alloc(resampling->count, sizeof(double), err);
    if (!resampling->source_indices)
        return false;
    for (int64_t i = 0, row = 0; i < resampling->count; i++) {
        const double elapsed = (double)i * step;
        while (row + 2 < count && values[row + 1] - values[0] <= elapsed)
            row++;
        double weight = (elapsed - (values[row] - values[0])) / (values[row + 1] - values[row]);
        if (weight < 1e-9 || weight > 1 - 1e-9)
            weight = round(weight);
        const double index = (double)row + weight;
        resampling->source_indices[i] = is_reversed ? (double)(count - 1) - index : index;
    }
    axis->is_unit_assumed = !unit.name[0];
    unit_set(axis->unit, axis->is_unit_assumed ? "s" : unit.name);
    axis->start = values[0] / unit.ticks_per_unit;
    axis->rate = rate;
    log_warning("%s: %" PRId64 " times are interpolated to %" PRId64 " samples",
                reader->input->name, count, resampling->count);
    return true;
}

static bool fail_nonuniform(const Axis *axis, const double *values, int64_t index, Error *err) {
    const bool is_increasing = values[index] > values[index - 1];
    return fail(err,
                "time in '%s' is uneven: it goes from %.15g to %.15g %s at index %" PRId64
                "; use %s--time none --fs RATE to ignore it",
                attributes_get_text(axis->dimension, "name"), values[index - 1], values[index],
                get_attribute(axis, "units"), index,
                is_increasing ? "--regrid to interpolate, or " : "");
}

bool netcdf_set_time_axis(AxisReader *reader, Axis *axis, double *values, int64_t count,
                          nc_type type, Error *err) {
    const ReadOptions *options = reader->options;
    const bool ignores_time = options->time_column && strcmp(options->time_column, "none") == 0;
    const bool accepts_nonuniform =
        ignores_time || (reader->accepts_nonuniform_time && !options->should_regrid);
    if (!accepts_nonuniform && find_reversal(values, count, -1) == count) {
        if (!reverse_time(&reader->resampling, values, count, err))
            return false;
        log_warning(
            "%s: its times descend, and are read from the last; --time none keeps their order",
            reader->input->name);
    }
    const int64_t reversal = find_reversal(values, count, 1);
    const bool is_increasing = reversal == count;
    const bool is_uniform = is_increasing && netcdf_is_uniform(values, count, type);
    if (is_increasing && set_monthly_axis(axis, values, count, is_uniform))
        return true;
    if (is_uniform && !(options->should_regrid && options->grid_rate)) {
        netcdf_set_uniform_axis(axis, values, count, type);
        return true;
    }
    if (accepts_nonuniform) {
        netcdf_list_coordinates(axis, values, count);
        return true;
    }
    if (!is_increasing)
        return fail_nonuniform(axis, values, reversal, err);
    double median_step = 0;
    if (!find_median_step(values, count, &median_step, err))
        return false;
    if (options->should_regrid)
        return plan_regrid(reader, axis, values, count, median_step, err);
    const int64_t nonuniform_index = timestamps_find_uneven(values, count);
    if (nonuniform_index > 0 && !timestamps_are_jittered(values, count, median_step))
        return fail_nonuniform(axis, values, nonuniform_index, err);
    if (nonuniform_index > 0)
        log_warning(
            "%s: its times jitter by %.2g of a step, and are taken as even; --regrid interpolates",
            reader->input->name, timestamps_get_residual_range(values, count) / median_step);
    netcdf_set_uniform_axis(axis, values, count, type);
    return true;
}

// `first` and the row after it hold `row_bytes` each.
static void interpolate_row(void *out, const char *first, int64_t row_bytes, DType dtype,
                            double weight) {
    if (weight == 0) {
        memcpy(out, first, row_bytes);
        return;
    }
    const Precision precision = dtype_get_precision(dtype);
    const int64_t count = row_bytes / get_real_size(precision);
    for (int64_t i = 0; i < count; i++) {
        const double left_value = real_get(first, precision, i);
        const double right_value = real_get(first + row_bytes, precision, i);
        real_set(out, precision, i, left_value + weight * (right_value - left_value));
    }
}

bool netcdf_resample_time(const TimeResampling *resampling, Array *array, Error *err) {
    if (!resampling->source_indices || array_get_element_count(array) == 0)
        return true;
    const DType dtype = resampling->interpolates ? dtype_to_float(array->dtype) : array->dtype;
    if (!array_cast(array, dtype, err))
        return false;
    const int axis = resampling->axis_index;
    Array result = {.dtype = dtype, .shape = array->shape};
    result.shape.size[axis] = resampling->count;
    if (!array_alloc(&result, err))
        return false;
    int64_t row_bytes = dtype_get_size(dtype);
    for (int inner = axis + 1; inner < array->shape.ndim; inner++)
        row_bytes *= array->shape.size[inner];
    const int64_t row_count = array_get_byte_count(&result) / row_bytes;
    for (int64_t row = 0; row < row_count; row++) {
        const double index = resampling->source_indices[row % resampling->count];
        const int64_t source_row =
            row / resampling->count * array->shape.size[axis] + (int64_t)index;
        interpolate_row((char *)result.data + row * row_bytes,
                        (const char *)array->data + source_row * row_bytes, row_bytes, dtype,
                        index - floor(index));
    }
    array_move_elements(array, &result);
    return true;
}
