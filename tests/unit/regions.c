// Buffers, the region protocol and the executor.
#include <stdlib.h>

#include "core/data/lazy/crop.h"
#include "core/data/lazy/region.h"
#include "core/ops/calc/evaluate.h"
#include "core/ops/conv/conv.h"
#include "core/ops/resample/resampler.h"
#include "tests/unit/check.h"

static void count_release(void *count) {
    ++*(int *)count;
}

static void test_shared_and_foreign_buffers_are_copied_before_a_write(void) {
    const float values[] = {1, 2, 3};
    int release_count = 0;
    Error err = {};
    Array array = {.dtype = DTYPE_F32, .shape = {1, {3}}};
    array_set_buffer(&array, buffer_wrap(DEVICE_CPU, values, count_release, &release_count, &err));
    expect(array_move_to_device(&array, DTYPE_F32, DEVICE_CPU, &err) == values,
           "reading made a copy");

    const float *copy = array_make_writable_on(&array, DTYPE_F32, DEVICE_CPU, &err);
    expect(copy && copy != values && copy[2] == 3, "foreign memory was not copied");
    expect(release_count == 1, "released %d times, expected 1", release_count);
    expect(array_make_writable_on(&array, DTYPE_F32, DEVICE_CPU, &err) == copy,
           "a sole reference was copied");

    Buffer *shared = buffer_ref(array.buffer);
    expect(array_make_writable_on(&array, DTYPE_F32, DEVICE_CPU, &err) != copy,
           "a shared buffer was not copied");
    array_free(&array);
    buffer_unref(shared);
}

// Computes regions of an array in memory, and checks that they meet its constraints.
typedef struct {
    Producer producer;
    Array *values;
} CheckedProducer;

static bool read_checked_region(Producer *producer, const Box *box, void *out, Error *err) {
    const int64_t granularity = producer->constraints.granularity;
    if (granularity > 1)
        expect(box_is_consecutive(box, &producer->shape) &&
                   box_get_element_index(box, &producer->shape, 0) % granularity == 0 &&
                   shape_get_element_count(&box->shape) % granularity == 0,
               "a region of %s breaks the granularity", format_shape(&box->shape).text);
    RegionReader reader = {((CheckedProducer *)producer)->values, producer->dtype,
                           .device = producer->device};
    const bool ok = region_read(&reader, box, out, err);
    region_reader_free(&reader);
    return ok;
}

static void destroy_checked_producer(Producer *producer) {
    free(producer);
}

typedef enum { SOURCE_COMPUTED, SOURCE_PLANES, SOURCE_FILE, SOURCE_KIND_COUNT } SourceKind;

static Array make_lazy_array(Array *values, SourceKind kind, Device device) {
    CheckedProducer *self = malloc(sizeof *self);
    if (!self)
        abort();
    const int64_t plane_size = values->shape.size[1] * values->shape.size[2];
    *self =
        (CheckedProducer){{.read_region = read_checked_region,
                           .destroy = destroy_checked_producer,
                           .device = kind == SOURCE_FILE ? DEVICE_CPU : device,
                           .is_computed = kind != SOURCE_FILE,
                           .constraints = {.granularity = kind == SOURCE_PLANES ? plane_size : 0,
                                           .preferred_bytes = 16 << 10}},
                          values};
    Array array = array_get_layout(values);
    array_set_producer(&array, &self->producer);
    return array;
}

static Box make_random_box(const Shape *shape, double min_fraction) {
    Box box = {.shape.ndim = shape->ndim};
    for (int axis = 0; axis < shape->ndim; axis++) {
        const int64_t size = shape->size[axis];
        box.shape.size[axis] = random_between(1 + (int64_t)(min_fraction * (double)size), size);
        box.first[axis] = random_between(0, size - box.shape.size[axis]);
    }
    return box;
}

static double get_element(const Array *array, int64_t index) {
    double value = 0;
    dtype_convert(&value, DTYPE_F64, (char *)array->data + index * dtype_get_size(array->dtype),
                  array->dtype, 1);
    return value;
}

static void test_any_box_of_a_reshaped_array_is_read(void) {
    const Shape shapes[] = {{3, {6, 10, 21}}, {5, {1, 6, 10, 1, 21}}, {2, {30, 42}}};
    for (Backend backend; next_backend(&backend);)
        for (int trial = 0; trial < 36; trial++) {
            Array values = make_random_array(DTYPE_F32, shapes[0], 0, 1);
            Array array = trial % 4 == 3
                              ? make_sequential_array(&values, 50)
                              : make_lazy_array(&values, trial % 4, backend.context.device);
            array.shape = shapes[trial % COUNT_OF(shapes)];
            const Box box = make_random_box(&array.shape, 0);
            Array region = allocate_array(DTYPE_F64, box.shape);
            RegionReader reader = {&array, DTYPE_F64, .device = DEVICE_CPU};
            Error err = {};
            bool ok = region_read(&reader, &box, region.data, &err);
            for (int64_t i = 0; ok && i < array_get_element_count(&region); i++)
                ok = get_element(&region, i) ==
                     get_element(&values, box_get_element_index(&box, &array.shape, i));
            expect(ok, "%s: trial %d %s", backend.name, trial, err.message);
            region_reader_free(&reader);
            array_free(&region);
            array_free(&array);
            array_free(&values);
        }
}

typedef struct {
    Operand kernel;
    ConvParams conv;
    Box crop;
    int resampled_axis;
} Chain;

static bool run_chain(const Chain *chain, Dataset *dataset, const Context *context, Error *err) {
    const int64_t planes[] = {2, 0, 2};
    if (!array_select_box(dataset_get_main(dataset), &chain->crop, err))
        return false;
    if (!conv_run(&chain->conv, dataset, context, err))
        return false;
    Array *array = dataset_get_main(dataset);
    if (!resample_array(polyphase_plan(0.75), chain->resampled_axis, array, context, err))
        return false;
    if (!array_select_indices(array, 0, planes, COUNT_OF(planes), 0, err))
        return false;
    return array_apply_expression(array, "2*a", context, err);
}

// Replaces the main array with a box of it, on the host.
static bool read_box(Dataset *dataset, const Box *box, Error *err) {
    return array_select_box(dataset_get_main(dataset), box, err) &&
           array_load(dataset_get_main(dataset), err);
}

static void compare_tiled_chain(const Chain *chain, Array *values, SourceKind kind,
                                const Backend *backend) {
    Context context = backend->context;
    context.dims = 2;
    Dataset untiled = make_dataset(values);
    Dataset tiled = make_dataset(values);
    array_free(dataset_get_main(&tiled));
    *dataset_get_main(&tiled) = make_lazy_array(values, kind, context.device);
    dataset_get_main(&tiled)->axes = dataset_get_main(&untiled)->axes;
    Error err = {};
    bool ok = run_chain(chain, &untiled, &context, &err);
    const Box box = ok ? make_random_box(&dataset_get_main(&untiled)->shape, 0.1) : (Box){};
    ok = ok && read_box(&untiled, &box, &err);

    // This headroom is too small for any stage to materialize its result. It is raised for reading
    // the tiles.
    set_memory_headroom(array_get_byte_count(values) / 4);
    ok = ok && run_chain(chain, &tiled, &context, &err);
    expect(!ok || dataset_get_main(&tiled)->producer, "%s: the result is not lazy", backend->name);
    set_memory_headroom(2 * array_get_byte_count(values));
    ok = ok && read_box(&tiled, &box, &err);
    set_memory_headroom(0);
    expect_result(ok, &err, &tiled, dataset_get_main(&untiled),
                  context.precision == PRECISION_DOUBLE ? 1e-11 : 1e-5, backend,
                  boundary_names[chain->conv.boundary]);
    dataset_free(&untiled);
}

static void test_tiled_chain_matches_untiled_run(void) {
    for (Backend backend; next_backend(&backend);)
        for (int trial = 0; trial < 15; trial++) {
            const DType dtype = get_float_dtype(trial % 4 == 3, backend.context.precision);
            Array values = make_random_array(dtype, (Shape){3, {6, 60, 700}}, 0, 1);
            const Shape taps = {2, {random_between(1, 6), random_between(1, 9)}};
            Chain chain = {.kernel = {"kernel", make_random_array(DTYPE_F64, taps, 0, 1)},
                           .crop = make_random_box(&values.shape, 0.8),
                           .resampled_axis = 1 + trial % 2};
            chain.conv = (ConvParams){&chain.kernel, 1, random_between(CONV_SAME, CONV_VALID),
                                      trial % 5, .method = METHOD_DIRECT};
            compare_tiled_chain(&chain, &values, trial % SOURCE_KIND_COUNT, &backend);
            array_free(&chain.kernel.array);
            array_free(&values);
        }
}

const Check region_checks[] = {
    {"regions: shared and foreign buffers are copied before a write",
     test_shared_and_foreign_buffers_are_copied_before_a_write},
    {"regions: any box of a reshaped array is read", test_any_box_of_a_reshaped_array_is_read},
    {"regions: a tiled chain equals a whole run", test_tiled_chain_matches_untiled_run},
    {0},
};
