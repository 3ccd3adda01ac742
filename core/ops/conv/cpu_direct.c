// Divides a direct pass among the threads.
#include <omp.h>

#include "core/base/memory.h"
#include "core/cpu/simd.h"
#include "core/data/array/reals.h"
#include "core/ops/conv/cpu.h"

SIMD_TABLES(ConvDirectKernels, conv_direct_kernels);

enum {
    TASK_ROWS = 8 * DIRECT_ROWS,
    TASK_COLUMNS = 32 * DIRECT_COLUMNS, // sized so that the rows under a kernel fit in L2
    MIN_PARALLEL_SIZE = 1 << 19,        // multiplications
};

const ConvDirectKernels *conv_get_direct_kernels(Precision precision) {
    return conv_direct_kernels[simd_get_level()][precision];
}

// If `box` is transposed, `weights` must be in the order of the transposed box.
static bool run_tasks(const ConvBox *box, const void *weights, const ConvData *data, Error *err) {
    const ConvDirectKernels *kernels = conv_get_direct_kernels(data->precision);
    const bool is_transposed = conv_box_is_transposed(box);
    const ConvBox effective_box = is_transposed ? conv_box_transpose(box) : *box;
    const int64_t element_size = get_real_size(data->precision),
                  span = DIRECT_COLUMNS + effective_box.taps[4];
    const int64_t line_count =
        effective_box.taps[1] * effective_box.taps[2] * (effective_box.taps[3] + DIRECT_ROWS - 1);
    const int64_t copy_bytes =
        is_transposed
            ? (conv_count_elements(effective_box.in) + conv_count_elements(effective_box.out)) *
                  element_size
            : 0;
    const int64_t pointer_bytes = 2 * line_count * (int64_t)sizeof(void *),
                  bytes =
                      round_up(pointer_bytes + line_count * span * element_size + copy_bytes, 64);
    const int64_t height = is_transposed ? TRANSPOSED_ROWS : TASK_ROWS,
                  y_task_count = ceil_div(box->out[3], height),
                  x_task_count = ceil_div(box->out[4], TASK_COLUMNS);
    const int64_t task_count = conv_multiply_sizes(box->out, 0, 3) * y_task_count * x_task_count;
    const bool is_small =
        (double)conv_count_elements(box->out) * (double)conv_count_elements(box->taps) <
        MIN_PARALLEL_SIZE;
    const int thread_count = is_small
                                 ? 1
                                 : (int)max64(1, min64(min64(omp_get_max_threads(), task_count),
                                                       memory_get_available_bytes() / 2 / bytes));
    // A step reads past the end of a short transposed copy.
    char *memory = (is_transposed ? memory_alloc_zeroed : memory_alloc)(thread_count, bytes, err);
    void *zeros = memory ? memory_alloc_zeroed(TASK_COLUMNS + span, element_size, err) : nullptr;
#pragma omp parallel for num_threads(thread_count) schedule(guided)
    for (int64_t i = 0; i < (zeros ? task_count : 0); i++) {
        char *thread_buffer = memory + omp_get_thread_num() * bytes;
        const int64_t row = i / x_task_count % y_task_count * height,
                      column = i % x_task_count * TASK_COLUMNS;
        const DirectTask task = {.box = box,
                                 .weights = weights,
                                 .data = data,
                                 .plane = i / x_task_count / y_task_count,
                                 .first_row = row,
                                 .end_row = min64(row + height, box->out[3]),
                                 .first_column = column,
                                 .end_column = min64(column + TASK_COLUMNS, box->out[4]),
                                 .lines = (const void **)thread_buffer,
                                 .edges = thread_buffer + pointer_bytes,
                                 .zeros = zeros};
        is_transposed ? kernels->run_transposed(&task, thread_buffer + bytes - copy_bytes)
                      : kernels->run(&task);
    }
    memory_free(memory);
    memory_free(zeros);
    return zeros != nullptr;
}

bool conv_run_direct_cpu(const ConvBox *box, const void *weights, const ConvData *data,
                         Error *err) {
    if (!conv_box_is_transposed(box))
        return run_tasks(box, weights, data, err);
    const Precision precision = data->precision;
    const int64_t count = conv_count_elements(box->taps), height = box->taps[3],
                  width = box->taps[4];
    void *transposed_weights = memory_alloc(count, get_real_size(precision), err);
    for (int64_t i = 0; transposed_weights && i < count; i++) {
        const int64_t slice = i / width / height, y = i / width % height, x = i % width;
        real_set(transposed_weights, precision, (slice * width + x) * height + y,
                 real_get(weights, precision, i));
    }
    const bool ok = transposed_weights && run_tasks(box, transposed_weights, data, err);
    memory_free(transposed_weights);
    return ok;
}
