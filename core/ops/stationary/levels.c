#include "core/ops/stationary/levels.h"

#include "core/base/memory.h"
#include "core/data/array/broadcast.h"

static const TrousKernels *get_kernels(const LevelTransform *self) {
    return FOR_DEVICE(self->device, trous_get_cpu_kernels, trous_get_cuda_kernels)(self->precision);
}

static int64_t count_band_elements(const LevelTransform *self) {
    const Shape shape = dwt_get_band_shape(&self->layout, 1, 0);
    return shape_get_element_count(&shape);
}

void *levels_reserve(const LevelTransform *self, Scratch *scratch, Error *err) {
    return scratch_reserve(
        scratch, self->device,
        multiply_sizes(count_band_elements(self), get_real_size(self->precision)), err);
}

// The margins isolate the source from mirroring artifacts, unless the bands hold a full period.
static Boundary get_axis_boundary(const DwtLayout *layout, int reverse_axis) {
    if (layout->kind == DWT_STARLET)
        return (Boundary)layout->mode;
    const Shape shape = dwt_get_band_shape(layout, 1, 0);
    return shape_get_size_from_end(&shape, reverse_axis) == dwt_get_period(layout, reverse_axis)
               ? BOUNDARY_PERIODIC
               : BOUNDARY_SYMMETRIC;
}

static TrousPass make_pass(const DwtLayout *layout, int level, bool is_join) {
    const DwtFilters filters = dwt_make_filters(layout->wavelet, is_join);
    TrousPass pass = {.spacing = (int64_t)1 << (level - 1),
                      .is_join = is_join,
                      .tap_count = filters.tap_count,
                      .origin = -((filters.tap_count - !is_join) / 2)};
    // Each sample contributes to twice as many coefficients as in a decimated transform.
    for (int t = 0, reverse_index = filters.tap_count - 1; t < filters.tap_count;
         t++, reverse_index--) {
        pass.filters[0][t] = is_join ? filters.low[reverse_index] / 2 : filters.low[t];
        pass.filters[1][t] = is_join ? filters.high[reverse_index] / 2 : filters.high[t];
    }
    return pass;
}

static bool has_any_band(void *const *bands, int count) {
    return count > 0 && (bands[0] || has_any_band(bands + 1, count - 1));
}

// Filters axis `reverse_axis` (0 is the last axis) and all axes after it.
static bool filter_axes(LevelTransform *self, TrousPass pass, int reverse_axis, void *image,
                        void *const *bands, Error *err) {
    const Shape shape = dwt_get_band_shape(&self->layout, 1, 0);
    const bool is_last =
        reverse_axis == 0 ||
        (reverse_axis == 1 && pass.tap_count <= get_kernels(self)->max_fused_taps &&
         shape_get_last_size(&shape) <= INT32_MAX);
    pass.image = image, pass.filters_y = reverse_axis > 0, pass.filters_x = is_last;
    pass.height = reverse_axis ? shape_get_size_from_end(&shape, reverse_axis) : 1;
    pass.width =
        shape_get_last_size(&shape) * (reverse_axis == 2 ? shape_get_size_from_end(&shape, 1) : 1);
    pass.plane_count = shape_get_element_count(&shape) / pass.height / pass.width;
    pass.boundary_y = get_axis_boundary(&self->layout, reverse_axis);
    pass.boundary_x = get_axis_boundary(&self->layout, 0);
    for (int code = 0; code < 4; code++)
        pass.bands[code] = is_last && code < 2 << reverse_axis ? bands[code] : nullptr;
    for (int half = 0; !is_last && half < 2; half++)
        if (has_any_band(bands + (half << reverse_axis), 1 << reverse_axis)) {
            pass.bands[half] = levels_reserve(self, &self->halves[reverse_axis][half], err);
            if (!pass.bands[half])
                return false;
        }
    if (!pass.is_join && !get_kernels(self)->run(&pass, &self->scratch, err))
        return false;
    for (int half = 0; !is_last && half < 2; half++)
        if (pass.bands[half] && !filter_axes(self, pass, reverse_axis - 1, pass.bands[half],
                                             bands + (half << reverse_axis), err))
            return false;
    return !pass.is_join || get_kernels(self)->run(&pass, &self->scratch, err);
}

// out = a + sign * b, as a join with one tap.
static bool add_signed(LevelTransform *self, void *a, double sign, void *b, void *out, Error *err) {
    const TrousPass pass = {1,
                            1,
                            count_band_elements(self),
                            1,
                            .filters_x = true,
                            .is_join = true,
                            .boundary_x = BOUNDARY_EDGE,
                            .tap_count = 1,
                            .filters = {{1}, {sign}},
                            .image = out,
                            .bands = {a, b}};
    return get_kernels(self)->run(&pass, &self->scratch, err);
}

bool levels_split(LevelTransform *self, int level, void *image, void *const *bands, Error *err) {
    const bool is_starlet = self->layout.kind == DWT_STARLET;
    void *approximation_only[DWT_MAX_BANDS] = {bands[0]};
    return filter_axes(self, make_pass(&self->layout, level, false), self->layout.dims - 1, image,
                       is_starlet ? approximation_only : bands, err) &&
           (!is_starlet || !bands[1] || add_signed(self, image, -1, bands[0], bands[1], err));
}

bool levels_join(LevelTransform *self, int level, void *const *bands, void *image, Error *err) {
    return self->layout.kind == DWT_STARLET
               ? add_signed(self, bands[0], 1, bands[1], image, err)
               : filter_axes(self, make_pass(&self->layout, level, true), self->layout.dims - 1,
                             image, bands, err);
}

void levels_free(LevelTransform *self) {
    for (int reverse_axis = 0; reverse_axis < DWT_MAX_DIMS; reverse_axis++)
        scratch_free(&self->halves[reverse_axis][0]), scratch_free(&self->halves[reverse_axis][1]);
    scratch_free(&self->scratch);
}
