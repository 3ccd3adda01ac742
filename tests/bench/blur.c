#include <omp.h>

#include "core/ops/conv/conv.h"
#include "core/ops/kernels/named.h"
#include "tests/bench/bench.h"

typedef struct {
    ConvParams params;
    Dataset dataset;
} Case;

static void run_case(void *state) {
    Case *c = state;
    Error err;
    require(conv_run(&c->params, &c->dataset, &(Context){}, &err) &&
                array_load(dataset_get_main(&c->dataset), &err),
            &err);
}

// The stage consumes its input, so each run allocates a new one before the timer starts.
static double time_on_new_input(Workload *workload, void *state) {
    Case *c = state;
    add_noise(&c->dataset, get_choice_setting("dtype", dtype_names, DTYPE_F32),
              get_shape_setting("shape", "4096x4096"));
    const double start = omp_get_wtime();
    workload(c);
    const double milliseconds = (omp_get_wtime() - start) * 1e3;
    dataset_free(&c->dataset);
    c->dataset = (Dataset){};
    return milliseconds;
}

// Times the complete stage on the CPU, including planning and the allocation of the result.
double bench_blur(void) {
    const NamedKernel gauss = {KERNEL_GAUSS,
                               {{1, {{.value = (double)get_integer_setting("sigma", 2)}}}}};
    Operand kernel = {.name = "gauss"};
    Error err;
    require(named_kernel_build(&gauss, 2, &(Dataset){.arrays = &(Array){.name = ""}, .count = 1},
                               &kernel.array, &err),
            &err);
    Case c = {.params = {.kernels = &kernel, .kernel_count = 1, .boundary = BOUNDARY_EDGE}};
    const double milliseconds = measure_median_time(time_on_new_input, run_case, &c);
    array_free(&kernel.array);
    return milliseconds;
}
