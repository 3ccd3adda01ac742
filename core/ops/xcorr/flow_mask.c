#include "core/ops/xcorr/flow_mask.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/data/array/reals.h"

typedef struct {
    double sum, count;
} Cell;

typedef struct {
    Cell *items;
    int64_t side, row_count, column_count;
} Cells;

static double compute_local_mean(const Cells *cells, int64_t row, int64_t column, Cell total) {
    Cell neighborhood = {};
    for (int64_t y = max64(0, row - 1); y < min64(cells->row_count, row + 2); y++)
        for (int64_t x = max64(0, column - 1); x < min64(cells->column_count, column + 2); x++)
            neighborhood.sum += cells->items[y * cells->column_count + x].sum,
                neighborhood.count += cells->items[y * cells->column_count + x].count;
    return neighborhood.count > 0 ? neighborhood.sum / neighborhood.count
                                  : total.sum / fmax(total.count, 1);
}

static void fill_plane(void *plane, Precision precision, const FlowGrid *grid, const Cells *cells) {
    Cell total = {};
    for (int64_t i = 0; i < cells->row_count * cells->column_count; i++)
        cells->items[i] = total;
    for (int64_t y = 0; y < grid->height; y++)
        for (int64_t column = 0; column < cells->column_count; column++) {
            Cell *cell = &cells->items[y / cells->side * cells->column_count + column],
                 row_sum = {};
            for (int64_t x = column * cells->side;
                 x < min64(grid->width, (column + 1) * cells->side); x++) {
                const double value = real_get(plane, precision, y * grid->width + x);
                row_sum.sum += isnan(value) ? 0 : value, row_sum.count += !isnan(value);
            }
            cell->sum += row_sum.sum, cell->count += row_sum.count, total.sum += row_sum.sum,
                total.count += row_sum.count;
        }
    for (int64_t i = 0; i < grid->height * grid->width; i++)
        if (isnan(real_get(plane, precision, i)))
            real_set(plane, precision, i,
                     compute_local_mean(cells, i / grid->width / cells->side,
                                        i % grid->width / cells->side, total));
}

bool frames_fill_missing(const Array *frames, const FlowGrid *grid, Precision precision,
                         Array *filled, Error *err) {
    const int64_t side = grid->window / 2, plane_size = grid->height * grid->width;
    Cells cells = {nullptr, side, ceil_div(grid->height, side), ceil_div(grid->width, side)};
    *filled = (Array){.dtype = precision_get_real_dtype(precision), .shape = frames->shape};
    if (!array_alloc(filled, err))
        return false;
    cells.items = memory_alloc(cells.row_count * cells.column_count, sizeof(Cell), err);
    if (!cells.items)
        return false;
    dtype_convert(filled->data, filled->dtype, frames->data, frames->dtype,
                  array_get_element_count(frames));
    for (int64_t first = 0; frames->has_missing_values && first < array_get_element_count(frames);
         first += plane_size)
        fill_plane((char *)filled->data + first * dtype_get_size(filled->dtype), precision, grid,
                   &cells);
    memory_free(cells.items);
    return true;
}

void frames_mark_windows(const Array *frames, int64_t plane, const FlowGrid *grid, bool *masked) {
    const Precision precision = dtype_get_precision(frames->dtype);
    const int64_t side = grid->window,
                  count = frames->has_missing_values ? grid->row_count * grid->column_count : 0;
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++) {
        const int64_t corner =
            (plane * grid->height + i / grid->column_count * grid->step + grid->margin) *
                grid->width +
            i % grid->column_count * grid->step + grid->margin;
        int64_t missing_count = 0;
        for (int64_t y = 0; y < side; y++)
            for (int64_t x = 0; x < side; x++)
                missing_count +=
                    isnan(real_get(frames->data, precision, corner + y * grid->width + x)) != 0;
        for (int64_t y = (side - 1) / 2; y <= side / 2; y++)
            for (int64_t x = (side - 1) / 2; x <= side / 2; x++)
                masked[i] |=
                    isnan(real_get(frames->data, precision, corner + y * grid->width + x)) != 0;
        masked[i] |= 2 * missing_count > side * side;
    }
}
