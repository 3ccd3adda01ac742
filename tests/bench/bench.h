// Benchmarks of kernels on resident data. run.py compares them with other libraries. All times are
// in milliseconds.
#pragma once

#include <stdint.h>

#include "core/context.h"
#include "core/data/dataset/dataset.h"

typedef void Workload(void *state);

// Return the median time of repeated runs after a warm-up. The CPU variant uses the wall clock, the
// GPU variant CUDA events on the default stream, and time_on_device selects one by the `device`
// setting.
double time_on_cpu(Workload *workload, void *state);
double time_on_gpu(Workload *workload, void *state);
double time_on_device(Workload *workload, void *state);
// Return the time of a single run.
double time_run_on_cpu(Workload *workload, void *state);
double time_run_on_gpu(Workload *workload, void *state);
double measure_median_time(double (*time_run)(Workload *, void *), Workload *workload, void *state);

// Prints the message of `err`, and exits with status 1.
__attribute__((noreturn)) void exit_with_error(const Error *err);
#define require(ok, err) ((ok) ? (void)0 : exit_with_error(err))

// Returns an array of uniform noise in [0, `scale`).
Array make_noise_array(DType dtype, Shape shape, double scale);
// Adds an array of uniform noise in [0, 255) to `dataset`, on the case's device. Returns its
// address on that device.
void *add_noise(Dataset *dataset, DType dtype, Shape shape);

// A benchmark of a complete stage on resident data. A stage consumes its input, so each run gets a
// copy of `source` in `dataset`. Memory is reused between runs, as in a batch. This must be the
// first member of the benchmark's struct.
typedef struct {
    Context context;
    double rate;                           // sample rate; 0 for unnamed axes
    bool (*plan)(void *state, Error *err); // optional, and not timed
    Dataset source, dataset;
} StageCase;

// Returns the median time of `workload`, and frees `c->source`.
double time_stage(StageCase *c, Workload *workload);
// Materializes `array` on the case's device. Does nothing if `array` is nullptr.
void materialize_on_device(const StageCase *c, Array *array);

// Returns the value of a NAME=VALUE argument of the current case, as in `gsig-bench cwt device=cuda
// samples=100000`.
const char *get_setting(const char *name, const char *default_value);
int64_t get_integer_setting(const char *name, int64_t default_value);
// Returns the index of the setting's value in the nullptr-terminated list `names`.
int get_choice_setting(const char *name, const char *const *names, int default_index);
// Parses a shape such as "4096x4096".
Shape get_shape_setting(const char *name, const char *default_value);
Device get_device_setting(void);
Precision get_precision_setting(void);

double bench_cwt(void);
double bench_dwt(void);
double bench_conv(void);
double bench_blur(void);
double bench_detect(void);
double bench_xcorr(void);
double bench_shaping(void);
double bench_trials(void);
double bench_spectra(void);
double bench_stationary(void);
double bench_deconv(void);
double bench_align(void);
double bench_solve(void);
double bench_eigs(void);

// These are defined only in a build with CUDA.
double bench_fill_cuda(void);
double bench_copy_cuda(void);
