#include "core/ops/ridges/ridges.h"

#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/progress.h"
#include "core/data/array/broadcast.h"
#include "core/data/array/reals.h"
#include "core/data/axes/coordinates.h"
#include "core/data/dataset/matrices.h"
#include "core/data/dataset/table.h"
#include "core/data/dataset/tabulate.h"
#include "core/data/lazy/region.h"
#include "core/data/lazy/strips.h"
#include "core/data/lazy/tiling.h"
#include "core/data/statistics/decimate.h"
#include "core/ops/ridges/path.h"
#include "core/ops/subpixel.h"

// Relative to the plane's maximum power. It prevents a zero from excluding a path.
static const double POWER_FLOOR = 1e-10;
enum { MIN_NEIGHBORS = 2, STRIP_CELLS = 1 << 22 };

const ResultKind ridges_result = {.name = "ridges"};

typedef struct {
    const RidgesParams *params;
    Array *array;
    Coordinates freq, time;
    int64_t plane_count, row_count, column_count;
    bool is_signed;   // The values are signed real data, not transform coefficients.
    double *extremes; // (planes, rows): maximum magnitudes or, if `is_signed`, pairs of extremes.
    double max_value, min_value; // For the current plane; `min_value` is at most 0.
    PathSearch search;
    uint16_t *paths; // (count, columns)
    RegionReader reader;
    Scratch powers;
    double *freqs, *values; // The current plane's cells of the table.
} RidgeTracker;

// Returns element `index`, or its magnitude if it is complex.
static double read_value(const Array *array, const void *data, int64_t index) {
    const Precision precision = dtype_get_precision(array->dtype);
    if (!dtype_is_complex(array->dtype))
        return real_get(data, precision, index);
    const double re = real_get(data, precision, 2 * index),
                 im = real_get(data, precision, 2 * index + 1);
    return precision == PRECISION_SINGLE ? sqrt(re * re + im * im) : hypot(re, im);
}

// Returns the power of `value` relative to the plane's maximum.
static double get_relative_power(const RidgeTracker *self, double value) {
    const Quantity quantity = self->array->axes.values.quantity;
    const double ratio = quantity == QUANTITY_DECIBELS
                             ? pow(10, (value - self->max_value) / 10)
                             : fabs(value - self->min_value) / (self->max_value - self->min_value);
    const bool is_power = quantity == QUANTITY_DECIBELS || quantity == QUANTITY_POWER ||
                          quantity == QUANTITY_COHERENCE;
    return !(ratio > 0) ? 0 : is_power ? ratio : ratio * ratio;
}

// Returns the peak's frequency between `row` and a neighbor, interpolated linearly or, on a
// logarithmic axis, geometrically.
static double interpolate_frequency(const RidgeTracker *self, const double *powers, int64_t row) {
    const bool is_interior = row > 0 && row + 1 < self->row_count;
    const double offset =
        is_interior ? fmax(-0.5, fmin(0.5, estimate_subpixel_offset(powers[row - 1], powers[row],
                                                                    powers[row + 1])))
                    : 0;
    const double row_frequency = coordinates_get(&self->freq, row);
    const double neighbor_frequency =
        coordinates_get(&self->freq, row + (offset > 0) - (offset < 0));
    return self->freq.axis.positions == COORDINATES_LOGARITHMIC
               ? row_frequency * pow(neighbor_frequency / row_frequency, fabs(offset))
               : row_frequency + fabs(offset) * (neighbor_frequency - row_frequency);
}

// Zeroes the MIN_NEIGHBORS rows on each side of `row`, and further rows while the power decreases.
static void remove_ridge(double *powers, int64_t row_count, int64_t row) {
    int64_t low = max64(0, row - MIN_NEIGHBORS), high = min64(row_count - 1, row + MIN_NEIGHBORS);
    while (low > 0 && powers[low - 1] < powers[low])
        low--;
    while (high < row_count - 1 && powers[high + 1] < powers[high])
        high++;
    memset(powers + low, 0, (high + 1 - low) * sizeof *powers);
}

// Measures the last of the `found_count` ridges in `column`, and writes the gains for the next
// ridge to `powers`.
static void read_column(const RidgeTracker *self, int found_count, const void *data, int64_t pitch,
                        int64_t column, double *powers) {
    for (int64_t row = 0; row < self->row_count; row++)
        powers[row] = get_relative_power(self, read_value(self->array, data, row * pitch));
    if (found_count) {
        const int64_t cell = (found_count - 1) * self->column_count + column;
        self->values[cell] = read_value(self->array, data, self->paths[cell] * pitch);
        self->freqs[cell] = interpolate_frequency(self, powers, self->paths[cell]);
    }
    for (int ridge = 0; ridge < found_count; ridge++)
        remove_ridge(powers, self->row_count, self->paths[ridge * self->column_count + column]);
    for (int64_t row = 0; found_count < self->params->count && row < self->row_count; row++)
        powers[row] = log(powers[row] + POWER_FLOOR);
}

static bool scan_plane(RidgeTracker *self, int64_t plane, int found_count,
                       ProgressCounter *progress, Error *err) {
    const int64_t max_columns =
        max64(1, min64(STRIP_CELLS, memory_get_available_bytes() / 64) / self->row_count);
    self->search.column_count = 0;
    self->reader.array = self->array;
    self->reader.dtype = self->array->dtype;
    for (int64_t first = 0; first < self->column_count; first += max_columns) {
        const Region2D region = {plane * self->row_count, self->row_count, first,
                                 min64(max_columns, self->column_count - first)};
        int64_t pitch = 0;
        const char *data = region_get_2d(&self->reader, &region, &pitch, err);
        double *gains =
            data
                ? scratch_reserve(&self->powers, DEVICE_CPU,
                                  region2d_get_element_count(&region) * (int64_t)sizeof *gains, err)
                : nullptr;
        if (!gains)
            return false;
#pragma omp parallel for if (region2d_get_element_count(&region) > 1 << 14)
        for (int64_t i = 0; i < region.column_count; i++)
            read_column(self, found_count, data + i * dtype_get_size(self->array->dtype), pitch,
                        first + i, gains + i * self->row_count);
        for (int64_t i = 0; found_count < self->params->count && i < region.column_count; i++)
            path_search_add_column(&self->search, gains + i * self->row_count);
        progress_add(progress, region.column_count);
    }
    if (found_count < self->params->count)
        path_search_trace(&self->search, self->paths + found_count * self->column_count);
    return true;
}

static bool track_ridges(RidgeTracker *self, double *freqs, double *values, Error *err) {
    const int count = self->params->count;
    const bool can_read_strips = !dtype_is_integer(self->array->dtype) &&
                                 array_prefers_tiles(self->array, array_get_device(self->array)) &&
                                 array_get_constraints(self->array).granularity <= 1;
    const DType dtype = self->array->dtype;
    bool ok =
        (can_read_strips ||
         array_cast(self->array, dtype_is_integer(dtype) ? DTYPE_F64 : dtype, err)) &&
        (self->extremes =
             memory_alloc(self->plane_count * self->row_count, 2 * sizeof(double), err)) &&
        (self->paths = memory_alloc(count * self->column_count, sizeof *self->paths, err)) &&
        path_search_open(&self->search, self->row_count, self->column_count, self->params->penalty,
                         err) &&
        array_decimate(self->array, 1, self->is_signed ? DECIMATE_EXTREMES : DECIMATE_MAX_MAGNITUDE,
                       self->extremes, err);
    ProgressCounter *progress =
        progress_open(self->plane_count * self->column_count * (count + 1), "columns");
    for (int64_t plane = 0; ok && plane < self->plane_count; plane++) {
        const int64_t count_per_plane = self->row_count * (self->is_signed ? 2 : 1);
        self->max_value = -INFINITY, self->min_value = 0;
        for (int64_t i = 0; i < count_per_plane; i++) {
            const double extreme = self->extremes[plane * count_per_plane + i];
            if (isfinite(extreme))
                self->max_value = fmax(self->max_value, extreme),
                self->min_value = fmin(self->min_value, extreme);
        }
        self->freqs = freqs + plane * count * self->column_count,
        self->values = values + plane * count * self->column_count;
        for (int found_count = 0; ok && found_count <= count; found_count++)
            ok = scan_plane(self, plane, found_count, progress, err);
    }
    progress_close(progress);
    return ok;
}

static bool build_table(RidgeTracker *self, Dataset *table, Error *err) {
    const int64_t count_per_plane = self->params->count * self->column_count,
                  row_count = self->plane_count * count_per_plane;
    int64_t *ridges = table_add_channel_column(table, self->plane_count, count_per_plane, err)
                          ? table_add_column(table, "ridge", DTYPE_I64, row_count, err)
                          : nullptr;
    double *times = ridges ? table_add_unit_column(table, "time", self->time.unit, err) : nullptr;
    double *freqs = times ? table_add_unit_column(table, "freq", self->freq.unit, err) : nullptr;
    double *values =
        freqs ? table_add_unit_column(table, "value", self->array->axes.values.unit, err) : nullptr;
    for (int64_t row = 0; values && row < row_count; row++) {
        ridges[row] = row % count_per_plane / self->column_count + 1;
        times[row] = coordinates_get(&self->time, row % self->column_count);
    }
    return values && track_ridges(self, freqs, values, err) &&
           array_cast(&table->arrays[table->column_count - 1],
                      precision_get_real_dtype(dtype_get_precision(self->array->dtype)), err);
}

// Emits about MAX_POINTS marks per ridge at most, since no plot resolves more columns.
static json_t *list_marks(const Dataset *table, int64_t column_count) {
    enum { MAX_POINTS = 4000 };
    json_t *marks = json_array();
    for (int64_t row = 0; row < table_get_row_count(table); row++) {
        if (row % column_count % ceil_div(column_count, MAX_POINTS) &&
            row % column_count < column_count - 1)
            continue;
        json_t *mark = json_object();
        for (int i = 0; i < table->column_count - 1; i++)
            json_object_set_new(mark, table->arrays[i].name,
                                json_real(table_get_cell(&table->arrays[i], row)));
        json_array_append_new(marks, mark);
    }
    return marks;
}

static bool initialize_tracker(RidgeTracker *self, Dataset *dataset, Error *err) {
    const Array *array = self->array;
    const int last = array->shape.ndim - 1;
    if (last < 1 || axes_get_from_end(&array->axes, 1)->role != ROLE_FREQ ||
        !array_get_element_count(array))
        return fail(
            err,
            "ridges follows rows of frequency along time; put 'cwt then' or 'stft then' before it");
    if (array->axes.values.quantity == QUANTITY_PHASE)
        return fail(err, "a phase has no ridges; leave out --values phase");
    self->is_signed = !dataset->transform && !dtype_is_complex(array->dtype);
    self->row_count = shape_get_size_from_end(&array->shape, 1),
    self->column_count = shape_get_last_size(&array->shape);
    self->plane_count = array_get_element_count(array) / self->row_count / self->column_count;
    if (self->row_count > MAX_PATH_ROWS)
        return fail(err, "it has more than %d rows; keep a band with --fmin and --fmax",
                    MAX_PATH_ROWS);
    return coordinates_init(&self->freq, dataset, array, last - 1, err) &&
           coordinates_init(&self->time, dataset, array, last, err);
}

bool ridges_run(const RidgesParams *params, Dataset *dataset, const Context *context, Error *err) {
    RidgeTracker self = {.params = params, .array = dataset_get_main(dataset)};
    Dataset table = dataset_from_kind(&ridges_result, nullptr);
    const bool ok =
        initialize_tracker(&self, dataset, err) && build_table(&self, &table, err) &&
        table_separate_segments(&table, dataset, shape_get_leading(&self.array->shape, 2), err);
    if (ok && context->usage == USE_FIGURE)
        dataset->source.markers =
            dataset_adopt_json(dataset, list_marks(&table, self.column_count));
    else if (ok)
        dataset_replace(dataset, &table);
    path_search_close(&self.search);
    memory_free(self.extremes), memory_free(self.paths);
    region_reader_free(&self.reader);
    scratch_free(&self.powers);
    dataset_free(&table);
    return ok;
}
