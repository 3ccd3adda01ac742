// The unit test harness. Each kernel runs on every back end, and is compared with a reference that
// implements its definition.
#pragma once

#include <stdint.h>

#include "core/context.h"
#include "core/data/dataset/dataset.h"

// A back end in one precision, with its instruction set selected.
typedef struct {
    char name[32];
    Context context;
} Backend;

// Iterates over the back ends available on this machine, as in
// `for (Backend backend; next_backend(&backend);)`.
bool next_backend(Backend *backend);

// If `ok` is false, counts a failure and prints the message. Returns `ok`.
__attribute__((format(printf, 2, 3))) bool expect(bool ok, const char *format, ...);

// The generator is reseeded before each check. The range of random_between is inclusive.
double random_uniform(void);
double random_normal(void);
int64_t random_between(int64_t min, int64_t max);

// Returns an uninitialized host array. Aborts if allocation fails.
Array allocate_array(DType dtype, Shape shape);
// Returns an array of approximately normal values with the given `mean` and standard `deviation`.
Array make_random_array(DType dtype, Shape shape, double mean, double deviation);
// Returns a copy of `array`, converted to `dtype`.
Array copy_array_as(const Array *array, DType dtype);
// Returns a lazy array that can be read only in C order, and prefers chunks of `chunk_size`
// elements. It borrows `source`.
Array make_sequential_array(const Array *source, int64_t chunk_size);
// Sets the memory limit to the current usage plus `bytes`. 0 removes the limit.
void set_memory_headroom(int64_t bytes);
// Returns a dataset whose main array is a copy of `array`.
Dataset make_dataset(const Array *array);

// Returns the maximum absolute difference, divided by the larger of `min_scale` and the maximum
// magnitude in `expected`. Returns infinity if the shapes differ or a value is not finite.
double compute_relative_error(const Array *actual, const Array *expected, double min_scale);

// Expects that a stage succeeded (`ok`), and that the main array's relative error is at most
// `tolerance`. Frees `dataset`.
void expect_result(bool ok, Error *err, Dataset *dataset, const Array *expected, double tolerance,
                   const Backend *backend, const char *description);

typedef struct {
    const char *name;
    void (*run)(void);
} Check;

// Each array is terminated by an empty entry.
extern const Check array_checks[], fft_checks[], cwt_checks[], dwt_checks[], threshold_checks[],
    conv_checks[], detect_checks[], xcorr_checks[], shaping_checks[], spectra_checks[],
    restoration_checks[], algebra_checks[], nvidia_search_checks[], api_checks[], runtime_checks[],
    region_checks[];
