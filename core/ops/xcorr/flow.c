#include "core/ops/xcorr/flow.h"

#include <math.h>
#include <omp.h>

#include "core/base/memory.h"
#include "core/base/runtime.h"

enum {
    GPU_BATCH_BYTES = 128 << 20,
    // A thread's search areas stay in its cache from extraction to peak search.
    THREAD_BATCH_BYTES = 256 << 10,
    MAX_LANE_COUNT = 16,
    MAX_PEAK_RATIO = 1000, // used if there is no second peak
};

static int64_t choose_batch_size(const FlowGrid *grid, const Context *context) {
    const int64_t bytes = grid->search * grid->search * get_real_size(context->precision);
    const int64_t area_count = grid->row_count * grid->column_count;
    int64_t max_count = context->device == DEVICE_CUDA
                            ? GPU_BATCH_BYTES / bytes
                            : round_up(ceil_div(THREAD_BATCH_BYTES, bytes), MAX_LANE_COUNT);
    if (memory_get_limit())
        max_count =
            min64(max_count, memory_get_limit() / 16 / context_get_thread_count(context) / bytes);
    const int64_t batch_count = ceil_div(area_count, max64(1, max_count));
    return context->device == DEVICE_CUDA ? ceil_div(area_count, batch_count)
                                          : max64(1, min64(area_count, max_count));
}

Flow flow_make(const FlowParams *params, int64_t height, int64_t width, ConvMethod method,
               const Context *context) {
    const int64_t window = params->window, search = params->search, lag_count = search - window + 1;
    const int64_t step = window - params->overlap;
    const FlowGrid grid = {.height = height,
                           .width = width,
                           .row_count = (height - search) / step + 1,
                           .column_count = (width - search) / step + 1,
                           .step = step,
                           .window = window,
                           .search = search,
                           .margin = (search - window) / 2};
    const int64_t count = choose_batch_size(&grid, context);
    const Shape batch = {1, {count}};
    const Pairs pairs = {.a = {1, search, search},
                         .b = {1, window, window},
                         .out = {1, lag_count, lag_count},
                         .batch = batch,
                         .a_batch = batch,
                         .b_batch = batch,
                         .plane_count = count,
                         .a_plane_count = count,
                         .b_plane_count = count,
                         .zero_motion_lag = grid.margin,
                         .component_count = 1};
    Context single_thread_context = *context;
    single_thread_context.thread_count = 1;
    const Correlator plan = correlator_make(&pairs, NORMALIZE_ZNCC, method, &single_thread_context);
    const int64_t batch_count = ceil_div(grid.row_count * grid.column_count, count);
    return (Flow){.grid = grid,
                  .pass_count = params->pass_count,
                  .min_ratio = params->min_ratio,
                  .plan = plan,
                  .matcher_count = context->device == DEVICE_CUDA
                                       ? 1
                                       : (int)min64(omp_get_max_threads(), batch_count)};
}

void flow_free(Flow *flow) {
    for (int i = 0; flow->matchers && i < flow->matcher_count; i++) {
        Matcher *matcher = &flow->matchers[i];
        correlator_free(&matcher->correlator);
        scratch_free(&matcher->areas), scratch_free(&matcher->windows);
        scratch_free(&matcher->surfaces), scratch_free(&matcher->peaks);
    }
    memory_free(flow->matchers);
    scratch_free(&flow->deformed), scratch_free(&flow->field), scratch_free(&flow->prediction);
}

double flow_estimate_seconds(const Flow *flow, int thread_count) {
    const int64_t batch_count = ceil_div(flow->grid.row_count * flow->grid.column_count,
                                         flow->plan.surfaces.pairs.plane_count);
    const double overhead_factor = 3; // for extraction, normalization and peak search
    return overhead_factor * flow->plan.method.seconds * (double)(batch_count * flow->pass_count) /
           (double)min64(flow->matcher_count, thread_count);
}

static void *reserve_reals(const Context *context, Scratch *scratch, int64_t count, Error *err) {
    return scratch_reserve(scratch, context->device, count * get_real_size(context->precision),
                           err);
}

static bool reserve_matcher(Matcher *self, Error *err) {
    const Context *context = &self->correlator.context;
    Surfaces *surfaces = &self->correlator.surfaces;
    const Pairs *pairs = &surfaces->pairs;
    const bool ok = reserve_reals(context, &self->areas,
                                  pairs->plane_count * xcorr_count_elements(pairs->a), err) &&
                    reserve_reals(context, &self->windows,
                                  pairs->plane_count * xcorr_count_elements(pairs->b), err) &&
                    reserve_reals(context, &self->surfaces,
                                  pairs->plane_count * xcorr_count_elements(pairs->out), err) &&
                    scratch_reserve(&self->peaks, DEVICE_CPU,
                                    pairs->plane_count * (int64_t)sizeof(SurfacePeak), err);
    surfaces->a = self->areas.data, surfaces->b = self->windows.data,
    surfaces->out = self->surfaces.data;
    return ok;
}

static bool match_batch(Matcher *self, const FlowGrid *grid, const void *a, const void *b,
                        int64_t first, FlowVector *vectors) {
    Correlator *correlator = &self->correlator;
    const XcorrKernels *kernels = correlator->kernels;
    const int64_t batch = correlator->surfaces.pairs.plane_count;
    const WindowBatch windows = {first, batch, grid->margin, grid->window},
                      areas = {first, batch, 0, grid->search};
    Error *err = &self->err;
    if (!reserve_matcher(self, err) ||
        !kernels->extract_windows(grid, &windows, a, self->windows.data, err) ||
        !kernels->extract_windows(grid, &areas, b, self->areas.data, err) ||
        !correlator_run(correlator, &self->needs_double, err))
        return false;
    if (self->needs_double)
        return true;
    SurfacePeak *peaks = self->peaks.data;
    if (!kernels->find_peaks(&correlator->surfaces, true, peaks, &correlator->work, err))
        return false;
    for (int64_t i = 0; i < min64(batch, grid->row_count * grid->column_count - first); i++) {
        const double peak = peaks[i].value, margin = (double)grid->margin;
        vectors[first + i] =
            (FlowVector){.motion = {peaks[i].lag[1] - margin, peaks[i].lag[2] - margin},
                         .peak = peak,
                         .ratio = peak > 0 ? fmin(peak / peaks[i].second_peak, MAX_PEAK_RATIO) : 0};
    }
    return true;
}

static bool match_frames(Flow *flow, const void *a, const void *b, FlowVector *vectors,
                         bool *needs_double, Error *err) {
    const FlowGrid *grid = &flow->grid;
    Call *call = runtime_get_call();
#pragma omp parallel num_threads(flow->matcher_count)
    {
        JOIN_CALL(call);
        Matcher *matcher = &flow->matchers[omp_get_thread_num()];
        omp_set_num_threads(1);
#pragma omp for schedule(dynamic) nowait
        for (int64_t first = 0; first < grid->row_count * grid->column_count;
             first += flow->plan.surfaces.pairs.plane_count) {
            if (matcher->ok && !matcher->needs_double)
                matcher->ok = progress_check(&matcher->err) &&
                              match_batch(matcher, grid, a, b, first, vectors);
            progress_add(flow->progress, min64(flow->plan.surfaces.pairs.plane_count,
                                               grid->row_count * grid->column_count - first));
        }
    }
    for (const Matcher *result = flow->matchers; result < flow->matchers + flow->matcher_count;
         result++) {
        *needs_double |= result->needs_double;
        if (!result->ok) {
            *err = result->err;
            return false;
        }
    }
    return true;
}

static bool make_matchers(Flow *flow, Error *err) {
    flow->matchers = memory_alloc(flow->matcher_count, sizeof *flow->matchers, err);
    for (int i = 0; flow->matchers && i < flow->matcher_count; i++) {
        flow->matchers[i] = (Matcher){.correlator = flow->plan, .ok = true};
        flow->plan.context.logs_methods = false; // log the method only once
    }
    return flow->matchers != nullptr;
}

// Warps `b` by the current field, and adds the residual motion to that field.
static bool refine_field(Flow *flow, const void *a, const void *b, FlowVector *vectors,
                         bool *needs_double, Error *err) {
    const FlowGrid *grid = &flow->grid;
    const Device device = flow->plan.context.device;
    const int64_t count = grid->row_count * grid->column_count,
                  bytes = 2 * count * (int64_t)sizeof(double);
    double *prediction = scratch_reserve(&flow->prediction, DEVICE_CPU, bytes, err);
    if (!prediction ||
        !reserve_reals(&flow->plan.context, &flow->deformed, grid->height * grid->width, err))
        return false;
    field_predict(grid, vectors, prediction);
    const double *field = device_upload(device, prediction, bytes, &flow->field, err);
    if (!field || !flow->plan.kernels->deform_frame(grid, field, b, flow->deformed.data, err) ||
        !match_frames(flow, a, flow->deformed.data, vectors, needs_double, err))
        return false;
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++)
        for (int axis = 0; vectors[i].peak > 0 && axis < 2; axis++)
            vectors[i].motion[axis] += field_compute_mean(grid, prediction + axis, i);
    return true;
}

bool flow_run(Flow *flow, const void *a, const void *b, FlowVector *vectors, bool *needs_double,
              Error *err) {
    *needs_double = false;
    bool ok = flow->matchers || make_matchers(flow, err);
    for (int64_t pass = 0; ok && pass < flow->pass_count; pass++) {
        ok = (pass ? refine_field : match_frames)(flow, a, b, vectors, needs_double, err);
        if (!ok || *needs_double)
            break;
        for (int64_t i = 0; flow->masked && i < flow->grid.row_count * flow->grid.column_count; i++)
            if (flow->masked[i])
                vectors[i] = (FlowVector){.is_masked = true};
        field_validate(&flow->grid, vectors);
    }
    if (ok && !*needs_double)
        field_reject_weak(&flow->grid, flow->min_ratio, vectors);
    return ok;
}
