#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/statistics/decimate.h"
#include "core/machine.h"
#include "tests/unit/check.h"

static void test_integers_are_rounded_and_clipped(void) {
    const double values[] = {-0.6, -0.4, 1.5, 2.5, 254.6, 255.6, NAN};
    const uint8_t expected[] = {0, 0, 2, 2, 255, 255, 0};
    uint8_t bytes[COUNT_OF(values)];
    const int64_t clipped_count =
        dtype_convert(bytes, DTYPE_U8, values, DTYPE_F64, COUNT_OF(values));
    expect(memcmp(bytes, expected, sizeof bytes) == 0, "wrong values");
    expect(clipped_count == 3, "%ld clipped", clipped_count);
}

static void test_overflowing_sizes_are_rejected(void) {
    Array array = {.dtype = DTYPE_F64, .shape = {3, {1 << 30, 1 << 30, 1 << 30}}};
    Error err;
    expect(array_get_element_count(&array) == -1 && array_get_byte_count(&array) == -1,
           "the overflow went unseen");
    expect(!array_alloc(&array, &err), "allocated");
}

static void test_memory_limit_counts_live_allocations(void) {
    Error err;
    memory_set_limit(1000);
    void *first = memory_alloc(600, 1, &err), *second = memory_alloc(600, 1, &err);
    expect(first && !second, "600 and 600 bytes under a limit of 1000");
    memory_free(first);
    second = memory_alloc(600, 1, &err);
    expect(second != nullptr, "freed memory was not given back");
    memory_free(second);
    memory_set_limit(0);
}

static void test_decimation_ignores_chunk_boundaries(void) {
    enum { ROW_COUNT = 3, LENGTH = 101, WIDTH = 7 };
    Array source = make_random_array(DTYPE_F64, (Shape){2, {ROW_COUNT, LENGTH}}, 0, 1);
    for (DecimateMode mode = DECIMATE_MAX_MAGNITUDE; mode <= DECIMATE_MIDDLE; mode++) {
        Array lazy_array = make_sequential_array(&source, 37);
        double pixels[ROW_COUNT * WIDTH];
        Error err;
        expect(array_decimate(&lazy_array, WIDTH, mode, pixels, &err), "failed");
        array_free(&lazy_array);
        for (int64_t i = 0; i < COUNT_OF(pixels); i++) {
            const double *row = (double *)source.data + i / WIDTH * LENGTH;
            const int64_t first = i % WIDTH * LENGTH / WIDTH,
                          end = (i % WIDTH + 1) * LENGTH / WIDTH;
            double max_magnitude = 0;
            for (int64_t column = first; column < end; column++)
                max_magnitude = fmax(max_magnitude, fabs(row[column]));
            expect(pixels[i] ==
                       (mode == DECIMATE_MAX_MAGNITUDE ? max_magnitude : row[(first + end) / 2]),
                   "pixel %ld in mode %d", i, mode);
        }
    }
    array_free(&source);
}

// The peak throughputs are from NVIDIA's data sheets.
static void test_cost_estimates_scale_with_device(void) {
    const double h100[] = {67e12, 33.5e12}, t4[] = {8.1e12, 0.25e12};
    expect(fabs(get_gpu_slowdown(3.35e12, h100, PRECISION_DOUBLE) - 1) < 0.01, "an H100");
    expect(fabs(get_gpu_slowdown(320e9, t4, PRECISION_SINGLE) - 10.5) < 0.1,
           "a T4's memory binds it");
    expect(get_gpu_slowdown(320e9, t4, PRECISION_DOUBLE) > 100, "a T4 is slow in double");
}

const Check array_checks[] = {
    {"integers are rounded and clipped", test_integers_are_rounded_and_clipped},
    {"sizes that overflow are refused", test_overflowing_sizes_are_rejected},
    {"the memory limit counts what is held", test_memory_limit_counts_live_allocations},
    {"pixels do not depend on where pieces end", test_decimation_ignores_chunk_boundaries},
    {"estimates follow the card", test_cost_estimates_scale_with_device},
    {0},
};
