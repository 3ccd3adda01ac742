// The direct sum on the CPU. A step accumulates a few rows of a few vectors in registers over the
// entire kernel. It reads the input in place, except near an edge, where it reads a
// boundary-extended copy.
#include "core/cpu/pixel_vector.h"
#include "core/cpu/transpose.h"
#include "core/ops/conv/cpu.h"

// Vectors per row of a step, for steps of DIRECT_ROWS rows and of one row.
enum { MULTI_ROW_VECTORS = 4, SINGLE_ROW_VECTORS = 8 };

// Adds one input row to the output rows in `mask`, whose weights are rows j, j - 1 and j - 2.
INLINE void add_row(int mask, Vector sums[DIRECT_ROWS][MULTI_ROW_VECTORS], const Real *line,
                    const Real *weights, int64_t tap_count) {
    for (int64_t k = 0; k < tap_count; k++)
#pragma GCC unroll 4
        for (int64_t v = 0; v < MULTI_ROW_VECTORS; v++) {
            Vector input = vector_load(line + k + v * LANES);
            KEEP_IN_REGISTER(input);
#pragma GCC unroll 3
            for (int64_t r = 0; r < DIRECT_ROWS; r++)
                if (mask >> r & 1)
                    sums[r][v] += input * weights[k - r * tap_count];
        }
}

INLINE void store_columns(Real *out, const Vector *sums, int vector_count, int64_t count) {
    Real scratch[SINGLE_ROW_VECTORS * LANES];
    Real *dst = count >= (int64_t)vector_count * LANES ? out : scratch;
#pragma GCC unroll 8
    for (int64_t v = 0; v < vector_count; v++)
        vector_store(dst + v * LANES, sums[v]);
    if (dst == scratch)
        memcpy(out, scratch, count * sizeof *out);
}

typedef struct {
    const Real *const *lines; // (slices, height + rows - 1), read from `x` on
    const Real *weights;
    int64_t slice_count, height, width, x;
    Real *out;
    int64_t out_stride, row_count, column_count; // the counts are those of the stored outputs
} Step;

INLINE void sum_rows(const Step *step, int64_t width) {
    Vector sums[DIRECT_ROWS][MULTI_ROW_VECTORS] = {};
    const int64_t height = step->height, x = step->x;
    const Real *const *line = step->lines;
    for (int64_t slice = 0; slice < step->slice_count; slice++, line += height + 2) {
        const Real *weights = step->weights + slice * height * width;
        add_row(1, sums, line[0] + x, weights, width);
        add_row(3, sums, line[1] + x, weights + width, width);
        for (int64_t j = 2; j < height; j++)
            add_row(7, sums, line[j] + x, weights + j * width, width);
        add_row(6, sums, line[height] + x, weights + height * width, width);
        add_row(4, sums, line[height + 1] + x, weights + (height + 1) * width, width);
    }
#pragma GCC unroll 3
    for (int64_t r = 0; r < DIRECT_ROWS; r++)
        if (r < step->row_count)
            store_columns(step->out + r * step->out_stride, sums[r], MULTI_ROW_VECTORS,
                          step->column_count);
}

static void run_multi_row_step(const Step *step) {
    if (step->width == 1) // a separable pass, where the loop overhead would equal the work
        sum_rows(step, 1);
    else
        sum_rows(step, step->width);
}

// A single-row kernel shares no loads between output rows.
static void run_single_row_step(const Step *step) {
    Vector sums[SINGLE_ROW_VECTORS] = {};
    const int64_t width = step->width;
    for (int64_t slice = 0; slice < step->slice_count; slice++) {
        const Real *line = step->lines[slice] + step->x, *weights = step->weights + slice * width;
        for (int64_t k = 0; k < width; k++)
#pragma GCC unroll 8
            for (int64_t v = 0; v < SINGLE_ROW_VECTORS; v++)
                sums[v] += vector_load(line + k + v * LANES) * weights[k];
    }
    store_columns(step->out, sums, SINGLE_ROW_VECTORS, step->column_count);
}

// Returns the input plane that kernel slice (`kw`, `kz`) reads, or nullptr for zeros.
static const Real *find_plane(const DirectTask *task, int64_t kw, int64_t kz) {
    const ConvBox *box = task->box;
    const int64_t z = task->plane % box->out[2], w = task->plane / box->out[2] % box->out[1];
    const int64_t batch = task->plane / box->out[2] / box->out[1];
    const int64_t input_w = boundary_map_index(box->boundary, w + box->origin[1] + kw, box->in[1]);
    const int64_t input_z = boundary_map_index(box->boundary, z + box->origin[2] + kz, box->in[2]);
    const int64_t plane = (batch * box->in[1] + input_w) * box->in[2] + input_z;
    return (input_w | input_z) < 0 ? nullptr
                                   : (const Real *)task->data->in + plane * box->in[3] * box->in[4];
}

// Fills `lines` with the input rows that the output rows from `y` on read in each slice; nullptr
// stands for zeros.
static void find_lines(const DirectTask *task, int64_t y, int64_t rows_per_slice,
                       const Real **lines) {
    const ConvBox *box = task->box;
    for (int64_t kw = 0; kw < box->taps[1]; kw++)
        for (int64_t kz = 0; kz < box->taps[2]; kz++) {
            const Real *plane = find_plane(task, kw, kz);
            for (int64_t j = 0; j < rows_per_slice; j++) {
                const int64_t input_y =
                    boundary_map_index(box->boundary, y + box->origin[3] + j, box->in[3]);
                *lines++ = !plane || input_y < 0 ? nullptr : plane + input_y * box->in[4];
            }
        }
}

static void run_task(const DirectTask *task) {
    const ConvBox *box = task->box;
    Step step = {.weights = task->weights,
                 .slice_count = box->taps[1] * box->taps[2],
                 .height = box->taps[3],
                 .width = box->taps[4],
                 .out_stride = box->out[4]};
    const int64_t row_count = step.height > 1 ? DIRECT_ROWS : 1,
                  column_count =
                      (int64_t)(step.height > 1 ? MULTI_ROW_VECTORS : SINGLE_ROW_VECTORS) * LANES;
    const int64_t rows_per_slice = step.height + row_count - 1,
                  count = step.slice_count * rows_per_slice, span = column_count + step.width - 1;
    const Real **input_rows = (const Real **)task->lines, **read_rows = input_rows + count;
    step.lines = read_rows;
    for (int64_t y = task->first_row; y < task->end_row; y += row_count) {
        find_lines(task, y, rows_per_slice, input_rows);
        step.row_count = task->end_row - y;
        int64_t base_column = -1; // the input column that `read_rows` points to; -1 for edge copies
        for (int64_t x = task->first_column; x < task->end_column; x += column_count) {
            const int64_t first = x + box->origin[4];
            const bool is_inside = first >= 0 && first + span <= box->in[4];
            for (int64_t i = 0; (!is_inside || base_column < 0) && i < count; i++) {
                Real *copy = (Real *)task->edges + i * span;
                if (!is_inside && input_rows[i])
                    boundary_read_line(copy, input_rows[i], box->in[4], box->boundary, first, span,
                                       sizeof(Real));
                read_rows[i] = !input_rows[i] ? task->zeros
                               : is_inside    ? input_rows[i] + first
                                              : copy;
            }
            base_column = !is_inside ? -1 : base_column < 0 ? first : base_column;
            step.x = is_inside ? first - base_column : 0;
            step.out = (Real *)task->data->out + (task->plane * box->out[3] + y) * box->out[4] + x;
            step.column_count = task->end_column - x;
            (step.height > 1 ? run_multi_row_step : run_single_row_step)(&step);
        }
    }
}

// As add_row, for input row `j` of a step.
INLINE void add_pixels(int mask, Vector sums[DIRECT_ROWS][MULTI_ROW_VECTORS], const char *line,
                       int bytes, const Real *weights, int64_t j) {
#pragma GCC unroll 4
    for (int64_t v = 0; v < MULTI_ROW_VECTORS; v++) {
        const Vector input = vector_load_pixels(line + v * LANES * bytes, bytes);
#pragma GCC unroll 3
        for (int64_t r = 0; r < DIRECT_ROWS; r++)
            if (mask >> r & 1)
                sums[r][v] += input * weights[j - r];
    }
}

// NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult): `lines` has taps + 2 entries
INLINE void sum_pixel_rows(const char *const *lines, int bytes, const Real *weights,
                           int64_t tap_count, int64_t row_count, int64_t width, Real *out) {
    for (int64_t next = 0; next < width; next += (int64_t)MULTI_ROW_VECTORS * LANES) {
        const int64_t x = min64(next, width - (int64_t)MULTI_ROW_VECTORS * LANES),
                      byte_offset = x * bytes;
        Vector sums[DIRECT_ROWS][MULTI_ROW_VECTORS] = {};
        add_pixels(1, sums, lines[0] + byte_offset, bytes, weights, 0);
        add_pixels(3, sums, lines[1] + byte_offset, bytes, weights, 1);
        for (int64_t j = 2; j < tap_count; j++)
            add_pixels(7, sums, lines[j] + byte_offset, bytes, weights, j);
        add_pixels(6, sums, lines[tap_count] + byte_offset, bytes, weights, tap_count);
        add_pixels(4, sums, lines[tap_count + 1] + byte_offset, bytes, weights, tap_count + 1);
#pragma GCC unroll 3
        for (int64_t r = 0; r < DIRECT_ROWS; r++)
            if (r < row_count)
                store_columns(out + r * width + x, sums[r], MULTI_ROW_VECTORS, width);
    }
}

// NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult)

static void run_vertical_pixel_pass(const ConvBox *box, const void *weights, const ConvData *data,
                                    const void *zeros) {
    const int64_t tap_count = box->taps[3], width = box->out[4];
    for (int64_t y = 0; y < box->out[3]; y += DIRECT_ROWS) {
        const char *lines[MAX_PIXEL_TAPS + DIRECT_ROWS - 1];
        for (int64_t j = 0; j < tap_count + DIRECT_ROWS - 1; j++) {
            const int64_t input_y =
                boundary_map_index(box->boundary, y + box->origin[3] + j, box->in[3]);
            lines[j] =
                input_y < 0 ? zeros : (const char *)data->in + input_y * width * data->pixel_bytes;
        }
        Real *out = (Real *)data->out + y * width;
        if (data->pixel_bytes == 1)
            sum_pixel_rows(lines, 1, weights, tap_count, box->out[3] - y, width, out);
        else
            sum_pixel_rows(lines, 2, weights, tap_count, box->out[3] - y, width, out);
    }
}

// Copies `count` rows of the boundary-extended `plane`, from row `first`, to the columns of `out`.
static void transpose_rows(const ConvBox *box, const Real *restrict plane, int64_t first,
                           int64_t count, Real *restrict out, int64_t stride) {
    const int64_t height = box->in[3], width = box->in[4];
    const int64_t first_interior = plane ? min64(count, max64(0, -first)) : count;
    const int64_t end = max64(first_interior, min64(count, height - first));
    if (first_interior < end)
        transpose_strided(out + first_interior, stride, plane + (first + first_interior) * width,
                          width, end - first_interior, width);
    for (int64_t i = first_interior ? 0 : end; i < count;
         i = i + 1 == first_interior ? end : i + 1) {
        const int64_t y = plane ? boundary_map_index(box->boundary, first + i, height) : -1;
        for (int64_t x = 0; x < width; x++)
            out[x * stride + i] = y < 0 ? 0 : plane[y * width + x];
    }
}

static void run_transposed(const DirectTask *task, void *copies) {
    const ConvBox *box = task->box, transposed_box = conv_box_transpose(box);
    const int64_t row_count = task->end_row - task->first_row, stride = transposed_box.in[4];
    Real *in = copies, *out = in + conv_count_elements(transposed_box.in);
    for (int64_t slice = 0; slice < box->taps[1] * box->taps[2]; slice++)
        transpose_rows(box, find_plane(task, slice / box->taps[2], slice % box->taps[2]),
                       task->first_row + box->origin[3], row_count + box->taps[3] - 1,
                       in + slice * box->in[4] * stride, stride);
    DirectTask transposed_task = *task;
    transposed_task.box = &transposed_box, transposed_task.data = &(ConvData){.in = in, .out = out};
    transposed_task.plane = transposed_task.first_row = transposed_task.first_column = 0;
    transposed_task.end_row = box->out[4], transposed_task.end_column = row_count;
    run_task(&transposed_task);
    transpose_strided((Real *)task->data->out +
                          (task->plane * box->out[3] + task->first_row) * box->out[4],
                      box->out[4], out, transposed_box.out[4], box->out[4], row_count);
}

const ConvDirectKernels SIMD_VARIANT(conv_direct_kernels) = {
    .run = run_task,
    .run_transposed = run_transposed,
    .run_vertical_pixel_pass = run_vertical_pixel_pass};
