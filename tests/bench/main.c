#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/base/runtime.h"
#include "core/cuda/gpu.h"
#include "core/device_memory.h"
#include "tests/bench/bench.h"

static const struct {
    const char *name;
    double (*run)(void);
} benchmarks[] = {
    {"cwt", bench_cwt},         {"dwt", bench_dwt},
    {"conv", bench_conv},       {"blur", bench_blur},
    {"detect", bench_detect},   {"xcorr", bench_xcorr},
    {"shaping", bench_shaping}, {"trials", bench_trials},
    {"spectra", bench_spectra}, {"stationary", bench_stationary},
    {"deconv", bench_deconv},   {"align", bench_align},
    {"solve", bench_solve},     {"eigs", bench_eigs},
#ifdef GSIG_CUDA
    {"fill", bench_fill_cuda},  {"copy", bench_copy_cuda},
#endif
};

// The current case's arguments, which end at the next argument without '='.
static char **settings;

const char *get_setting(const char *name, const char *default_value) {
    const size_t length = strlen(name);
    for (char **argument = settings; *argument && strchr(*argument, '='); argument++)
        if (strncmp(*argument, name, length) == 0 && (*argument)[length] == '=')
            return *argument + length + 1;
    return default_value;
}

int64_t get_integer_setting(const char *name, int64_t default_value) {
    const char *text = get_setting(name, nullptr);
    return text ? strtoll(text, nullptr, 10) : default_value;
}

int get_choice_setting(const char *name, const char *const *names, int default_index) {
    const char *text = get_setting(name, names[default_index]);
    int index = 0;
    while (names[index] && strcmp(names[index], text) != 0)
        index++;
    Error err;
    require(names[index] || fail(&err, "no %s is called %s", name, text), &err);
    return index;
}

Shape get_shape_setting(const char *name, const char *default_value) {
    Shape shape = {};
    for (char *cursor = (char *)get_setting(name, default_value); *cursor && shape.ndim < MAX_DIMS;
         cursor += *cursor == 'x')
        shape.size[shape.ndim++] = strtoll(cursor, &cursor, 10);
    return shape;
}

Device get_device_setting(void) {
    return get_choice_setting("device", (const char *[]){"cpu", "cuda", nullptr}, 0);
}

Precision get_precision_setting(void) {
    return get_choice_setting("precision", (const char *[]){"single", "double", nullptr}, 0);
}

void exit_with_error(const Error *err) {
    fprintf(stderr, "gsig-bench: %s\n", err->message);
    exit(1);
}

Array make_noise_array(DType dtype, Shape shape, double scale) {
    Array array = {.dtype = DTYPE_F32, .shape = shape};
    Error err;
    require(array_alloc(&array, &err), &err);
    const int64_t count = array_get_element_count(&array);
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++) {
        uint64_t hash = (uint64_t)(i + 1) * 0x9e3779b97f4a7c15u;
        hash = (hash ^ hash >> 29) * 6364136223846793005u;
        ((float *)array.data)[i] = (float)((double)(hash >> 40) * 0x1p-24 * scale);
    }
    require(array_cast(&array, dtype, &err), &err);
    return array;
}

void *add_noise(Dataset *dataset, DType dtype, Shape shape) {
    Error err;
    Array *array = dataset_add(dataset, "", dtype, shape, &err);
    require(array, &err);
    array_set_buffer(array, make_noise_array(dtype, shape, 255).buffer);
    void *address = array_make_writable_on(array, dtype, get_device_setting(), &err);
    require(address, &err);
    return address;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double measure_median_time(double (*time_run)(Workload *, void *), Workload *workload,
                           void *state) {
    enum { MIN_RUN_COUNT = 5, MAX_RUN_COUNT = 101, MIN_TOTAL_MS = 300 };
    // runs=N limits a profiler's work
    const int64_t run_limit = min64(MAX_RUN_COUNT, get_integer_setting("runs", MAX_RUN_COUNT));
    double times[MAX_RUN_COUNT] = {}, total = 0;
    int run_count = 0;
    time_run(workload, state);
    for (; run_count < run_limit && (run_count < MIN_RUN_COUNT || total < MIN_TOTAL_MS);
         run_count++)
        total += times[run_count] = time_run(workload, state);
    qsort(times, run_count, sizeof *times, compare_doubles);
    return times[run_count / 2];
}

double time_run_on_cpu(Workload *workload, void *state) {
    const double start = omp_get_wtime();
    workload(state);
    return (omp_get_wtime() - start) * 1e3;
}

double time_on_cpu(Workload *workload, void *state) {
    return measure_median_time(time_run_on_cpu, workload, state);
}

double time_on_device(Workload *workload, void *state) {
    return FOR_DEVICE(get_device_setting(), time_on_cpu, time_on_gpu)(workload, state);
}

// Usage: gsig-bench (NAME [SETTING=VALUE]...)...; prints each case and its milliseconds.
int main(int argc, char **argv) {
    Error err;
    const RuntimeSettings runtime_settings = runtime_get_default_settings();
    Runtime *runtime = runtime_create(&runtime_settings, &err);
    Call call;
    require(runtime && runtime_enter(runtime, &call, &err), &err);
    for (int i = 1; i < argc;) {
        int index = 0;
        while (index < COUNT_OF(benchmarks) && strcmp(benchmarks[index].name, argv[i]) != 0)
            index++;
        require(index < COUNT_OF(benchmarks) || fail(&err, "no benchmark is called %s", argv[i]),
                &err);
        settings = &argv[i + 1];
        require(get_device_setting() == DEVICE_CPU || gpu_open(0, &err), &err);
        const double milliseconds = benchmarks[index].run();
        do
            printf("%s ", argv[i++]);
        while (i < argc && strchr(argv[i], '='));
        printf("%.4f\n", milliseconds);
        fflush(stdout);
    }
    runtime_leave(&call);
    runtime_unref(runtime);
    return 0;
}
