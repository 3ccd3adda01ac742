#include "core/ops/xcorr/small.h"

enum {
    GPU_BYTES = 48 << 10,  // shared memory per block that every GPU supports
    CPU_BYTES = 128 << 10, // per vector lane, so that all lanes roughly fit in L2
    WARP_THREADS = 32,
    WARP_BYTES = 6 << 10, // with more per warp, too few warps are resident to hide latency
};

static void partition_work(const Pairs *pairs, int bytes, SmallLayout *layout) {
    layout->unit_count =
        (int)(pairs->out[0] * pairs->out[1] * ceil_div(pairs->out[2], UNIT_COLUMNS));
    const int64_t min_thread_count =
        max64(layout->unit_count, ceil_div(bytes, WARP_BYTES) * WARP_THREADS);
    const int64_t round_count = ceil_div(layout->unit_count, SMALL_THREADS);
    layout->thread_count =
        (int)min64(SMALL_THREADS, round_up(ceil_div(min_thread_count, round_count), WARP_THREADS));
    const int64_t partition_count = max64(1, layout->thread_count / layout->unit_count);
    layout->row_partition_count = (int)min64(partition_count, pairs->b[1]);
    layout->tap_partition_count = (int)min64(partition_count / layout->row_partition_count,
                                             ceil_div(layout->taps, 4 * TAP_GROUP));
    layout->sums_size = layout->unit_count * layout->row_partition_count *
                        layout->tap_partition_count * UNIT_COLUMNS;
}

bool small_layout_plan(const Pairs *pairs, const Context *context, SmallLayout *layout) {
    const bool is_gpu = context->device == DEVICE_CUDA;
    const int size = get_real_size(context->precision), max_bytes = is_gpu ? GPU_BYTES : CPU_BYTES;
    double element_count = 1;
    for (int axis = 0; axis < AXES; axis++)
        element_count *= (double)(pairs->out[axis] + pairs->b[axis] - 1);
    if (pairs->component_count > 1 || element_count * size > max_bytes)
        return false;
    *layout = (SmallLayout){.taps = (int)round_up(pairs->b[AXIS_LAST], TAP_GROUP)};
    for (int axis = 0; axis < AXES; axis++) {
        layout->span[axis] = (int)(pairs->out[axis] + pairs->b[axis] - 1);
        layout->data_start[axis] = (int)-pairs->lag[axis];
        layout->data_size[axis] =
            (int)min64(pairs->a[axis], layout->span[axis] - layout->data_start[axis]);
    }
    // An odd number of 16-byte words per row avoids shared-memory bank conflicts.
    const int word_elements = 16 / size;
    layout->span[AXIS_LAST] =
        (int)(is_gpu ? ((round_up(pairs->out[AXIS_LAST], UNIT_COLUMNS) + layout->taps) /
                            word_elements |
                        1) *
                           word_elements
                     : pairs->out[AXIS_LAST] + layout->taps - 1);
    layout->a_size = layout->span[0] * layout->span[1] * layout->span[2];
    layout->b_size = (int)(pairs->b[0] * pairs->b[1]) * layout->taps;
    if (is_gpu)
        partition_work(pairs, (layout->a_size + layout->b_size) * size, layout);
    return (layout->a_size + layout->b_size + layout->sums_size) * size <= max_bytes;
}
