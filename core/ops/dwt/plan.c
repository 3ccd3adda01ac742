#include "core/ops/dwt/plan.h"

#include "core/device_memory.h"
#include "core/ops/dwt/lifting.h"

enum { ALIGNMENT = 64 }; // In elements, for each scratch allocation.

int dwt_get_filter_origin(const DwtLayout *layout) {
    const int tap_count = layout->wavelet->tap_count;
    return (layout->mode == MODE_PERIODIZATION ? tap_count / 2 : 1) - (tap_count - 1);
}

static DwtRule make_rule(const DwtLayout *layout, bool inverse, double taps[2][DWT_MAX_TAPS]) {
    DwtRule rule = {.scheme = layout->wavelet->scheme, .mode = layout->mode, .inverse = inverse};
    if (rule.scheme != SCHEME_FILTERS) {
        const int step_count = rule.scheme == SCHEME_CDF53 ? CDF53_STEPS : CDF97_STEPS;
        rule.out_shift = inverse ? 0 : -1; // a pair begins with the sample that is lifted first
        rule.in_shift = rule.out_shift - step_count;
        rule.span = 2 * step_count + 2;
        return rule;
    }
    const DwtFilters filters = dwt_make_filters(layout->wavelet, inverse);
    const int origin = dwt_get_filter_origin(layout), odd = origin & 1;
    rule.span = filters.tap_count;
    rule.out_shift = inverse ? -odd : 0;
    rule.in_shift = inverse ? 2 - filters.tap_count - origin - odd : origin;
    for (int output = 0; output < 2; output++)
        for (int t = 0; t < filters.tap_count; t++) {
            const double *half = (inverse ? t % 2 : output) ? filters.high : filters.low;
            taps[output][t] = half[inverse ? filters.tap_count - 2 - t / 2 * 2 + output : t];
        }
    return rule;
}

static void add_pass(DwtPlan *plan, const DwtLayout *layout, DwtPass pass) {
    for (int high = 0; high < 2; high++) {
        pass.band_height[high] =
            pass.filters_y ? dwt_get_half_length(layout, pass.height, high) : !high * pass.height;
        pass.band_width[high] =
            pass.filters_x ? dwt_get_half_length(layout, pass.width, high) : !high * pass.width;
    }
    plan->passes[plan->pass_count++] = pass;
}

// Allocates from the plan's scratch array. If `base` is nullptr, it only counts the elements.
typedef struct {
    char *base;
    int64_t used_count, element_size;
} BumpAllocator;

static void *allocate_scratch(BumpAllocator *allocator, int64_t count) {
    char *part = allocator->base ? allocator->base + allocator->used_count * allocator->element_size
                                 : nullptr;
    allocator->used_count += round_up(count, ALIGNMENT);
    return part;
}

static void add_level(DwtPlan *plan, const DwtLayout *layout, int level, DwtPass source,
                      void *const *bands, BumpAllocator *allocator) {
    const Shape shape = dwt_get_band_shape(layout, level - 1, 0);
    const int64_t *end = shape.size + shape.ndim, count = shape_get_element_count(&shape);
    DwtPass rows = source;
    rows.filters_x = true, rows.filters_y = layout->dims > 1;
    rows.width = end[-1], rows.height = rows.filters_y ? end[-2] : 1;
    rows.plane_count = count / (rows.width * rows.height);
    DwtPass volume = source;
    if (layout->dims == 3) {
        volume.filters_y = true;
        volume.height = end[-3], volume.width = rows.width * rows.height;
        volume.plane_count = rows.plane_count / volume.height;
        add_pass(plan, layout, volume);
    }
    DwtPass *split = &plan->passes[plan->pass_count - (layout->dims == 3)];
    for (int64_t half = 0; half < (layout->dims == 3 ? 2 : 1); half++) {
        if (layout->dims == 3) {
            rows.plane_count = split->plane_count * split->band_height[half];
            rows.image = split->bands[2 * half] =
                allocate_scratch(allocator, rows.plane_count * split->width);
            rows.image_dtype = plan->dtype;
        }
        for (int code = 0; code < 4; code++)
            rows.bands[code] = bands[4 * half + code];
        if (rows.plane_count)
            add_pass(plan, layout, rows);
    }
}

static int64_t add_passes(DwtPlan *plan, const DwtRequest *request, void *scratch) {
    const DwtLayout *layout = request->layout;
    BumpAllocator allocator = {.base = scratch, .element_size = dtype_get_size(plan->dtype)};
    DwtPass source = {.image = request->arrays->data, .image_dtype = request->arrays->data_dtype};
    plan->pass_count = 0;
    for (int level = request->arrays->first_level + 1; level <= layout->levels; level++) {
        void *bands[DWT_MAX_BANDS];
        for (int code = 0; code < DWT_MAX_BANDS; code++)
            bands[code] = request->arrays->bands[level][code];
        const Shape approx = dwt_get_band_shape(layout, level, 0);
        if (level < layout->levels)
            bands[0] = allocate_scratch(&allocator, shape_get_element_count(&approx));
        add_level(plan, layout, level, source, bands, &allocator);
        source = (DwtPass){.image = bands[0], .image_dtype = plan->dtype};
    }
    return allocator.used_count;
}

bool dwt_plan_create(DwtPlan *plan, const DwtRequest *request, Error *err) {
    plan->rule = make_rule(request->layout, request->inverse, plan->taps);
    plan->dtype = request->dtype;
    plan->scratch =
        (Array){.dtype = plan->dtype, .shape = {1, {add_passes(plan, request, nullptr)}}};
    void *scratch = array_alloc_on(&plan->scratch, request->device, err);
    if (!scratch)
        return false;
    add_passes(plan, request, scratch);
    for (int a = 0, b = plan->pass_count - 1; request->inverse && a < b; a++, b--) {
        const DwtPass first = plan->passes[a];
        plan->passes[a] = plan->passes[b];
        plan->passes[b] = first;
    }
    return true;
}

void dwt_plan_destroy(DwtPlan *plan) {
    array_free(&plan->scratch);
}
