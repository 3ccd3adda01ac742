#include "core/ops/kernels/named.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/memory.h"
#include "core/data/array/broadcast.h"
#include "core/data/axes/coordinates.h"
#include "core/ops/kernels/fir.h"
#include "core/ops/kernels/lines.h"

const char *const kernel_names[] = {"gauss",    "log",      "dog",     "box",
                                    "sobel-x",  "sobel-y",  "lowpass", "highpass",
                                    "bandpass", "analytic", nullptr};

// The taps of one axis, for a kernel that is a product over its axes, or a sum of such products.
typedef struct {
    double smooth, derivative;
} Tap;

// `length` is the sigma or the width, in samples.
static int64_t count_taps(KernelKind kind, double length) {
    const double value = fmin(length, 0x1p50); // a clamped length is rejected by allocate_weights
    if (kind <= KERNEL_DOG)
        return 2 * (int64_t)(4 * value + 0.5) + 1; // scipy.ndimage's truncate=4
    return kind == KERNEL_BOX ? max64(1, llround(value)) : 3;
}

static void fill_gaussian(double sigma, Tap *taps, int64_t tap_count) {
    const int64_t center = tap_count / 2, radius = count_taps(KERNEL_GAUSS, sigma) / 2;
    double sum = 0;
    sigma = sigma > 0 ? sigma : 1; // a sigma of 0 gives a single tap
    for (int64_t i = 0; i < tap_count; i++) {
        const double distance = (double)(i - center) / sigma,
                     gaussian = llabs(i - center) > radius ? 0 : exp(-distance * distance / 2);
        taps[i] = (Tap){gaussian, gaussian * (distance * distance - 1) / (sigma * sigma)};
        sum += gaussian;
    }
    for (int64_t i = 0; i < tap_count; i++)
        taps[i] = (Tap){taps[i].smooth / sum, taps[i].derivative / sum};
}

static void fill_taps(KernelKind kind, double length, Tap *taps, int64_t tap_count) {
    static const Tap sobel[] = {{1, 1}, {2, 0}, {1, -1}};
    if (kind <= KERNEL_DOG)
        fill_gaussian(length, taps, tap_count);
    else
        for (int64_t i = 0; i < tap_count; i++)
            taps[i] = kind == KERNEL_BOX ? (Tap){1 / (double)tap_count, 0} : sobel[i];
}

// Adds `gain` times the outer product of `taps` to `weights`. Axes are indexed from the last. If
// `derivative_axis` is negative, every axis is smoothed.
static void add_product(Tap *const taps[], int dims, int derivative_axis, double gain,
                        Array *weights) {
    const Shape *shape = &weights->shape;
    for (int64_t i = 0, count = array_get_element_count(weights); i < count; i++) {
        double product = gain;
        int64_t remainder = i;
        for (int reverse_index = 0; reverse_index < dims;
             remainder /= shape_get_size_from_end(shape, reverse_index++)) {
            const Tap tap =
                taps[reverse_index][remainder % shape_get_size_from_end(shape, reverse_index)];
            product *= reverse_index == derivative_axis ? tap.derivative : tap.smooth;
        }
        ((double *)weights->data)[i] += product;
    }
}

// A small kernel stays dense, since the convolution factorizes it and fuses the passes.
bool named_kernel_is_in_lines(const NamedKernel *kernel, const Shape *shape) {
    enum { MAX_DENSE_COUNT = 1 << 18 };
    const int64_t count = shape_get_element_count(shape);
    if (count >= 0 && count <= MAX_DENSE_COUNT)
        return false;
    if (kernel->kind >= KERNEL_LOWPASS)
        return count != shape_get_last_size(shape);
    return (kernel->kind == KERNEL_GAUSS || kernel->kind == KERNEL_BOX) && shape->ndim > 1;
}

// Writes `lengths` in samples, indexed from the last axis.
static bool convert_sizes_to_samples(KernelKind kind, const KernelSizes *sizes, int dims,
                                     const Axes *axes, double *lengths, Error *err) {
    if (sizes->count > 1 && sizes->count != dims)
        return fail(err, "it has %d sizes, and %d %s convolved; see --dims", sizes->count, dims,
                    dims == 1 ? "axis is" : "axes are");
    for (int reverse_index = 0; reverse_index < dims; reverse_index++) {
        const Axis *axis = axes_get_from_end(axes, reverse_index);
        const Measure size = sizes->of[sizes->count > 1 ? dims - 1 - reverse_index : 0];
        // A size with a time unit does not extend along a frequency axis.
        if (axis->role == ROLE_FREQ && reverse_index > 0 &&
            unit_get_dimension(size.unit) == DIMENSION_TIME && kind != KERNEL_LOG)
            lengths[reverse_index] = 1e-3;
        else if (size.value > 0 && !axis_convert_length(axis, size, &lengths[reverse_index], err))
            return false;
    }
    return true;
}

static bool add_term(KernelKind kind, const double *lengths, double gain, bool is_in_lines,
                     Array *weights, Error *err) {
    const int dims = weights->shape.ndim;
    Tap *taps[MAX_DIMS] = {};
    bool ok = true;
    for (int reverse_index = 0; ok && reverse_index < dims; reverse_index++) {
        const int64_t tap_count = shape_get_size_from_end(&weights->shape, reverse_index);
        taps[reverse_index] = memory_alloc(tap_count, sizeof(Tap), err);
        ok = taps[reverse_index] != nullptr;
        if (ok)
            fill_taps(kind, lengths[reverse_index], taps[reverse_index], tap_count);
    }
    // The Laplacian is per squared sample of the last axis, for any spacing of the other axes.
    for (int reverse_index = 0; ok && kind == KERNEL_LOG && reverse_index < dims; reverse_index++)
        add_product(taps, dims, reverse_index, pow(lengths[reverse_index] / lengths[0], 2),
                    weights);
    double *next = weights->data;
    for (int axis = 0; ok && is_in_lines && axis < dims; axis++)
        for (int64_t i = 0; i < weights->shape.size[axis]; i++)
            *next++ = taps[dims - 1 - axis][i].smooth;
    if (ok && kind != KERNEL_LOG && !is_in_lines)
        add_product(taps, dims,
                    kind == KERNEL_SOBEL_X   ? 0
                    : kind == KERNEL_SOBEL_Y ? 1
                                             : -1,
                    gain, weights);
    for (int reverse_index = 0; reverse_index < dims; reverse_index++)
        memory_free(taps[reverse_index]);
    return ok;
}

static bool allocate_weights(Array *weights, bool is_in_lines, Error *err) {
    int64_t max_size = 0;
    for (int axis = 0; axis < weights->shape.ndim; axis++)
        max_size = max64(max_size, weights->shape.size[axis]);
    const int64_t count =
        is_in_lines ? kernel_lines_count_taps(&weights->shape) : array_get_element_count(weights);
    if (max_size > KERNEL_MAX_TAPS || count < 0 || count > KERNEL_MAX_WEIGHTS)
        return fail(err,
                    "the kernel would be %s; the limits are %d along an axis, and %d in all for "
                    "log, dog and deconv",
                    format_shape(&weights->shape).text, KERNEL_MAX_TAPS, KERNEL_MAX_WEIGHTS);
    return array_alloc_zeroed(weights, is_in_lines ? KERNEL_TERM_COUNT * count : count, err);
}

static bool build_stencil(const NamedKernel *kernel, int dims, const Dataset *data, Array *weights,
                          Error *err) {
    const KernelKind kind = kernel->kind;
    if (kind == KERNEL_SOBEL_Y && dims < 2)
        return fail(err, "sobel-y needs two axes, and one is convolved; use sobel-x or --dims 2");
    *weights = (Array){.dtype = DTYPE_F64, .shape.ndim = dims};
    double lengths[2][MAX_DIMS] = {};
    Axes axes;
    if (!axes_make_uniform(data, dataset_get_main(data), &axes, err))
        return false;
    for (int term = 0; term < 2; term++)
        if (!convert_sizes_to_samples(kind, &kernel->values[term], dims, &axes, lengths[term], err))
            return false;
    for (int reverse_index = 0; reverse_index < dims; reverse_index++)
        weights->shape.size[dims - 1 - reverse_index] =
            count_taps(kind, fmax(lengths[0][reverse_index], lengths[1][reverse_index]));
    const bool is_in_lines = named_kernel_is_in_lines(kernel, &weights->shape);
    return allocate_weights(weights, is_in_lines, err) &&
           add_term(kind, lengths[0], 1, is_in_lines, weights, err) &&
           (kind != KERNEL_DOG || add_term(kind, lengths[1], -1, false, weights, err));
}

bool kernel_lines_multiply(const Array *lines, Array *weights, Error *err) {
    *weights = (Array){.dtype = DTYPE_F64, .shape = lines->shape};
    if (!allocate_weights(weights, false, err))
        return false;
    kernel_lines_expand(lines, weights->data);
    return true;
}

bool named_kernel_build(const NamedKernel *kernel, int dims, const Dataset *data, Array *weights,
                        Error *err) {
    return kernel->kind >= KERNEL_LOWPASS ? kernel_build_filter(kernel, dims, data, weights, err)
                                          : build_stencil(kernel, dims, data, weights, err);
}
