#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/lazy/stream.h"
#include "core/device_memory.h"
#include "core/ops/conv/conv.h"
#include "tests/unit/check.h"

// Maps index `i` into [0, `n`) as numpy.pad does, by one reflection or period at a time. Returns -1
// for zero padding.
static int64_t map_padded_index(Boundary boundary, int64_t i, int64_t n) {
    while (i < 0 || i >= n) {
        if (boundary == BOUNDARY_ZERO)
            return -1;
        if (boundary == BOUNDARY_EDGE || n == 1)
            return i < 0 ? 0 : n - 1;
        if (llabs(i) > 2 * n * (n - 1)) // a common period of the three other boundaries
            i %= 2 * n * (n - 1);
        else if (boundary == BOUNDARY_PERIODIC)
            i += i < 0 ? n : -n;
        else
            i = (i < 0 ? 0 : 2 * n - 2) - i +
                (boundary == BOUNDARY_SYMMETRIC ? (i < 0 ? -1 : 1) : 0);
    }
    return i;
}

typedef struct {
    ConvParams params;
    int dims;
    Array data;
    int64_t memory_headroom; // bytes beyond the result; 0 for no limit
    double min_error_scale;  // minimum denominator of the relative error; 0 means 1
    enum { SOURCE_MATERIALIZED, SOURCE_LAZY, SOURCE_STREAM, SOURCE_UNSIZED_STREAM } source_kind;
} Case;

// Requires that the data and the kernels have the same number of axes.
static Shape compute_result_shape(const Case *c) {
    Shape shape = c->data.shape;
    for (int axis = 0; axis < shape.ndim; axis++) {
        const int64_t tap_count = c->params.kernels->array.shape.size[axis];
        if (axis < shape.ndim - c->dims)
            shape.size[axis] = max64(shape.size[axis], tap_count);
        else if (c->params.mode != CONV_SAME)
            shape.size[axis] += c->params.mode == CONV_FULL ? tap_count - 1 : 1 - tap_count;
    }
    return shape;
}

// Sums the terms of the output at `position`, recursively over `axis` and the later axes.
static double complex sum_terms(const Case *c, const Array *x, const Array *k,
                                const int64_t *position, int axis, int64_t x_offset,
                                int64_t k_offset) {
    if (axis == x->shape.ndim)
        return ((double complex *)x->data)[x_offset] * ((double complex *)k->data)[k_offset];
    const int64_t n = x->shape.size[axis], tap_count = k->shape.size[axis];
    if (axis < x->shape.ndim - c->dims)
        return sum_terms(c, x, k, position, axis + 1, x_offset * n + position[axis] % n,
                         k_offset * tap_count + position[axis] % tap_count);
    const int64_t start = c->params.mode == CONV_FULL   ? 0
                          : c->params.mode == CONV_SAME ? (tap_count - 1) / 2
                                                        : tap_count - 1;
    double complex sum = 0;
    for (int64_t j = 0; j < tap_count; j++) {
        const int64_t i = map_padded_index(c->params.boundary, position[axis] + start - j, n);
        sum += i < 0 ? 0
                     : sum_terms(c, x, k, position, axis + 1, x_offset * n + i,
                                 k_offset * tap_count + j);
    }
    return sum;
}

static Array compute_reference(const Case *c) {
    const Shape shape = compute_result_shape(c);
    const int64_t count = shape_get_element_count(&shape);
    Array out = allocate_array(DTYPE_C128, (Shape){1, {c->params.kernel_count * count}}),
          x = copy_array_as(&c->data, DTYPE_C128);
    for (int kernel = 0; kernel < c->params.kernel_count; kernel++) {
        Array k = copy_array_as(&c->params.kernels[kernel].array, DTYPE_C128);
#pragma omp parallel for
        for (int64_t i = 0; i < count; i++) {
            int64_t position[MAX_DIMS] = {}, remainder = i;
            for (int axis = shape.ndim - 1; axis >= 0; remainder /= shape.size[axis--])
                position[axis] = remainder % shape.size[axis];
            ((double complex *)out.data)[kernel * count + i] =
                sum_terms(c, &x, &k, position, 0, 0, 0);
        }
        array_free(&k);
    }
    array_free(&x);
    out.shape = (Shape){};
    if (c->params.kernel_count > 1)
        out.shape.size[out.shape.ndim++] = c->params.kernel_count;
    for (int axis = 0; axis < shape.ndim; axis++)
        out.shape.size[out.shape.ndim++] = shape.size[axis];
    return out;
}

// Streams an array along its last axis, as a file reader does.
typedef struct {
    Stream stream;
    const Array *array;
    int64_t position;
} ArrayStream;

static bool read_frames(Stream *stream, void *out, int64_t stride, int64_t requested_count,
                        int64_t *count, Error *err) {
    (void)err;
    ArrayStream *self = (ArrayStream *)stream;
    const int64_t length = shape_get_last_size(&self->array->shape),
                  size = dtype_get_size(self->array->dtype);
    *count = min64(requested_count, length - self->position);
    for (int64_t row = 0; row < array_get_element_count(self->array) / length; row++)
        memcpy((char *)out + row * stride * size,
               (char *)self->array->data + (row * length + self->position) * size, *count * size);
    self->position += *count;
    return true;
}

static void destroy_stream(Stream *stream) {
    free(stream);
}

static Dataset make_input_dataset(const Case *c) {
    Dataset dataset = make_dataset(&c->data);
    Array *array = dataset_get_main(&dataset);
    if (c->source_kind != SOURCE_MATERIALIZED)
        array_free(array);
    if (c->source_kind == SOURCE_LAZY)
        *array = make_sequential_array(&c->data, 3000);
    if (c->source_kind == SOURCE_UNSIZED_STREAM)
        array->shape.size[array->shape.ndim - 1] = UNKNOWN_LENGTH;
    ArrayStream *self = c->source_kind >= SOURCE_STREAM ? malloc(sizeof *self) : nullptr;
    if (self) {
        *self = (ArrayStream){{.read = read_frames, .destroy = destroy_stream}, &c->data, 0};
        expect(stream_attach(&self->stream, array), "the stream was not attached");
    }
    return dataset;
}

// The limit applies to each device separately, so a GPU is first made to hold more than the host.
static bool run_with_memory_limit(const Case *c, Dataset *dataset, const Context *context,
                                  Error *err) {
    enum { GPU_FILLER_BYTES = 256 << 20 };
    if (!c->memory_headroom)
        return conv_run(&c->params, dataset, context, err);
    const Device device = context->device;
    Buffer *filler = buffer_alloc(device, device == DEVICE_CUDA ? GPU_FILLER_BYTES : 1, 1, err);
    if (!filler)
        return false;
    memory_set_limit(INT32_MAX);
    memory_set_limit(INT32_MAX - device_get_available_bytes(device) + c->memory_headroom);
    const bool ok = conv_run(&c->params, dataset, context, err);
    buffer_unref(filler);
    return ok;
}

static void compare_with_reference(Case *c) {
    Array expected = {};
    for (Backend backend; next_backend(&backend);)
        for (ConvMethod method = METHOD_DIRECT; method <= METHOD_FFT; method++) {
            const bool is_too_long = method == METHOD_DIRECT &&
                                     array_get_element_count(&c->params.kernels->array) > 20000;
            if (!expected.data)
                expected = compute_reference(c);
            Dataset dataset = make_input_dataset(c);
            Error err = {};
            // METHOD_AUTO must meet the same tolerance
            c->params.method = is_too_long ? METHOD_AUTO : method;
            backend.context.dims = c->dims;
            bool ok = run_with_memory_limit(c, &dataset, &backend.context, &err);
            if (c->memory_headroom && ok)
                expect(dataset_get_main(&dataset)->producer, "%s: not lazy", backend.name);
            // The limit excludes the result, and includes its tiles.
            set_memory_headroom(c->memory_headroom
                                    ? c->memory_headroom +
                                          max64(0, array_get_byte_count(dataset_get_main(&dataset)))
                                    : 0);
            if (array_get_element_count(dataset_get_main(&dataset)) < 0)
                set_memory_headroom(0);
            ok = ok && array_load(dataset_get_main(&dataset), &err);
            set_memory_headroom(0);
            const double error =
                ok ? compute_relative_error(dataset_get_main(&dataset), &expected,
                                            c->min_error_scale ? c->min_error_scale : 1)
                   : INFINITY;
            expect(error <= (backend.context.precision == PRECISION_DOUBLE ? 1e-11 : 1e-5),
                   "%s: error %.3g, %s, %s, %s, %d-D, %s %s with %d of %s %s, delivery %d %s",
                   backend.name, error, conv_method_names[method], conv_mode_names[c->params.mode],
                   boundary_names[c->params.boundary], c->dims, dtype_names[c->data.dtype],
                   format_shape(&c->data.shape).text, c->params.kernel_count,
                   dtype_names[c->params.kernels->array.dtype],
                   format_shape(&c->params.kernels->array.shape).text, c->source_kind, err.message);
            dataset_free(&dataset);
        }
    array_free(&expected);
}

// Sets `kernel` to an outer product of 1-D kernels, some of which have a zero at one end.
static void make_separable(Array *kernel) {
    double *weights = kernel->data;
    for (int64_t i = 0; i < array_get_element_count(kernel); i++) {
        weights[i] = 1;
        int64_t remainder = i;
        for (int axis = kernel->shape.ndim - 1; axis >= 0; remainder /= kernel->shape.size[axis--])
            weights[i] *= sin((double)(remainder % kernel->shape.size[axis] * (axis + 1) +
                                       (axis % 2 || kernel->shape.size[axis] == 1)));
    }
}

// Randomizes the parameters that `c` does not specify. The batch axis, if any, is the first of both
// `data` and `taps`.
static void compare_random_case(Case c, Shape data, Shape taps, bool is_real_float) {
    Operand kernels[3];
    c.params.kernels = kernels;
    c.params.kernel_count = random_uniform() < 0.25 ? (int)random_between(2, 3) : 1;
    c.params.boundary = random_between(
        BOUNDARY_ZERO, c.source_kind == SOURCE_MATERIALIZED ? BOUNDARY_PERIODIC : BOUNDARY_REFLECT);
    c.params.mode = random_between(CONV_SAME, CONV_VALID);
    for (int axis = data.ndim - c.dims; axis < data.ndim; axis++)
        if (taps.size[axis] > data.size[axis] && c.params.mode == CONV_VALID)
            c.params.mode = CONV_SAME;
    if (c.source_kind == SOURCE_LAZY) // a kernel bank would materialize the input
        c.params.kernel_count = 1;
    for (int i = 0; i < c.params.kernel_count; i++) {
        const double kind = random_uniform();
        Shape kernel_shape = taps;
        for (int axis = data.ndim - c.dims; i && c.params.mode == CONV_SAME && axis < data.ndim;
             axis++)
            kernel_shape.size[axis] = random_between(1, taps.size[axis] + 1);
        kernels[i] = (Operand){
            .name = "kernel",
            .array = make_random_array(!is_real_float && kind < 0.15 ? DTYPE_C64 : DTYPE_F64,
                                       kernel_shape, 0, 1)};
        if (kind > 0.65)
            make_separable(&kernels[i].array);
    }
    const DType dtypes[] = {DTYPE_F32, DTYPE_F64, DTYPE_F32, DTYPE_U8, DTYPE_C64};
    c.data = make_random_array(dtypes[random_between(0, is_real_float ? 1 : 4)], data, 2, 2);
    compare_with_reference(&c);
    array_free(&c.data);
    for (int i = 0; i < c.params.kernel_count; i++)
        array_free(&kernels[i].array);
}

static void add_batch_axis(Shape *data, Shape *taps, bool can_broadcast_data) {
    const int64_t kind = random_between(0, can_broadcast_data ? 5 : 4),
                  plane_count = random_between(2, 3);
    if (kind < 3)
        return;
    data->size[data->ndim++] = kind == 5 ? 1 : plane_count;
    taps->size[taps->ndim++] = kind == 3 ? 1 : plane_count;
}

static void test_conv_on_random_shapes(void) {
    const double max_lengths[] = {0, 12000, 300, 36, 13}, max_tap_counts[] = {0, 300, 24, 8, 5};
    for (int trial = 0; trial < 240; trial++) {
        const int dims = 1 + trial % 4;
        Shape data = {}, taps = {};
        add_batch_axis(&data, &taps, true);
        for (int axis = 0; axis < dims; axis++) {
            data.size[data.ndim++] = (int64_t)pow(max_lengths[dims], sqrt(random_uniform()));
            taps.size[taps.ndim++] = (int64_t)pow(max_tap_counts[dims], random_uniform());
        }
        compare_random_case((Case){.dims = dims}, data, taps, false);
    }
}

// The CPU back end transposes narrow planes, or computes the FFT of each column.
static void test_conv_on_narrow_planes(void) {
    for (int trial = 0; trial < 48; trial++) {
        const int dims = trial % 6 == 5 ? 3 : 2;
        const bool is_column_kernel = trial % 3 == 0;
        Shape data = {}, taps = {};
        add_batch_axis(&data, &taps, true);
        if (dims == 3)
            data.size[data.ndim++] = random_between(2, 4), taps.size[taps.ndim++] = 1 + trial % 5;
        data.size[data.ndim++] = random_between(120, trial % 2 ? 1200 : 3000);
        data.size[data.ndim++] = (int64_t)pow(is_column_kernel ? 20 : 50, random_uniform()) + 1;
        taps.size[taps.ndim++] = (int64_t)pow(is_column_kernel ? 200 : 9, random_uniform());
        taps.size[taps.ndim++] = is_column_kernel ? 1 : random_between(1, 7);
        compare_random_case((Case){.dims = dims}, data, taps, true);
    }
}

static void test_conv_on_all_kernel_widths(void) {
    for (int64_t width = 1; width <= 18; width++)
        compare_random_case((Case){.dims = 2}, (Shape){2, {width % 3 ? 67 : 150, 400}},
                            (Shape){2, {width % 5 ? 3 : 19, width}}, true);
    for (int64_t width = 22; width <= 70; width += 4)
        compare_random_case((Case){.dims = 2}, (Shape){2, {width % 3 ? 67 : 130, 272 + width % 3}},
                            (Shape){2, {width == 26 ? 35 : 4, width}}, true);
    compare_random_case((Case){.dims = 3}, (Shape){3, {4, 66, 140}}, (Shape){3, {3, 9, 13}}, true);
    compare_random_case((Case){.dims = 1}, (Shape){2, {70, 300}}, (Shape){2, {70, 9}}, true);
    compare_random_case((Case){.dims = 1}, (Shape){2, {70, 300}}, (Shape){2, {1, 40}}, true);
    for (int64_t taps = 20; taps < 70; taps += 7)
        compare_random_case((Case){.dims = 1}, (Shape){1, {25000 + taps % 2}}, (Shape){1, {taps}},
                            true);
    compare_random_case((Case){.dims = 1}, (Shape){1, {30000}}, (Shape){1, {333}}, true);
    compare_random_case((Case){.dims = 1}, (Shape){1, {3000}}, (Shape){1, {4500}}, true);
    compare_random_case((Case){.dims = 1}, (Shape){1, {40}}, (Shape){1, {90000}}, true);
}

// A method that converts to a narrower floating-point type must scale the values first.
static void test_conv_on_extreme_magnitudes(void) {
    const double scales[][2] = {{1e-30, 1}, {1e30, 1}, {1e-30, 1e30}, {1e25, 1e-30}, {1e5, 1e5}};
    for (int i = 0; i < COUNT_OF(scales); i++) {
        Operand kernel = {.name = "kernel",
                          .array =
                              make_random_array(DTYPE_F64, (Shape){2, {13, 13}}, 0, scales[i][1])};
        Case c = {.params = {.kernels = &kernel, .kernel_count = 1},
                  .dims = 2,
                  .data = make_random_array(DTYPE_F64, (Shape){2, {70, 140}}, 0, scales[i][0]),
                  .min_error_scale = scales[i][0] * scales[i][1]};
        compare_with_reference(&c);
        array_free(&c.data), array_free(&kernel.array);
    }
}

static void test_separable_conv_in_bands(void) {
    for (ConvMode mode = CONV_SAME; mode <= CONV_VALID; mode++) {
        Operand kernel = {.name = "kernel",
                          .array = allocate_array(DTYPE_F64, (Shape){3, {1, 12, 11}})};
        make_separable(&kernel.array);
        Case c = {
            .params = {&kernel, 1, mode, .boundary = mode ? BOUNDARY_ZERO : BOUNDARY_PERIODIC},
            .dims = 2,
            .data = make_random_array(DTYPE_F32, (Shape){3, {9, 29, 4201}}, 2, 2)};
        compare_with_reference(&c);
        array_free(&c.data), array_free(&kernel.array);
    }
}

static void test_conv_in_tiles(void) {
    const int64_t sizes[][4] = {{500000}, {900, 600}, {90, 70, 80}, {60, 20, 20, 21}, {5000, 100}};
    for (int trial = 0; trial < 20; trial++) {
        const int kind = trial % 5, dims = kind == 4 ? 1 : kind + 1;
        Shape data = {}, taps = {};
        if (kind < 4 && trial >= 10)
            add_batch_axis(&data, &taps, false);
        for (int axis = 0; axis < (kind == 4 ? 2 : dims); axis++) {
            data.size[data.ndim++] = sizes[kind][axis];
            taps.size[taps.ndim++] =
                kind == 4 && axis == 0 ? 1 : random_between(axis ? 1 : 2, axis ? 2 : 5);
        }
        compare_random_case((Case){.dims = dims,
                                   .memory_headroom = 2 << 20,
                                   .source_kind = trial % 2 ? SOURCE_MATERIALIZED : SOURCE_LAZY},
                            data, taps, true);
    }
}

static void test_conv_on_streams(void) {
    const int64_t lengths[] = {1, 5, 3000, 131072, 300001};
    for (int trial = 0; trial < 20; trial++) {
        Shape data = {}, taps = {};
        add_batch_axis(&data, &taps, true);
        const int64_t length = data.size[data.ndim++] = lengths[trial % 5];
        taps.size[taps.ndim++] = random_between(1, length < 10000 ? 200 : 6);
        compare_random_case(
            (Case){.dims = 1,
                   .memory_headroom = trial % 2 ? 3 << 20 : 0,
                   .source_kind = trial % 10 == 4 ? SOURCE_STREAM : SOURCE_UNSIZED_STREAM},
            data, taps, true);
    }
}

const Check conv_checks[] = {
    {"conv equals its definition on random shapes", test_conv_on_random_shapes},
    {"conv equals its definition at every kernel width", test_conv_on_all_kernel_widths},
    {"conv equals its definition far from 1", test_conv_on_extreme_magnitudes},
    {"conv equals its definition in bands", test_separable_conv_in_bands},
    {"conv equals its definition in tiles", test_conv_in_tiles},
    {"conv equals its definition on a stream", test_conv_on_streams},
    {"conv equals its definition on narrow planes", test_conv_on_narrow_planes},
    {0},
};
