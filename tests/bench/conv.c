#include "core/cuda/transfer.h"
#include "core/device_memory.h"
#include "core/ops/conv/problem.h"
#include "tests/bench/bench.h"

typedef struct {
    ConvSolver solver;
    void *in, *out;
    Array host_in, host_out; // allocated only with transfers=1
} Case;

static void run_case(void *state) {
    Case *c = state;
    Error err;
    const bool has_transfers = c->host_in.data;
    require((!has_transfers ||
             gpu_copy_to_device(c->in, c->host_in.data, array_get_byte_count(&c->host_in), &err)) &&
                conv_solver_run(&c->solver, c->in, c->out, &err) &&
                (!has_transfers || (gpu_record_event(0, &err) &&
                                    gpu_copy_to_host(c->host_out.data, c->out,
                                                     array_get_byte_count(&c->host_out), 0, &err))),
            &err);
}

// Times a dense kernel in mode "same", excluding planning. transfers=1 includes the copies from and
// to pageable host memory.
// With choice=1, returns the selected method instead of a time: 1 for the FFT, otherwise 0.
double bench_conv(void) {
    const Context context = {.device = get_device_setting(),
                             .precision = get_precision_setting(),
                             .dims = (int)get_integer_setting("dims", 0)};
    const DType dtype = precision_get_real_dtype(context.precision);
    const Shape shape = get_shape_setting("shape", "4096x4096");
    Operand kernel = {.name = "kernel",
                      .array = make_noise_array(dtype, get_shape_setting("kernel", "7x7"), 1)};
    const ConvParams params = {
        .kernels = &kernel,
        .kernel_count = 1,
        .boundary = get_choice_setting("boundary", boundary_names, BOUNDARY_ZERO),
        .method = get_choice_setting("method", conv_method_names, METHOD_AUTO)};
    Dataset buffers = {};
    Case c = {.solver.context = context, .in = add_noise(&buffers, dtype, shape)};
    Error err;
    Array *out = dataset_add(&buffers, "", dtype, shape, &err);
    require(out && (c.out = array_alloc_on(out, context.device, &err)) &&
                conv_problem_make(&c.solver.problem, &params, &buffers, &context, &err),
            &err);
    if (get_integer_setting("transfers", 0))
        c.host_in = make_noise_array(dtype, shape, 1),
        c.host_out = make_noise_array(dtype, shape, 1);
    double milliseconds = (c.host_in.data ? time_on_cpu : time_on_device)(run_case, &c);
    if (get_integer_setting("choice", 0))
        milliseconds = conv_solver_uses_fft(&c.solver);
    conv_solver_release(&c.solver);
    conv_problem_free(&c.solver.problem);
    array_free(&c.host_in), array_free(&c.host_out), array_free(&kernel.array);
    dataset_free(&buffers);
    return milliseconds;
}
