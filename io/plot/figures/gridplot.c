#include "io/plot/figures/gridplot.h"

#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/array/broadcast.h"
#include "core/data/statistics/quantile.h"
#include "io/plot/figures/imageplot.h"
#include "io/plot/layers/arrows.h"

static const Color FOREGROUND_COLOR = 0x101010;
// so that outliers do not compress the colour range
static const double COLOR_LIMIT_QUANTILE = 0.99;

static Array *find_component(const Dataset *dataset, const char *name) {
    Array *array = dataset_find(dataset, name);
    return array && array != dataset_get_main(dataset) &&
                   array_get_element_count(array) ==
                       array_get_element_count(dataset_get_main(dataset))
               ? array
               : nullptr;
}

bool has_vector_field(const Dataset *dataset) {
    return !dataset->transform && axes_are_spatial_grid(&dataset_get_main(dataset)->axes) &&
           find_component(dataset, "dy") && find_component(dataset, "dx");
}

// Writes the finite lengths of the vectors (`a`, `b`) to `lengths`, and returns their count. `b`
// may be nullptr.
static int64_t compute_lengths(const Array *a, const Array *b, double *lengths) {
    int64_t count = 0;
    for (int64_t i = 0; i < array_get_element_count(a); i++) {
        lengths[count] = hypot(((const double *)a->data)[i], b ? ((const double *)b->data)[i] : 0);
        count += isfinite(lengths[count]);
    }
    return count;
}

static void draw_arrows(FigureLayout *layout, const ArrowGrid *arrows, const Array *y_component,
                        const Array *x_component, const double signs[2]) {
    const int64_t column_count = shape_get_last_size(&y_component->shape),
                  row_count = shape_get_size_from_end(&y_component->shape, 1),
                  stride = (int64_t)arrows->stride;
    for (int64_t i = 0; i < array_get_element_count(y_component); i++) {
        const int64_t row = i / column_count % row_count, column = i % column_count;
        const Rect panel = layout_get_panel(layout, i / column_count / row_count);
        const Point arrow = {((const double *)x_component->data)[i] * arrows->gain * signs[1],
                             ((const double *)y_component->data)[i] * arrows->gain * signs[0]};
        if (row % stride != stride / 2 || column % stride != stride / 2 ||
            !(hypot(arrow.x, arrow.y) < panel.width))
            continue;
        const Point center = {
            panel.x + ((double)column + 0.5) / (double)column_count * panel.width - 0.5,
            panel.y + ((double)row + 0.5) / (double)row_count * panel.height - 0.5};
        const StrokeStyle stroke = arrows_get_stroke(arrows, FOREGROUND_COLOR, panel);
        marker_draw_arrow(&layout->canvas, (Point){center.x - arrow.x / 2, center.y - arrow.y / 2},
                          (Point){center.x + arrow.x / 2, center.y + arrow.y / 2}, &stroke);
    }
}

bool gridplot_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                   Error *err) {
    const bool has_velocity = find_component(dataset, "vy") && find_component(dataset, "vx");
    Array *main_array = dataset_get_main(dataset),
          *y_component = find_component(dataset, has_velocity ? "vy" : "dy"),
          *x_component = find_component(dataset, has_velocity ? "vx" : "dx");
    if (dtype_is_complex(main_array->dtype) || dtype_is_complex(y_component->dtype) ||
        dtype_is_complex(x_component->dtype))
        return fail(err, "a displacement field is real");
    double *lengths = array_cast(main_array, DTYPE_F64, err) &&
                              array_cast(y_component, DTYPE_F64, err) &&
                              array_cast(x_component, DTYPE_F64, err)
                          ? memory_alloc(array_get_element_count(main_array), sizeof *lengths, err)
                          : nullptr;
    if (!lengths)
        return false;
    const bool is_vorticity = strcmp(main_array->name, "vorticity") == 0;
    FigureOptions local_options = *options;
    const int64_t count = compute_lengths(main_array, nullptr, lengths);
    const double color_limit = count && is_vorticity && !local_options.has_limits
                                   ? quantile(lengths, count, COLOR_LIMIT_QUANTILE)
                                   : 0;
    if (color_limit > 0)
        local_options.has_limits = true, local_options.limits[0] = -color_limit,
        local_options.limits[1] = color_limit;
    const bool ok = imageplot_draw_with_plan(
        layout, dataset, &local_options,
        (ImagePlan){is_vorticity ? "Vorticity" : main_array->name, true}, err);
    if (ok) {
        // A velocity is signed by its axis, whose coordinates may decrease.
        const double signs[] = {
            has_velocity && axes_get_from_end(&main_array->axes, 1)->step < 0 ? -1 : 1,
            has_velocity && axes_get_from_end(&main_array->axes, 0)->step < 0 ? -1 : 1};
        const ArrowGrid arrows = arrows_choose_grid(
            layout,
            layout_get_panel(layout, 0).width / (double)shape_get_last_size(&main_array->shape),
            lengths, compute_lengths(y_component, x_component, lengths),
            has_velocity ? 1e-30 : 0.01);
        y_component->shape = main_array->shape;
        draw_arrows(layout, &arrows, y_component, x_component, signs);
        if (!layout->is_plain)
            arrows_draw_legend(layout, &arrows, x_component->axes.values.unit, FOREGROUND_COLOR, 0);
    }
    memory_free(lengths);
    return ok;
}
