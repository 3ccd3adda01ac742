// The kernels of the stationary transforms, of Wiener's rule, of deconv and of align.
#include <math.h>

#include "core/ops/align/align.h"
#include "core/ops/deconv/deconv.h"
#include "core/ops/dwt/dwt.h"
#include "core/ops/threshold/threshold.h"
#include "tests/unit/check.h"

static void test_stationary_transform_round_trips(void) {
    static const char *const wavelets[] = {"haar", "sym4", "db5", "db9", "db11", "starlet"};
    for (int trial = 0; trial < 3 * COUNT_OF(wavelets); trial++) {
        const int dims = 1 + trial % 3;
        Shape shape = {dims + 1, {3}};
        for (int axis = 1; axis <= dims; axis++)
            shape.size[axis] = random_between(3, dims == 3 ? 12 : 150);
        Array source = make_random_array(DTYPE_F32, shape, 0, 1);
        const DwtParams params = {dwt_find_wavelet(wavelets[trial / 3]), 2, .stationary = true};
        // With such a small `sigma`, the Wiener rule leaves every detail coefficient unchanged.
        const ThresholdParams threshold_params = {
            .keep = -1, .rule = RULE_WIENER, .sigma = 1e-9, .in_color = true};
        for (Backend backend; next_backend(&backend);) {
            Dataset dataset = make_dataset(&source);
            Context context = backend.context;
            context.dims = dims, context.is_inverted = trial % 2;
            Error err;
            const bool ok = dwt_run(&params, &dataset, &context, &err) &&
                            threshold_run(&threshold_params, &dataset, &context, &err) &&
                            idwt_run(&(IdwtParams){}, &dataset, &context, &err);
            expect_result(ok, &err, &dataset, &source, context.precision ? 1e-10 : 2e-6, &backend,
                          params.wavelet->name);
        }
        array_free(&source);
    }
}

// Returns the offset in `outer_shape` of the coordinates that element `i` has in `shape`.
static int64_t map_offset(const Shape *shape, int64_t i, const Shape *outer_shape) {
    int64_t offset = 0;
    for (int64_t axis = shape->ndim - 1, stride = 1; axis >= 0; stride *= outer_shape->size[axis--])
        offset += i % shape->size[axis] * stride, i /= shape->size[axis];
    return offset;
}

// From a constant initial estimate, the first iteration gives the kernel-weighted mean of the data
// where the two overlap. The kernel's centre is at size / 2, which is (size - 1) / 2 after
// flipping.
static Array compute_first_lucy_step(const Array *data, const Array *kernel) {
    Shape padded_shape = data->shape;
    int64_t centre_offset = 0;
    for (int axis = 0; axis < padded_shape.ndim; axis++)
        padded_shape.size[axis] += kernel->shape.size[axis] - 1,
            centre_offset =
                centre_offset * padded_shape.size[axis] + (kernel->shape.size[axis] - 1) / 2;
    Array sums = make_random_array(DTYPE_F64, padded_shape, 0, 0),
          weights = make_random_array(DTYPE_F64, padded_shape, 0, 0),
          estimate = allocate_array(DTYPE_F64, data->shape);
    const int64_t tap_count = array_get_element_count(kernel);
    for (int64_t k = 0; k < tap_count; k++)
        for (int64_t i = 0, shift = map_offset(&kernel->shape, k, &padded_shape);
             i < array_get_element_count(data); i++) {
            const int64_t offset = map_offset(&data->shape, i, &padded_shape) + shift;
            const double weight = ((double *)kernel->data)[tap_count - 1 - k];
            ((double *)sums.data)[offset] += weight * ((double *)data->data)[i],
                ((double *)weights.data)[offset] += weight;
        }
    for (int64_t i = 0; i < array_get_element_count(data); i++) {
        const int64_t offset = map_offset(&data->shape, i, &padded_shape) + centre_offset;
        ((double *)estimate.data)[i] =
            ((double *)sums.data)[offset] / ((double *)weights.data)[offset];
    }
    array_free(&sums), array_free(&weights);
    return estimate;
}

// The GPU processes the last two shapes in slices, and the last one in several groups of slices and
// of taps.
static void test_lucy_step_matches_reference(void) {
    static const Shape shapes[][2] = {{{1, {700}}, {1, {30}}},
                                      {{2, {40, 51}}, {2, {5, 4}}},
                                      {{3, {6, 9, 11}}, {3, {2, 3, 3}}},
                                      {{3, {14, 15, 17}}, {3, {26, 15, 18}}},
                                      {{3, {131, 3, 4}}, {3, {35, 15, 18}}}};
    for (int trial = 0; trial < COUNT_OF(shapes); trial++) {
        Array data = make_random_array(DTYPE_F64, shapes[trial][0], 10, 1);
        Operand kernel = {"the kernel",
                          .array = make_random_array(DTYPE_F64, shapes[trial][1], 10, 1)};
        Array expected = compute_first_lucy_step(&data, &kernel.array);
        for (Backend backend; next_backend(&backend);) {
            Dataset dataset = make_dataset(&data);
            Error err;
            const bool ok = deconv_run(&(DeconvParams){&kernel, .iteration_count = 1}, &dataset,
                                       &backend.context, &err);
            expect_result(ok, &err, &dataset, &expected, backend.context.precision ? 1e-11 : 1e-5,
                          &backend, "deconv");
        }
        array_free(&data), array_free(&kernel.array), array_free(&expected);
    }
}

// Frame i is the box of `scene` that starts at `first` + i * `step` on every axis, and is
// `size_reduction` elements shorter on each.
static Array crop_frames(const Array *scene, int count, int step, int first, int size_reduction) {
    Shape frame_shape = scene->shape, stack_shape = {frame_shape.ndim + 1, {count}};
    for (int axis = 0; axis < frame_shape.ndim; axis++)
        stack_shape.size[axis + 1] = frame_shape.size[axis] -= size_reduction;
    const int64_t frame_size = shape_get_element_count(&frame_shape),
                  diagonal_stride = (array_get_element_count(scene) - 1 -
                                     map_offset(&frame_shape, frame_size - 1, &scene->shape)) /
                                    size_reduction;
    Array frames = allocate_array(DTYPE_F64, stack_shape);
    for (int64_t i = 0; i < array_get_element_count(&frames); i++)
        ((double *)frames.data)[i] =
            ((double *)scene->data)[(first + i / frame_size * step) * diagonal_stride +
                                    map_offset(&frame_shape, i % frame_size, &scene->shape)];
    return frames;
}

static void test_align_registers_shifted_crops(void) {
    static const Shape shapes[] = {{1, {3001}}, {2, {50, 61}}, {2, {207, 290}}, {3, {19, 22, 141}}};
    for (int trial = 0; trial < COUNT_OF(shapes); trial++) {
        Array scene = make_random_array(DTYPE_F64, shapes[trial], 5, 1);
        Array frames = crop_frames(&scene, 3, 2, 0, 4), expected = crop_frames(&scene, 3, 0, 4, 8);
        for (Backend backend; next_backend(&backend);) {
            Dataset dataset = make_dataset(&frames);
            Error err;
            const bool ok =
                align_run(&(AlignParams){.crops = true}, &dataset, &backend.context, &err);
            expect_result(ok, &err, &dataset, &expected, 1e-7, &backend, "align");
        }
        array_free(&scene), array_free(&frames), array_free(&expected);
    }
}

const Check restoration_checks[] = {
    {"restoring: stationary bands return the source", test_stationary_transform_round_trips},
    {"restoring: a Lucy step equals its sums", test_lucy_step_matches_reference},
    {"restoring: frames cut from one scene coincide", test_align_registers_shifted_crops},
    {0},
};
