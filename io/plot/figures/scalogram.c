// A coefficient file may have been edited, so everything that the figure relies on is validated.
#include "io/plot/figures/scalogram.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/names.h"
#include "core/ops/cwt/params.h"
#include "io/plot/figures/mapplot.h"

static bool check_transform(const json_t *transform, Error *err) {
    const json_t *step = json_object_get(transform, "step");
    if (step && json_integer_value(step) < 1)
        return fail(err, "the 'step' of the cwt must be a whole number from 1");
    const char *values = json_string_value(json_object_get(transform, "values"));
    return name_list_find(cwt_values_names, values) >= 0 ||
           fail(err, "the 'values' of the cwt must be complex, magnitude, power or phase");
}

static bool check_vector(const Array *array, int64_t length, const char *axis_name, Error *err) {
    if (array->shape.ndim == 1 && array->shape.size[0] == length)
        return true;
    return fail(err, "'%s' has shape %s, but needs a value for each of the %" PRId64 " %s of 'cfs'",
                array->name, format_shape(&array->shape).text, length, axis_name);
}

static bool check_arrays(const Array *cfs, const Array *freq, const Array *coi, bool has_two_planes,
                         Error *err) {
    if (!cfs || !freq)
        return fail(err, "a scalogram needs the array '%s'", cfs ? "freq" : "cfs");
    const Shape *shape = &cfs->shape;
    if (shape->ndim < 2 + has_two_planes || shape_get_element_count(shape) < 1 ||
        (has_two_planes && shape->size[shape->ndim - 3] != 2))
        return fail(err, "'cfs' has shape %s, but a scalogram needs (..., %srows, time)",
                    format_shape(shape).text, has_two_planes ? "2, " : "");
    return check_vector(freq, shape->size[shape->ndim - 2], "rows", err) &&
           (!coi || check_vector(coi, shape_get_last_size(shape), "columns", err));
}

static bool check_frequencies(Array *array, Error *err) {
    if (!array_cast(array, DTYPE_F64, err))
        return false;
    const double *freq = array->data;
    for (int64_t row = 0; row < array_get_element_count(array); row++)
        if (!isnormal(freq[row]) || freq[row] < 0 || (row > 0 && freq[row] >= freq[row - 1]))
            return fail(err, "'freq' must be positive and descending, but freq[%" PRId64 "] is %g",
                        row, freq[row]);
    return true;
}

bool scalogram_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                    Error *err) {
    const bool has_two_planes = json_is_true(json_object_get(dataset->transform, "complex_input"));
    Array *cfs = dataset_find(dataset, "cfs"), *freq = dataset_find(dataset, "freq");
    const Array *coi =
        options->is_plain || options->no_coi ? nullptr : dataset_find(dataset, "coi");
    if (!check_transform(dataset->transform, err) ||
        !check_arrays(cfs, freq, coi, has_two_planes, err) || !check_frequencies(freq, err))
        return false;
    dataset->main_index = (int)(cfs - dataset->arrays);
    const Axes *source = &dataset->source.axes;
    const char *overflow_hint =
        axes_are_spatial_grid(source) ? "cwt takes each row of an image as a signal, so try dwt"
        : axes_find(&cfs->axes, ROLE_SEGMENT) >= 0 ? "add 'then reduce --mean segment'"
                                                   : nullptr;
    return mapplot_draw_with_plan(
        layout, dataset, options,
        (MapPlan){"Scalogram", overflow_hint, has_two_planes,
                  axes_are_spatial_grid(source) || !axes_get_from_end(source, 0)->role},
        err);
}

static bool draw_time_frequency_map(FigureLayout *layout, Dataset *dataset,
                                    const FigureOptions *options, const char *kind, Error *err) {
    const Array *array = dataset_get_main(dataset);
    const Array *coi =
        options->is_plain || options->no_coi ? nullptr : dataset_find(dataset, "coi");
    if (axes_get_from_end(&array->axes, 1)->role != ROLE_FREQ || array_get_element_count(array) < 1)
        return fail(err, "'%s' has no rows of frequency along time to draw", array->name);
    const char *overflow_hint =
        axes_find(&array->axes, ROLE_SEGMENT) >= 0 ? "add 'then reduce --mean segment'" : nullptr;
    return (!coi || check_vector(coi, shape_get_last_size(&array->shape), "columns", err)) &&
           mapplot_draw_with_plan(layout, dataset, options,
                                  (MapPlan){.kind = kind, .overflow_hint = overflow_hint}, err);
}

bool spectrogram_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                      Error *err) {
    return draw_time_frequency_map(layout, dataset, options, "Spectrogram", err);
}

bool coherence_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                    Error *err) {
    return draw_time_frequency_map(layout, dataset, options, "Wavelet coherence", err);
}
