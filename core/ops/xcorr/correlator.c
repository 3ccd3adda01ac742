#include "core/ops/xcorr/correlator.h"

#include <math.h>

#include "core/ops/xcorr/filter.h"

Correlator correlator_make(const Pairs *pairs, Normalization normalization, ConvMethod method,
                           const Context *context) {
    return (Correlator){
        .surfaces.pairs = *pairs,
        .normalization = normalization,
        .context = *context,
        .method = xcorr_choose_method(pairs, method, normalization == NORMALIZE_PHAT, context),
        .kernels = FOR_DEVICE(context->device, xcorr_get_cpu_kernels,
                              xcorr_get_cuda_kernels)(context->precision)};
}

void correlator_free(Correlator *self) {
    xcorr_filter_free(&self->filter);
    if (self->work.transforms)
        self->kernels->release(&self->work);
    scratch_free(&self->work.scratch);
    scratch_free(&self->moments);
    scratch_free(&self->host_moments);
    scratch_free(&self->centred_a);
    scratch_free(&self->centred_b);
    scratch_free(&self->sides[0]), scratch_free(&self->sides[1]);
    scratch_free(&self->counts), scratch_free(&self->count_moments);
}

static void log_method(const Correlator *self) {
    Shape block = {};
    for (int axis = 0; axis < AXES; axis++)
        if (axis == AXIS_LAST || self->method.sections.block[axis] > 1)
            block.size[block.ndim++] = self->method.sections.block[axis];
    if (self->method.engine == ENGINE_SMALL)
        context_log_method(&self->context, "method: direct, many pairs at once");
    else if (self->method.engine == ENGINE_SPECTRA)
        context_log_method(&self->context, "method: fft, cross-spectra of %s",
                           format_shape(&block).text);
}

static bool compute_sums(Correlator *self, const Surfaces *surfaces, Error *err) {
    if (self->method.engine == ENGINE_SMALL)
        return self->kernels->sum_small(surfaces, &self->work, err);
    if (self->method.engine == ENGINE_SPECTRA)
        return self->kernels->sum_spectra(surfaces, &self->method.sections, &self->work, err);
    if (!self->is_b_unchanged)
        xcorr_filter_free(&self->filter);
    return (self->filter.plans ||
            xcorr_filter_make(&self->filter, surfaces, self->method.method, &self->context, err)) &&
           xcorr_filter_run(&self->filter, surfaces, err);
}

static Planes get_operand_planes(const Surfaces *surfaces, bool is_b) {
    const Pairs *pairs = &surfaces->pairs;
    return is_b ? (Planes){surfaces->b, pairs->b_plane_count,
                           xcorr_count_elements(pairs->b) * pairs->component_count}
                : (Planes){surfaces->a, pairs->a_plane_count,
                           xcorr_count_elements(pairs->a) * pairs->component_count};
}

static bool compute_moments(Correlator *self, Error *err) {
    const Planes a = get_operand_planes(&self->surfaces, false),
                 b = get_operand_planes(&self->surfaces, true);
    Moments *moments = scratch_reserve(&self->moments, self->context.device,
                                       (a.count + b.count) * (int64_t)sizeof *moments, err);
    if (!moments)
        return false;
    self->surfaces.a_moments = moments, self->surfaces.b_moments = moments + a.count;
    return self->kernels->compute_moments(&a, moments, &self->work, err) &&
           (self->is_b_unchanged ||
            self->kernels->compute_moments(&b, moments + a.count, &self->work, err));
}

static bool subtract_means(Correlator *self, bool is_b, Error *err) {
    const Planes planes = get_operand_planes(&self->surfaces, is_b);
    void *out =
        scratch_reserve(is_b ? &self->centred_b : &self->centred_a, self->context.device,
                        planes.count * planes.size * get_real_size(self->context.precision), err);
    return out &&
           self->kernels->subtract_means(
               &planes, is_b ? self->surfaces.b_moments : self->surfaces.a_moments, out, err);
}

// The rounding error of a sum is proportional to the range of A's plane, and zncc divides it by a
// window's deviation. Returns the fraction of the range below which the error could reach 1e-4.
static double get_tolerance(const Correlator *self) {
    if (self->context.precision == PRECISION_DOUBLE)
        return 1e-5;
    const double tap_count = (double)xcorr_count_elements(self->surfaces.pairs.b);
    return 4e-3 * (self->method.method == METHOD_DIRECT ? fmax(1, sqrt(tap_count) / 20) : 1);
}

static bool run_zncc(Correlator *self, bool *needs_double, Error *err) {
    const Pairs *pairs = &self->surfaces.pairs;
    // the zero padding of A would need the same offset
    const bool centres_a = !pairs_have_overhang(pairs);
    if ((centres_a && !subtract_means(self, false, err)) ||
        (!self->is_b_unchanged && !subtract_means(self, true, err)))
        return false;
    Surfaces centred = self->surfaces;
    centred.a = centres_a ? self->centred_a.data : centred.a, centred.b = self->centred_b.data;
    int64_t inexact_count = 0;
    if (!compute_sums(self, &centred, err) ||
        !self->kernels->divide_windows(&centred, get_tolerance(self), &inexact_count, &self->work,
                                       err))
        return false;
    // The number of products that take as long as a retry in double precision.
    const double max_recompute_cost =
        1e6 + 16 * (double)(pairs->plane_count * xcorr_count_elements(pairs->out));
    *needs_double =
        self->context.precision == PRECISION_SINGLE &&
        (double)inexact_count * (double)xcorr_count_elements(pairs->b) > max_recompute_cost;
    return !inexact_count || *needs_double ||
           self->kernels->recompute_inexact(&self->surfaces, err);
}

// Correlates the array `a_kind` of A with the array `b_kind` of B, into the surface `out`.
static bool sum_masked(Correlator *self, MaskedArrayKind a_kind, MaskedArrayKind b_kind, void *out,
                       Error *err) {
    Surfaces surfaces = self->surfaces;
    surfaces.a = self->masked_operands[0].at[a_kind],
    surfaces.b = self->masked_operands[1].at[b_kind];
    surfaces.out = out;
    return compute_sums(self, &surfaces, err);
}

static int64_t get_surface_bytes(const Correlator *self) {
    const Pairs *pairs = &self->surfaces.pairs;
    return pairs->plane_count * xcorr_count_elements(pairs->out) *
           get_real_size(self->context.precision);
}

static bool sum_operand(Correlator *self, const Surfaces *centred, bool is_b, OverlapSums *sums,
                        Error *err) {
    const Device device = self->context.device;
    if (!self->masked_operands || !self->masked_operands[!is_b].has_missing_values) {
        const Planes planes = get_operand_planes(centred, is_b);
        RunningSums *table = scratch_reserve(
            &self->sides[is_b], device, planes.count * planes.size * (int64_t)sizeof *table, err);
        sums->table = table;
        return table &&
               self->kernels->build_sum_table(&planes, is_b ? centred->pairs.b : centred->pairs.a,
                                              table, &self->work, err);
    }
    const int64_t bytes = round_up(get_surface_bytes(self), 256);
    char *buffer = scratch_reserve(&self->sides[is_b], device, 2 * bytes, err);
    bool ok = buffer != nullptr;
    for (MaskedArrayKind kind = MASKED_VALUES; ok && kind <= MASKED_SQUARES; kind++)
        ok = sum_masked(self, is_b ? MASKED_VALIDITY : kind, is_b ? kind : MASKED_VALIDITY,
                        buffer + kind * bytes, err);
    *sums = (OverlapSums){.sums = buffer, .squares = ok ? buffer + bytes : nullptr};
    return ok;
}

static bool count_overlaps(Correlator *self, Overlaps *overlaps, Error *err) {
    const Pairs *pairs = &self->surfaces.pairs;
    const Device device = self->context.device;
    void *counts = scratch_reserve(&self->counts, device, get_surface_bytes(self), err);
    Moments *moments = counts ? scratch_reserve(&self->count_moments, device,
                                                pairs->plane_count * (int64_t)sizeof *moments, err)
                              : nullptr;
    overlaps->counts = counts, overlaps->count_moments = moments;
    return moments && sum_masked(self, MASKED_VALIDITY, MASKED_VALIDITY, counts, err) &&
           self->kernels->compute_moments(
               &(Planes){counts, pairs->plane_count, xcorr_count_elements(pairs->out)}, moments,
               &self->work, err);
}

static bool run_pearson(Correlator *self, bool *needs_double, Error *err) {
    Surfaces centred = self->surfaces;
    if (!self->masked_operands) {
        if (!subtract_means(self, false, err) || !subtract_means(self, true, err))
            return false;
        centred.a = self->centred_a.data, centred.b = self->centred_b.data;
    }
    const bool is_single = self->context.precision == PRECISION_SINGLE;
    Overlaps overlaps = {.tolerance = is_single ? get_tolerance(self) : 0};
    int64_t inexact_count = 0;
    const bool ok =
        compute_sums(self, &centred, err) && sum_operand(self, &centred, false, &overlaps.a, err) &&
        sum_operand(self, &centred, true, &overlaps.b, err) &&
        (!self->masked_operands || count_overlaps(self, &overlaps, err)) &&
        self->kernels->divide_overlaps(&centred, &overlaps, &inexact_count, &self->work, err);
    *needs_double = inexact_count > 0;
    return ok;
}

static bool check_range(Correlator *self, bool *needs_double, Error *err) {
    const double min_energy = 1e-24, max_energy = 1e24; // so that a product of two energies fits
    const int64_t count = self->surfaces.pairs.a_plane_count + self->surfaces.pairs.b_plane_count,
                  bytes = count * (int64_t)sizeof(Moments);
    const Moments *moments =
        device_download(self->context.device, self->moments.data, bytes, &self->host_moments, err);
    if (!moments)
        return false;
    for (int64_t i = 0; i < count; i++)
        *needs_double |= moments[i].energy > max_energy ||
                         (moments[i].energy < min_energy && moments[i].energy > 0);
    return true;
}

bool correlator_run(Correlator *self, bool *needs_double, Error *err) {
    static const Divisor divisors[] = {[NORMALIZE_BIASED] = DIVIDE_BY_LENGTH,
                                       [NORMALIZE_UNBIASED] = DIVIDE_BY_OVERLAP,
                                       [NORMALIZE_COEFF] = DIVIDE_BY_ENERGY};
    const Normalization normalization = self->normalization;
    *needs_double = false;
    log_method(self);
    const bool needs_moments = normalization >= NORMALIZE_COEFF || self->is_peak_search;
    bool ok = !needs_moments || compute_moments(self, err);
    // If B is inside A at every lag, pearson equals zncc.
    if (self->masked_operands ||
        (normalization == NORMALIZE_PEARSON && pairs_have_overhang(&self->surfaces.pairs)))
        ok = ok && run_pearson(self, needs_double, err);
    else if (normalization == NORMALIZE_ZNCC || normalization == NORMALIZE_PEARSON)
        ok = ok && run_zncc(self, needs_double, err);
    else
        ok = ok && compute_sums(self, &self->surfaces, err) &&
             (normalization == NORMALIZE_NONE || normalization == NORMALIZE_PHAT ||
              self->kernels->divide_surfaces(&self->surfaces, divisors[normalization], err));
    if (ok && needs_moments && self->context.precision == PRECISION_SINGLE)
        ok = check_range(self, needs_double, err);
    self->context.logs_methods = false; // log the method only once
    return ok;
}
