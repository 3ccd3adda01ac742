// Times are nanoseconds in single precision, of one core or of an H100, as in
// core/ops/conv/costs.c.
#include "core/ops/xcorr/method.h"

#include <math.h>

#include "core/cpu/simd.h"
#include "core/fft/sizes.h"
#include "core/ops/conv/costs.h"
#include "core/ops/xcorr/small.h"

static double estimate_small_ns(const Pairs *pairs, const Context *context) {
    SmallLayout layout;
    if (!small_layout_plan(pairs, context, &layout))
        return INFINITY;
    const double copied_count =
        (double)(xcorr_count_elements(pairs->a) + layout.b_size + xcorr_count_elements(pairs->out));
    if (context->device == DEVICE_CUDA) {
        const double product_count = (double)layout.unit_count * UNIT_COLUMNS * layout.b_size;
        const double total_ns =
            (double)pairs->plane_count * fmax(product_count * 5.5e-5, copied_count * 1.6e-3);
        return 4000 + context_get_precision_factor(context) *
                          fmax(total_ns, product_count / layout.thread_count);
    }
    const int64_t lane_count =
        (4 << simd_get_level()) / (int64_t)context_get_precision_factor(context);
    // Rows of zeros are skipped.
    double product_count = (double)pairs->out[AXIS_LAST] * layout.taps;
    for (int axis = 0; axis < AXIS_LAST; axis++)
        product_count *=
            (double)min64(pairs->out[axis] * pairs->b[axis], pairs->a[axis] * pairs->b[axis]);
    const double round_count = (double)ceil_div(ceil_div(pairs->plane_count, lane_count),
                                                context_get_thread_count(context));
    return round_count * (product_count * (simd_get_level() ? 0.19 : 0.3) +
                          copied_count * (double)lane_count * 0.6);
}

ConvBox xcorr_make_conv_box(const Pairs *pairs, bool all_planes) {
    ConvBox box = {.in = {all_planes ? pairs->a_plane_count * pairs->component_count : 1, 1},
                   .out = {all_planes ? pairs->plane_count * pairs->component_count : 1, 1},
                   .taps = {1, 1},
                   .boundary = BOUNDARY_ZERO};
    for (int axis = 0; axis < AXES; axis++) {
        const int conv_axis = CONV_AXES - AXES + axis;
        box.in[conv_axis] = pairs->a[axis], box.out[conv_axis] = pairs->out[axis];
        box.taps[conv_axis] = pairs->b[axis], box.origin[conv_axis] = pairs->lag[axis];
    }
    return box;
}

static double estimate_conv_ns(const Pairs *pairs, ConvMethod method, const Context *context) {
    const bool is_gpu = context->device == DEVICE_CUDA, is_b_shared = pairs->b_plane_count == 1;
    const ConvBox full_box = xcorr_make_conv_box(pairs, is_b_shared),
                  box = conv_box_simplify(&full_box);
    ConvTiling tiling;
    const double run_seconds =
        method == METHOD_DIRECT
            ? pairs->component_count * conv_estimate_direct_seconds(&box, context)
            : conv_estimate_fft_seconds(&box, pairs->component_count, context, &tiling);
    // A filter is planned on the host, and complex parts are split and joined there.
    const double planning_ns =
        (double)xcorr_count_elements(pairs->b) * pairs->component_count * 20 +
        (is_gpu ? 1e5 : 2e4) +
        (method == METHOD_FFT
             ? (double)conv_count_elements(tiling.block) * pairs->component_count * 2
             : 0);
    const double joining_ns = (double)(pairs->plane_count * xcorr_count_elements(pairs->out)) *
                              (pairs->component_count - 1) * 8;
    return 1e9 * run_seconds *
               (double)(is_b_shared ? 1 : pairs->plane_count * pairs->component_count) +
           planning_ns * (double)pairs->b_plane_count + joining_ns;
}

static double estimate_spectra_ns(const Pairs *pairs, const Sections *sections,
                                  const Context *context) {
    const double point_count = (double)xcorr_count_elements(sections->block),
                 width = context_get_precision_factor(context);
    const double plane_count = (double)pairs->plane_count,
                 step_count = (double)sections->step_count;
    const double copy_cost = 64 / (double)sections->block[AXIS_LAST];
    if (context->device == DEVICE_CUDA) {
        const double pass_count = 2 + copy_cost + fft_count_gpu_passes(sections->block, AXES);
        return 60000 + step_count * 60 +
               plane_count * (2 * step_count + 1) * point_count * pass_count * 4.5e-3 * width *
                   fft_get_non_power_of_two_penalty(sections->block, AXES, 1.08);
    }
    // Threads share one large block, up to the limit of the memory bandwidth.
    const double threads_per_block = fmin(4, fmax(1, point_count / (1 << 16)));
    const double thread_count =
        fmin(context_get_thread_count(context), fmax(plane_count * step_count, threads_per_block));
    const double transformed_count =
        sections_can_fold(pairs, sections) ? 0.5 * point_count : point_count;
    const double ns_per_point =
        fft_estimate_cpu_nanoseconds(sections->block, AXES, transformed_count * 8 * width) + 0.8 +
        copy_cost;
    // Each thread's blocks incur page faults once, and its last block needs one more transform.
    return (plane_count * (2 * step_count + 1) / thread_count * ns_per_point + 5) *
           transformed_count * width *
           fft_get_non_power_of_two_penalty(sections->block, AXES, 1.25);
}

typedef struct {
    const Pairs *pairs;
    const Context *context;
    Sections trial, best;
    double nanoseconds;
} SectionSearch;

static void try_sections(SectionSearch *search, int axis) {
    const Pairs *pairs = search->pairs;
    Sections *trial = &search->trial;
    if (axis == AXES) {
        trial->step_count =
            ceil_div(xcorr_count_elements(trial->count), 2 / pairs->component_count);
        const double nanoseconds = estimate_spectra_ns(pairs, trial, search->context);
        if (nanoseconds < search->nanoseconds)
            search->best = *trial, search->nanoseconds = nanoseconds;
        return;
    }
    const int64_t out = pairs->out[axis], lag = pairs->lag[axis], a_end = pairs->a[axis] - lag;
    const int64_t tap_count = trial->whitens ? pairs->b[axis] : min64(pairs->b[axis], a_end);
    // One section may wrap onto the zeros before A.
    const int64_t single_section_size =
        min64(out + tap_count - 1, max64(max64(a_end, out), tap_count + max64(0, lag + out - 1)));
    trial->origin[axis] = trial->whitens ? 1 - tap_count : lag;
    trial->length[axis] = tap_count, trial->count[axis] = 1;
    trial->block[axis] = trial->whitens ? fft_get_smooth_size(pairs->a[axis] + tap_count - 1)
                                        : fft_get_next_size(single_section_size - 1);
    try_sections(search, axis + 1);
    for (int64_t block = 1; !trial->whitens && block < single_section_size; block *= 2) {
        if (block < out)
            continue;
        trial->block[axis] = block, trial->length[axis] = block - out + 1;
        trial->count[axis] = ceil_div(tap_count, trial->length[axis]);
        try_sections(search, axis + 1);
    }
}

static void update_best_method(XcorrMethod *best, Engine engine, ConvMethod method,
                               double nanoseconds) {
    if (nanoseconds * 1e-9 < best->seconds)
        best->engine = engine, best->method = method, best->seconds = nanoseconds * 1e-9;
}

XcorrMethod xcorr_choose_method(const Pairs *pairs, ConvMethod requested, bool whitens,
                                const Context *context) {
    XcorrMethod best = {.seconds = INFINITY};
    if (requested != METHOD_DIRECT) {
        SectionSearch search = {pairs, context, .trial.whitens = whitens, .nanoseconds = INFINITY};
        try_sections(&search, 0);
        best.sections = search.best;
        update_best_method(&best, ENGINE_SPECTRA, METHOD_FFT, search.nanoseconds);
        if (!whitens)
            update_best_method(&best, ENGINE_CONV, METHOD_FFT,
                               estimate_conv_ns(pairs, METHOD_FFT, context));
    }
    if (requested != METHOD_FFT && !whitens) {
        update_best_method(&best, ENGINE_SMALL, METHOD_DIRECT, estimate_small_ns(pairs, context));
        update_best_method(&best, ENGINE_CONV, METHOD_DIRECT,
                           estimate_conv_ns(pairs, METHOD_DIRECT, context));
    }
    return best;
}
