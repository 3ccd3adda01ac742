#include "tests/unit/check.h"

#include <complex.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/runtime.h"
#include "core/cpu/simd.h"
#include "core/cuda/gpu.h"

static const Check *const suites[] = {
    array_checks,         fft_checks,     cwt_checks,         dwt_checks,
    threshold_checks,     conv_checks,    detect_checks,      xcorr_checks,
    shaping_checks,       spectra_checks, restoration_checks, algebra_checks,
    nvidia_search_checks, api_checks,     runtime_checks,     region_checks};

static int failure_count;
static long case_stride = 1; // --every N: runs every Nth case, for slow tools
static bool use_cpu = true, use_gpu;
static unsigned short random_state[3];

bool next_backend(Backend *backend) {
    static int backend_index, case_count;
    if (backend_index == 0 && case_count++ % case_stride)
        return false;
    for (; backend_index < 2 * (SIMD_LEVELS + 1); backend_index++) {
        const int level = backend_index / 2;
        const bool is_gpu = level == SIMD_LEVELS;
        if (is_gpu ? !use_gpu : !use_cpu || !simd_is_supported(level))
            continue;
        if (!is_gpu)
            simd_select_level(level);
        backend->context =
            (Context){.device = is_gpu ? DEVICE_CUDA : DEVICE_CPU, .precision = backend_index % 2};
        snprintf(backend->name, sizeof backend->name, "%s %s", is_gpu ? "cuda" : simd_names[level],
                 backend_index % 2 ? "double" : "single");
        backend_index++;
        return true;
    }
    backend_index = 0;
    return false;
}

bool expect(bool ok, const char *format, ...) {
    if (ok)
        return true;
    va_list args;
    va_start(args, format);
    printf("    ");
    vprintf(format, args);
    printf("\n");
    va_end(args);
    failure_count++;
    return false;
}

double random_uniform(void) {
    return erand48(random_state);
}

double random_normal(void) {
    // The sum of three uniform variates approximates a normal one, and is several times faster to
    // generate.
    return 2 * (random_uniform() + random_uniform() + random_uniform() - 1.5);
}

int64_t random_between(int64_t min, int64_t max) {
    return min + (int64_t)(random_uniform() * (double)(max - min + 1));
}

Array allocate_array(DType dtype, Shape shape) {
    Array array = {.dtype = dtype, .shape = shape};
    Error err;
    if (!array_alloc(&array, &err)) {
        printf("%s\n", err.message);
        abort();
    }
    return array;
}

Array copy_array_as(const Array *array, DType dtype) {
    Array copy = allocate_array(dtype, array->shape);
    dtype_convert(copy.data, dtype, array->data, array->dtype, array_get_element_count(array));
    return copy;
}

typedef struct {
    Producer producer;
    const Array *source;
    int64_t position;
} SequentialReader;

static bool read_sequential_region(Producer *producer, const Box *box, void *out, Error *) {
    SequentialReader *self = (SequentialReader *)producer;
    const Array *source = self->source;
    const int64_t size = dtype_get_size(source->dtype);
    const int64_t first = box_get_element_index(box, &source->shape, 0);
    const int64_t count = shape_get_element_count(&box->shape);
    expect(box_is_consecutive(box, &source->shape) && first == self->position,
           "a sequential producer was read out of order, at %ld", first);
    self->position += count;
    memcpy(out, (char *)source->data + first * size, count * size);
    return true;
}

static void destroy_reader(Producer *producer) {
    free(producer);
}

Array make_sequential_array(const Array *source, int64_t chunk_size) {
    SequentialReader *self = malloc(sizeof *self);
    if (!self)
        abort();
    *self = (SequentialReader){
        {.read_region = read_sequential_region,
         .destroy = destroy_reader,
         .is_sequential = true,
         .constraints.preferred_bytes = chunk_size * dtype_get_size(source->dtype)},
        .source = source};
    Array array = array_get_layout(source);
    array_set_producer(&array, &self->producer);
    return array;
}

void set_memory_headroom(int64_t bytes) {
    memory_set_limit(INT32_MAX);
    memory_set_limit(bytes ? INT32_MAX - memory_get_available_bytes() + bytes : 0);
}

Dataset make_dataset(const Array *array) {
    Dataset dataset = {};
    Error err;
    array_set_buffer(dataset_add(&dataset, "data", array->dtype, array->shape, &err),
                     copy_array_as(array, array->dtype).buffer);
    return dataset;
}

Array make_random_array(DType dtype, Shape shape, double mean, double deviation) {
    Array double_array = allocate_array(dtype_is_complex(dtype) ? DTYPE_C128 : DTYPE_F64, shape);
    for (int64_t i = 0; i < array_get_byte_count(&double_array) / (int64_t)sizeof(double); i++)
        ((double *)double_array.data)[i] = mean + deviation * random_normal();
    Array array = copy_array_as(&double_array, dtype);
    array_free(&double_array);
    return array;
}

double compute_relative_error(const Array *actual, const Array *expected, double min_scale) {
    if (!shape_equal(&actual->shape, &expected->shape))
        return INFINITY;
    enum { CHUNK_SIZE = 1024 };
    double max_difference = 0, max_magnitude = min_scale;
    for (int64_t first = 0; first < array_get_element_count(actual); first += CHUNK_SIZE) {
        double complex actual_chunk[CHUNK_SIZE], expected_chunk[CHUNK_SIZE];
        const int64_t count = min64(CHUNK_SIZE, array_get_element_count(actual) - first);
        dtype_convert(actual_chunk, DTYPE_C128,
                      (char *)actual->data + first * dtype_get_size(actual->dtype), actual->dtype,
                      count);
        dtype_convert(expected_chunk, DTYPE_C128,
                      (char *)expected->data + first * dtype_get_size(expected->dtype),
                      expected->dtype, count);
        for (int64_t i = 0; i < count; i++) {
            const double complex error = actual_chunk[i] - expected_chunk[i];
            // avoids most calls of cabs
            const double upper_bound = fabs(creal(error)) + fabs(cimag(error));
            if (!isfinite(upper_bound))
                return INFINITY;
            if (upper_bound > max_difference)
                max_difference = fmax(max_difference, cabs(error));
            if (fabs(creal(expected_chunk[i])) + fabs(cimag(expected_chunk[i])) > max_magnitude)
                max_magnitude = fmax(max_magnitude, cabs(expected_chunk[i]));
        }
    }
    return max_difference == 0 ? 0 : max_difference / max_magnitude;
}

void expect_result(bool ok, Error *err, Dataset *dataset, const Array *expected, double tolerance,
                   const Backend *backend, const char *description) {
    ok = ok && array_load(dataset_get_main(dataset), err);
    const double error =
        ok ? compute_relative_error(dataset_get_main(dataset), expected, 0) : INFINITY;
    expect(error <= tolerance, "%s to %s on %s is off by %g %s", description,
           format_shape(&expected->shape).text, backend->name, error, ok ? "" : err->message);
    dataset_free(dataset);
}

// Usage: gsig-test [--gpu-only] [--every N] [PART-OF-A-NAME]
int main(int argc, char **argv) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    const char *filter = "", *device = getenv("GSIG_DEVICE");
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--gpu-only") == 0)
            use_cpu = false;
        else if (strcmp(argv[i], "--every") == 0 && i + 1 < argc)
            case_stride = max64(1, strtol(argv[++i], nullptr, 10));
        else
            filter = argv[i];
    }
    setvbuf(stdout, nullptr, _IOLBF, 0);
    Error err;
    const RuntimeSettings settings = runtime_get_default_settings();
    Runtime *runtime = runtime_create(&settings, &err);
    Call call;
    if (!runtime || !runtime_enter(runtime, &call, &err)) {
        puts(err.message);
        return 1;
    }
    use_gpu = gpu_open(0, &err);
    const bool is_gpu_required = !use_cpu || (device && strncmp(device, "cuda", 4) == 0);
    int passed_count = 0, failed_count = !use_gpu && is_gpu_required;
    if (!use_gpu)
        printf("%s the CUDA back end: %s\n", is_gpu_required ? "FAILED" : "SKIPPED", err.message);

    for (int suite = 0; suite < COUNT_OF(suites); suite++)
        for (const Check *check = suites[suite]; check->name; check++) {
            if (!strstr(check->name, filter))
                continue;
            memcpy(random_state, (unsigned short[]){2026, 12, 25}, sizeof random_state);
            failure_count = 0;
            check->run();
            printf("%s %s\n", failure_count ? "FAILED" : "ok", check->name);
            *(failure_count ? &failed_count : &passed_count) += 1;
        }
    printf("%d passed, %d failed, %d skipped\n", passed_count, failed_count,
           !use_gpu && !is_gpu_required);
    runtime_leave(&call);
    runtime_unref(runtime);
    return failed_count || !passed_count;
}
