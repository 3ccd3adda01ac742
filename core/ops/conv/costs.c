#include "core/ops/conv/costs.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/cpu/simd.h"
#include "core/fft/sizes.h"
#include "core/ops/conv/cpu.h"

// Larger than any real estimate but finite, so the method is still chosen if there is no other.
#define PROHIBITIVE_COST 1e30

// Times are nanoseconds in single precision: of one core of Zen 3 or Sapphire Rapids, or of an
// H100.
static double estimate_cpu_memory_ns(double output_count, const Context *context) {
    return output_count * 0.5 / sqrt(context_get_thread_count(context));
}

static double estimate_cpu_direct_ns(const ConvBox *box, const Context *context) {
    static const double ns_per_tap[SIMD_LEVELS] = {0.075, 0.024, 0.023};
    static const double ns_per_single_row_tap[SIMD_LEVELS] = {0.09, 0.043, 0.046};
    const bool is_transposed = conv_box_is_transposed(box);
    const int y_axis = is_transposed ? LAST_AXIS : LAST_AXIS - 1,
              x_axis = is_transposed ? LAST_AXIS - 1 : LAST_AXIS;
    const double lane_count = (4 << simd_get_level()) / context_get_precision_factor(context);
    const bool is_single_row = box->taps[y_axis] == 1;
    const double row_count =
        (double)conv_multiply_sizes(box->out, 0, LAST_AXIS - 1) * (double)box->out[y_axis];
    const double output_count =
        row_count *
        (double)round_up(box->out[x_axis], (int64_t)lane_count * (is_single_row ? 8 : 4));
    const double slice_count = (double)conv_multiply_sizes(box->taps, 0, LAST_AXIS - 1);
    // Each row of taps has a startup cost of about two taps. A single row shares no loads between
    // outputs.
    const double tap_count =
        slice_count * (double)box->taps[y_axis] * (double)(box->taps[x_axis] + 2);
    // Either both ends of each input row are copied, or the entire plane is transposed.
    const double copy_ns = is_transposed
                               ? output_count * (slice_count + 1) * 0.3
                               : row_count * slice_count *
                                     (is_single_row ? 1 : (double)(box->taps[y_axis] + 2) / 3) * 35;
    const double sum_ns =
        output_count * tap_count *
            (is_single_row ? ns_per_single_row_tap : ns_per_tap)[simd_get_level()] +
        copy_ns / context_get_precision_factor(context);
    return fmax(sum_ns / context_get_thread_count(context),
                estimate_cpu_memory_ns(output_count, context));
}

// Returns the time per output of a full tile.
static double estimate_gpu_wide_ns(const ConvBox *box) {
    const int64_t height = box->taps[LAST_AXIS - 1], width = box->taps[LAST_AXIS];
    const double slice_count =
        (double)conv_multiply_sizes(box->taps, 0, LAST_AXIS - 1) *
        (double)(ceil_div(height, 16) * ceil_div(width, height == 1 ? 64 : 16));
    const double ns_per_tap = height == 1 ? 5.5e-5 : width > 16 ? 4.9e-5 : 4.1e-5;
    return 9e-4 + (double)conv_count_elements(box->taps) * ns_per_tap + slice_count * 5e-4;
}

static double estimate_gpu_tensor_ns(const ConvBox *box) {
    const int64_t height = box->taps[LAST_AXIS - 1],
                  width = box->taps[LAST_AXIS] + wrap_index(box->origin[LAST_AXIS], 4);
    if (width > CONV_TENSOR_WIDTH)
        return PROHIBITIVE_COST;
    return 2e-4 + (double)conv_multiply_sizes(box->taps, 0, LAST_AXIS - 1) *
                      ((double)ceil_div(height, 32) * 2.5e-3 +
                       (double)(height * ceil_div(width + 7, 8)) * 1.16e-4);
}

static double estimate_gpu_narrow_ns(const ConvBox *box) {
    if (box->out[LAST_AXIS] > 128 || box->in[LAST_AXIS] > 1 << 20)
        return PROHIBITIVE_COST;
    return (double)(conv_multiply_sizes(box->taps, 0, LAST_AXIS - 1) *
                    ceil_div(box->taps[LAST_AXIS - 1], 8)) *
           (3e-3 + (double)box->taps[LAST_AXIS] * 1.1e-3);
}

static double estimate_gpu_direct_ns(const ConvBox *box, GpuDirect kind) {
    if (max64(box->in[LAST_AXIS - 1], box->in[LAST_AXIS]) > INT32_MAX) // 32-bit indices
        return PROHIBITIVE_COST;
    const bool is_narrow = kind == GPU_DIRECT_NARROW,
               is_single_line = conv_multiply_sizes(box->out, 0, LAST_AXIS) == 1;
    const double output_count = (double)conv_multiply_sizes(box->out, 0, LAST_AXIS - 1) *
                                (double)round_up(box->out[LAST_AXIS - 1], is_narrow        ? 8
                                                                          : is_single_line ? 1
                                                                                           : 64) *
                                (double)round_up(box->out[LAST_AXIS], is_narrow ? 1 : 128);
    const double ns_per_output = is_narrow                 ? estimate_gpu_narrow_ns(box)
                                 : kind == GPU_DIRECT_WIDE ? estimate_gpu_wide_ns(box)
                                                           : estimate_gpu_tensor_ns(box);
    // The time is constant below the number of outputs that saturates the GPU.
    return 3000 + fmax(output_count, 1e6) * fmax(ns_per_output, 2.9e-3);
}

GpuDirect conv_choose_gpu_direct_kind(const ConvBox *box, Precision precision) {
    const GpuDirect last = precision == PRECISION_SINGLE ? GPU_DIRECT_TENSOR : GPU_DIRECT_NARROW;
    GpuDirect best = GPU_DIRECT_WIDE;
    for (GpuDirect kind = GPU_DIRECT_NARROW; kind <= last; kind++)
        if (estimate_gpu_direct_ns(box, kind) < estimate_gpu_direct_ns(box, best))
            best = kind;
    return best;
}

double conv_estimate_direct_seconds(const ConvBox *box, const Context *context) {
    enum { MAX_SINGLE_PRECISION_TAPS = 1 << 14 }; // a longer sum's rounding error nears the bound
    if (context->precision == PRECISION_SINGLE &&
        conv_count_elements(box->taps) > MAX_SINGLE_PRECISION_TAPS)
        return PROHIBITIVE_COST;
    return 1e-9 * context_get_precision_factor(context) *
           (context->device == DEVICE_CUDA
                ? estimate_gpu_direct_ns(box, conv_choose_gpu_direct_kind(box, context->precision))
                : estimate_cpu_direct_ns(box, context));
}

static double estimate_cpu_fft_ns(const ConvTiling *tiling, double pair_count, int filter_count,
                                  double bytes, const Context *context) {
    const double point_count = (double)conv_count_elements(tiling->block),
                 thread_count = context_get_thread_count(context);
    const bool is_columns = conv_tiling_is_columns(tiling);
    const double transform_ns =
        fft_estimate_cpu_nanoseconds(tiling->block, CONV_AXES - is_columns, bytes);
    const double copy_ns = is_columns ? 1.2 + 0.03 * (double)tiling->box.in[LAST_AXIS]
                                      : 0.6 + 40 / (double)tiling->block[LAST_AXIS];
    return (ceil(pair_count / thread_count) * (1 + filter_count) + filter_count) * point_count *
               (transform_ns + copy_ns) +
           estimate_cpu_memory_ns((double)conv_count_elements(tiling->box.out) * filter_count,
                                  context) /
               2;
}

static double estimate_gpu_fft_ns(const ConvTiling *tiling, double pair_count, int filter_count) {
    const double point_count = (double)conv_count_elements(tiling->block);
    if (conv_tiling_is_fused(tiling))
        return 6000 + (1 + filter_count) * (pair_count * point_count * 2.6e-3 +
                                            (double)conv_count_elements(tiling->box.out) * 0.9e-3);
    const double pass_count =
        2 + 64 / (double)tiling->block[LAST_AXIS] + fft_count_gpu_passes(tiling->block, CONV_AXES);
    return 30000 +
           ((1 + filter_count) * pair_count + filter_count) * point_count * pass_count * 3.7e-3;
}

typedef struct {
    const Context *context;
    int filter_count;
    double max_bytes; // memory limit of the blocks
    ConvTiling trial, best;
    double seconds;
} TilingSearch;

static void evaluate_tiling(TilingSearch *search) {
    const ConvTiling *tiling = &search->trial;
    const bool is_gpu = search->context->device == DEVICE_CUDA;
    const double width = context_get_precision_factor(search->context),
                 pair_count = ceil((double)conv_count_elements(tiling->count) / 2);
    const double bytes = (double)conv_count_elements(tiling->block) * 8 * width;
    double seconds = 1e-9 * width *
                     (is_gpu ? estimate_gpu_fft_ns(tiling, pair_count, search->filter_count)
                             : estimate_cpu_fft_ns(tiling, pair_count, search->filter_count, bytes,
                                                   search->context));
    seconds *= fft_get_non_power_of_two_penalty(tiling->block, CONV_AXES, is_gpu ? 1.08 : 1.25);
    // A tiling that exceeds `max_bytes` costs its size in bytes, so the smallest such tiling is
    // chosen only if none fits.
    const double required_bytes =
        bytes * (search->filter_count +
                 3 * (is_gpu ? 1 : fmin(pair_count, context_get_thread_count(search->context))));
    if (required_bytes > search->max_bytes)
        seconds = required_bytes;
    if (seconds < search->seconds)
        search->best = *tiling, search->seconds = seconds;
}

static void try_blocks(TilingSearch *search, int axis, int64_t point_count) {
    // larger blocks are no faster, but a long kernel may need one
    enum { MAX_POINT_COUNT = 1 << 24 };
    if (axis == CONV_AXES) {
        evaluate_tiling(search);
        return;
    }
    ConvTiling *tiling = &search->trial;
    const int64_t taps = tiling->box.taps[axis], out = tiling->box.out[axis];
    const bool needs_block = taps > 1 || axis == LAST_AXIS;
    for (int64_t block = taps == 1 ? 1 : fft_get_next_size(taps - 1), trial_count = 0;;
         block = fft_get_next_size(block), trial_count++) {
        if (trial_count > 3 && point_count * block > MAX_POINT_COUNT)
            return;
        tiling->block[axis] = block;
        tiling->hop[axis] = block - taps + 1;
        if (axis == LAST_AXIS && tiling->hop[axis] >= 1024 && tiling->hop[axis] < out)
            tiling->hop[axis] -= tiling->hop[axis] % 32; // tiles start on cache lines
        tiling->count[axis] = ceil_div(out, tiling->hop[axis]);
        try_blocks(search, axis + 1, point_count * block);
        const bool is_below_fused_size =
            axis == LAST_AXIS && point_count == 1 && block < CONV_FUSED_BLOCK;
        if (!needs_block || (tiling->count[axis] == 1 && !is_below_fused_size))
            return;
    }
}

double conv_estimate_fft_seconds(const ConvBox *box, int filter_count, const Context *context,
                                 ConvTiling *tiling) {
    TilingSearch search = {.context = context,
                           .filter_count = filter_count,
                           .max_bytes = (double)memory_get_available_bytes() / 2,
                           .trial = {.box = *box},
                           .seconds = INFINITY};
    // Leading zero taps align the GPU's reads to cache lines, which is faster.
    const int64_t leading_zero_count = context->device == DEVICE_CUDA && box->taps[LAST_AXIS] > 8
                                           ? wrap_index(box->origin[LAST_AXIS], 32)
                                           : 0;
    if (conv_count_elements(box->taps) == box->taps[LAST_AXIS])
        search.trial.box.origin[LAST_AXIS] -= leading_zero_count,
            search.trial.box.taps[LAST_AXIS] += leading_zero_count;
    try_blocks(&search, 0, 1);
    *tiling = search.best;
    return search.seconds;
}
