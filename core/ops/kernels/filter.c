#include "core/ops/kernels/named.h"

#include <string.h>

#include "core/base/memory.h"
#include "core/data/axes/time_axis.h"
#include "core/ops/kernels/fir.h"
#include "core/ops/kernels/lines.h"

// The cut-offs are in cycles per sample: `low` is 0 for a low-pass, and `high` 0.5 for a high-pass.
typedef struct {
    double low, high;
} Passband;

static const Axis *get_rate_axis(const Dataset *data) {
    const Axis *last = axes_get_from_end(&dataset_get_main(data)->axes, 0);
    return last->role == ROLE_LAG ? last : dataset_get_sample_axis(data);
}

static bool fail_above_nyquist(const Axis *axis, double cutoff, Error *err) {
    const double nyquist = axis_get_rate(axis) / 2;
    const char *prefix = "cycles per ";
    const char *unit = axis->unit[0] ? axis->unit : "sample; give the rate with --fs";
    if (strcmp(unit, "s") == 0) {
        prefix = "";
        unit = "Hz";
    }
    return fail(err, "the cut-off, %.10g, is not below the Nyquist frequency, %.10g %s%s", cutoff,
                nyquist, prefix, unit);
}

static bool resolve_passband(const NamedKernel *kernel, const Axis *axis, Passband *band,
                             Error *err) {
    const double rate = axis_get_rate(axis);
    double low_cutoff = 0;
    double high_cutoff = 0;
    if (!axis_convert_frequency(axis, kernel->values[0].of[0], &low_cutoff, err))
        return false;
    if (!axis_convert_frequency(axis, kernel->values[kernel->kind >= KERNEL_BANDPASS].of[0],
                                &high_cutoff, err))
        return false;
    if (high_cutoff >= rate / 2)
        return fail_above_nyquist(axis, high_cutoff, err);
    band->low = kernel->kind == KERNEL_LOWPASS ? 0 : low_cutoff / rate;
    band->high = kernel->kind == KERNEL_HIGHPASS ? 0.5 : high_cutoff / rate;
    return true;
}

// A cut-off is in the units of the last axis, so it applies to axes of the same role family. It
// does not apply to frequency or channel axes next to a time axis, nor to the frame axis of a
// movie.
static bool is_filtered(const Axes *axes, int reverse_index) {
    const Role last = axes_get_from_end(axes, 0)->role;
    const Role role = axes_get_from_end(axes, reverse_index)->role;
    if (reverse_index == 0)
        return true;
    if (role_get_family(last) == FAMILY_TIME || last == ROLE_LAG)
        return false;
    return role == ROLE_NONE || role_get_family(role) == role_get_family(last);
}

// The band is the separable low-pass at `high` minus that at `low`.
static bool build_lines(Passband band, int64_t radius, Array *lines, Error *err) {
    const int64_t tap_count = kernel_lines_count_taps(&lines->shape);
    lines->dtype = DTYPE_F64;
    if (!array_alloc_zeroed(lines, KERNEL_TERM_COUNT * tap_count, err))
        return false;
    const double cutoffs[KERNEL_TERM_COUNT] = {band.high, band.low};
    double *line = lines->data;
    for (int term = 0; term < KERNEL_TERM_COUNT && cutoffs[term] > 0; term++)
        for (int axis = 0; axis < lines->shape.ndim; axis++) {
            if (lines->shape.size[axis] > 1)
                fir_fill_lowpass(cutoffs[term], radius, line);
            else
                line[0] = 1;
            line += lines->shape.size[axis];
        }
    return true;
}

bool kernel_build_filter(const NamedKernel *kernel, int dims, const Dataset *data, Array *weights,
                         Error *err) {
    Passband band = {};
    if (!resolve_passband(kernel, get_rate_axis(data), &band, err))
        return false;
    int64_t radius = 0;
    if (!fir_choose_radius(band.low, band.high, &radius, err))
        return false;
    Array lines = {.dtype = DTYPE_F64, .shape.ndim = dims};
    int filtered_count = 0;
    for (int reverse_index = 0; reverse_index < dims; reverse_index++) {
        const bool is_filtered_axis = is_filtered(&dataset_get_main(data)->axes, reverse_index);
        lines.shape.size[dims - 1 - reverse_index] = is_filtered_axis ? 2 * radius + 1 : 1;
        filtered_count += is_filtered_axis;
    }
    if (filtered_count == 1 && kernel->kind == KERNEL_ANALYTIC)
        return fir_design_analytic(band.low, band.high, dims, weights, err);
    if (filtered_count == 1)
        return fir_design(band.low, band.high, dims, weights, err);
    if (kernel->kind == KERNEL_ANALYTIC)
        return fail(err,
                    "an analytic signal is defined along one axis, and %d are convolved; use "
                    "--dims 1",
                    filtered_count);

    if (!build_lines(band, radius, &lines, err))
        return false;
    if (named_kernel_is_in_lines(kernel, &lines.shape)) {
        *weights = lines;
        return true;
    }
    const bool ok = kernel_lines_multiply(&lines, weights, err);
    array_free(&lines);
    return ok;
}
