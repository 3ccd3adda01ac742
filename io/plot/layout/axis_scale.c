#include "io/plot/layout/axis_scale.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/gather.h"

static double transform_coordinate(const AxisScale *self, double coordinate) {
    return self->is_logarithmic ? log(coordinate) : coordinate;
}

static double get_row_position(const AxisScale *self, double coordinate) {
    const Coordinates *coordinates = &self->coordinates;
    const int64_t last = coordinates->count - 1;
    const bool is_decreasing = coordinates_get(coordinates, last) < coordinates_get(coordinates, 0);
    int64_t row = 0;
    while (row + 1 < last && (coordinates_get(coordinates, row + 1) < coordinate) != is_decreasing)
        row++;
    const double from = coordinates_get(coordinates, row),
                 fraction = (coordinate - from) / (coordinates_get(coordinates, row + 1) - from);
    return is_decreasing ? 1 - ((double)row + fraction) / (double)last
                         : ((double)row + fraction) / (double)last;
}

double axis_scale_get_position(const AxisScale *self, double coordinate) {
    if (self->is_row_indexed)
        return get_row_position(self, coordinate);
    const double low = transform_coordinate(self, self->range.low),
                 span = transform_coordinate(self, self->range.high) - low;
    return span != 0 ? (transform_coordinate(self, coordinate) - low) / span : 0.5;
}

static bool init_scale(AxisScale *self, Dataset *dataset, int reverse_index, Error *err) {
    const Array *array = dataset_get_main(dataset);
    Coordinates *coordinates = &self->coordinates;
    if (!coordinates_init(coordinates, dataset, array, array->shape.ndim - 1 - reverse_index, err))
        return false;
    // Segments are drawn at uniform spacing, regardless of their event times.
    if (role_get_family(coordinates->axis.role) == FAMILY_BATCH && coordinates->list)
        coordinates->unit[0] = '\0', coordinates->list = nullptr;
    self->is_row_indexed = false,
    self->is_logarithmic = coordinates->axis.positions == COORDINATES_LOGARITHMIC;
    self->range = (Range){coordinates_get(coordinates, 0),
                          coordinates_get(coordinates, coordinates->count - 1)};
    const double direction = self->range.high > self->range.low ? 1 : -1;
    for (int64_t i = 0;
         (coordinates->list || coordinates->nonuniform_values) && i < coordinates->count; i++) {
        const double coordinate = coordinates_get(coordinates, i);
        if (!isfinite(transform_coordinate(self, coordinate)) ||
            (i && !((coordinate - coordinates_get(coordinates, i - 1)) * direction > 0)))
            return fail(err, "the coordinates of its %s axis must rise or fall, but one is %g",
                        coordinates->name.text, coordinate);
    }
    return isfinite(self->range.high - self->range.low) ||
           fail(err, "the coordinates of its %s axis are too large to draw",
                coordinates->name.text);
}

static void sort_range(AxisScale *self) {
    self->range =
        (Range){fmin(self->range.low, self->range.high), fmax(self->range.low, self->range.high)};
}

// Nonuniform columns are resampled by nearest neighbour.
bool axis_scale_init_x(AxisScale *self, Dataset *dataset, Error *err) {
    enum { RESAMPLED_COLUMN_COUNT = 4096 };
    if (!init_scale(self, dataset, 0, err))
        return false;
    const Coordinates *coordinates = &self->coordinates;
    if (!coordinates->list && !coordinates->nonuniform_values)
        return true;
    const bool is_decreasing = self->range.high < self->range.low;
    const int64_t last = coordinates->count - 1, step = is_decreasing ? -1 : 1,
                  start = is_decreasing ? last : 0;
    sort_range(self);
    bool is_uniform = true;
    for (int64_t i = 1; is_uniform && i < last; i++)
        is_uniform =
            fabs(axis_scale_get_position(self, coordinates_get(coordinates, start + i * step)) *
                     (double)last -
                 (double)i) < 0.01;
    if (is_uniform && !is_decreasing)
        return true;
    Array *array = dataset_get_main(dataset);
    Shape shape = array->shape;
    const int64_t count = shape.size[shape.ndim - 1] =
        is_uniform ? last + 1 : max64(last + 1, RESAMPLED_COLUMN_COUNT);
    int64_t *indices = memory_alloc(count, sizeof *indices, err);
    for (int64_t i = 0, source_index = start; indices && i < count; indices[i++] = source_index)
        while (source_index != last - start &&
               axis_scale_get_position(self, coordinates_get(coordinates, source_index)) +
                       axis_scale_get_position(self,
                                               coordinates_get(coordinates, source_index + step)) <
                   2 * (double)i / (double)(count - 1))
            source_index += step;
    View view = view_from_offset(0);
    const bool ok = indices && view_add_indexed_axis(&view, indices, count, 1, err) &&
                    view_add_axis(&view, array_get_element_count(array) / coordinates->count,
                                  coordinates->count, err) &&
                    array_rearrange(array, &view, shape, err);
    memory_free(indices);
    return ok;
}

// Latitude increases upward, so that north is at the top.
static bool increases_upward(const Coordinates *coordinates) {
    const Role role = coordinates->axis.role;
    return role == ROLE_FREQ || role == ROLE_LAG ||
           (role == ROLE_Y && strncmp(coordinates->unit, "deg", 3) == 0);
}

static void orient_vertically(AxisScale *self) {
    self->range = (Range){self->range.high, self->range.low};
    if (increases_upward(&self->coordinates))
        sort_range(self);
}

bool axis_scale_init_y(AxisScale *self, Dataset *dataset, Error *err) {
    if (!init_scale(self, dataset, 1, err))
        return false;
    const Coordinates *coordinates = &self->coordinates;
    bool is_nonuniform = false;
    for (int64_t row = 1;
         coordinates->axis.role == ROLE_FREQ && !self->is_logarithmic && row < coordinates->count;
         row++)
        is_nonuniform |= fabs(axis_scale_get_position(self, coordinates_get(coordinates, row)) *
                                  (double)(coordinates->count - 1) -
                              (double)row) > 0.01;
    self->is_row_indexed = is_nonuniform;
    orient_vertically(self);
    return true;
}

bool axis_scale_init_image(AxisScale *self, Dataset *dataset, bool is_vertical, Error *err) {
    if (!init_scale(self, dataset, is_vertical, err))
        return false;
    Coordinates *coordinates = &self->coordinates;
    if (coordinates->nonuniform_values)
        coordinates->nonuniform_values = nullptr, coordinates->unit[0] = '\0';
    self->range =
        (Range){axis_get_coordinate(&coordinates->axis, -0.5),
                axis_get_coordinate(&coordinates->axis, (double)coordinates->count - 0.5)};
    if (!coordinates->axis.role)
        coordinates->axis.role = is_vertical ? ROLE_Y : ROLE_X;
    if (is_vertical)
        orient_vertically(self);
    return true;
}

void axis_scale_fit_width(AxisScale *self, int pixel_count) {
    const int64_t count = self->coordinates.count;
    if (count > pixel_count && !self->is_logarithmic && !self->coordinates.nonuniform_values)
        self->range.high += (self->range.high - self->range.low) / (double)(count - 1);
}

// Adds ticks at one-digit values where they fit, roundest first, and then at the ends of the range.
static void choose_row_ticks(const AxisScale *self, double unit_size, const AxisMetrics *metrics,
                             Ticks *ticks) {
    static const int digits[] = {1, 2, 5, 4, 8, 3, 6, 0};
    ticks->count = 0;
    for (int i = 0; i < COUNT_OF(digits); i++)
        for (int power = 0; power < (digits[i] ? 5 : 2); power++) {
            const double value = digits[i]
                                     ? digits[i] * pow(10, floor(log10(self->range.high)) - power)
                                 : power ? self->range.low
                                         : self->range.high;
            const double position = axis_scale_get_position(self, value);
            bool is_free = position >= 0 && position <= 1;
            for (int other = 0; other < ticks->count; other++)
                is_free &= fabs(ticks->items[other].position - position) * metrics->length >
                           2.5 * metrics->text_size;
            char label[32];
            snprintf(label, sizeof label, "%.4g", value / unit_size);
            if (is_free && (digits[i] || ticks->count < 3))
                ticks_add(ticks, position, label);
        }
}

static bool label_frequencies(const AxisScale *self, bool shows_periods, const AxisMetrics *metrics,
                              PlotAxis *axis, Error *err) {
    const char *unit = self->coordinates.unit;
    Axis time = {};
    unit_set(time.unit,
             strcmp(unit, "Hz") == 0 ? "s" : unit + (strncmp(unit, "1/", 2) == 0 ? 2 : 0));
    if (self->is_logarithmic) {
        (shows_periods ? plot_axis_init_period : plot_axis_init_frequency)(axis, &time, self->range,
                                                                           metrics);
        return true;
    }
    const bool uses_kilohertz = strcmp(unit, "Hz") == 0 && self->range.high >= 2000;
    const double unit_size = uses_kilohertz ? 1000 : 1,
                 margin = self->range.low == self->range.high ? 0.5 : 0;
    snprintf(axis->title, sizeof axis->title, "Frequency (%s%s)",
             uses_kilohertz            ? "k"
             : strcmp(unit, "Hz") == 0 ? ""
                                       : "cycles/",
             strcmp(unit, "Hz") == 0 ? unit
             : time.unit[0]          ? time.unit
                                     : "sample");
    if (self->is_row_indexed)
        choose_row_ticks(self, unit_size, metrics, &axis->ticks);
    else
        ticks_choose_linear(
            &axis->ticks,
            (Range){self->range.low / unit_size - margin, self->range.high / unit_size + margin}, 0,
            metrics);
    return !shows_periods || fail_usage(err, "--period needs the logarithmic frequencies of a cwt");
}

static const char *get_axis_title(const Coordinates *coordinates) {
    static const char *const titles[] = {[ROLE_TIME] = "Time",
                                         [ROLE_LAG] = "Lag",
                                         [ROLE_LAG_Z] = "Lag in z",
                                         [ROLE_LAG_Y] = "Lag in y",
                                         [ROLE_LAG_X] = "Lag in x",
                                         [ROLE_Z] = "z",
                                         [ROLE_Y] = "y",
                                         [ROLE_X] = "x",
                                         [ROLE_CHANNEL] = "Channel",
                                         [ROLE_KERNEL] = "Kernel",
                                         [ROLE_SEGMENT] = "Segment",
                                         [ROLE_FILE] = "File"};
    if (coordinates->axis.role == ROLE_TIME &&
        unit_get_dimension(coordinates->axis.unit) == DIMENSION_LENGTH)
        return "Distance";
    const char *dimension_name =
        json_string_value(json_object_get(coordinates->axis.dimension, "name"));
    return dimension_name && coordinates->axis.role != ROLE_TIME ? dimension_name
           : coordinates->axis.role                              ? titles[coordinates->axis.role]
                                                                 : "Index";
}

static const char *format_unit(const char *unit) {
    return strcmp(unit, "um") == 0     ? "µm"
           : strcmp(unit, "uV") == 0   ? "µV"
           : strcmp(unit, "uV^2") == 0 ? "µV^2"
                                       : unit;
}

bool axis_scale_build_axis(const AxisScale *self, const FigureOptions *options,
                           const AxisMetrics *metrics, PlotAxis *axis, Error *err) {
    const Coordinates *coordinates = &self->coordinates;
    const Role role = coordinates->axis.role;
    if (role == ROLE_FREQ)
        return label_frequencies(self, options->shows_periods, metrics, axis, err);
    AxisScale sorted_scale = *self;
    sort_range(&sorted_scale);
    bool ok = true;
    if (!coordinates->nonuniform_values &&
        (role == ROLE_TIME || role == ROLE_LAG || (role == ROLE_SEGMENT && coordinates->unit[0]))) {
        Axis time = coordinates->axis;
        time.start = sorted_scale.range.low;
        ok = plot_axis_init_time(axis,
                                 role == ROLE_SEGMENT ? "Segment at" : get_axis_title(coordinates),
                                 &time, coordinates->count, metrics, err);
    } else {
        const bool is_index = role_get_family(role) == FAMILY_BATCH || !role;
        const char *unit = coordinates->unit[0] ? format_unit(coordinates->unit)
                           : is_index           ? ""
                                                : "px";
        const double margin = sorted_scale.range.low == sorted_scale.range.high ? 0.5 : 0;
        snprintf(axis->title, sizeof axis->title, *unit ? "%.100s (%s)" : "%.100s",
                 get_axis_title(coordinates), unit);
        ticks_choose_linear(
            &axis->ticks,
            (Range){sorted_scale.range.low - margin, sorted_scale.range.high + margin},
            !coordinates->unit[0] && !coordinates->nonuniform_values, metrics);
    }
    if (self->range.low > self->range.high)
        plot_axis_flip(axis);
    return ok;
}

ValueTitle format_value_title(const ValueAxis *values, const char *default_name) {
    static const char *const names[] = {nullptr, "Magnitude", "Power",
                                        "Level", "Phase",     "Coherence"};
    const char *unit = values->quantity == QUANTITY_DECIBELS ? "dB" : format_unit(values->unit);
    const char *square = strstr(unit, "^2");
    ValueTitle title;
    snprintf(title.text, sizeof title.text, *unit ? "%.100s (%.*s%s%s)" : "%.100s",
             values->quantity ? names[values->quantity] : default_name,
             square ? (int)(square - unit) : MAX_UNIT, unit, square ? "²" : "",
             square ? square + 2 : "");
    return title;
}
