#include "core/device_memory.h"
#include "core/ops/dwt/plan.h"
#include "tests/bench/bench.h"

static void run_plan(void *plan) {
    Error err;
    require(FOR_DEVICE(get_device_setting(), dwt_run_cpu, dwt_run_cuda)(plan, &err), &err);
}

// Times the forward transform, or the inverse with inverse=1, on preallocated device arrays.
double bench_dwt(void) {
    DwtLayout layout = {.wavelet = dwt_find_wavelet(get_setting("wavelet", "cdf97")),
                        .shape = get_shape_setting("shape", "4096x4096")};
    Error err;
    require(layout.wavelet || fail(&err, "no such wavelet"), &err);
    const bool uses_lifting = layout.wavelet->scheme != SCHEME_FILTERS;
    layout.mode = get_choice_setting("boundary", dwt_mode_names,
                                     uses_lifting ? MODE_REFLECT : MODE_SYMMETRIC);
    layout.dims = (int)get_integer_setting("dims", layout.shape.ndim);
    layout.levels = (int)get_integer_setting("levels", 5);
    const Precision precision = get_precision_setting();
    const DType integer_dtype = precision == PRECISION_DOUBLE ? DTYPE_I64 : DTYPE_I32;
    const DType dtype = layout.wavelet->scheme == SCHEME_CDF53
                            ? integer_dtype
                            : precision_get_real_dtype(precision);

    Dataset buffers = {};
    DwtArrays arrays = {.data_dtype = get_choice_setting("dtype", dtype_names, dtype)};
    arrays.data = add_noise(&buffers, arrays.data_dtype, layout.shape);
    for (int level = 1; level <= layout.levels; level++)
        for (int code = level < layout.levels; code < 1 << layout.dims; code++)
            arrays.bands[level][code] =
                add_noise(&buffers, dtype, dwt_get_band_shape(&layout, level, code));
    const DwtRequest request = {&layout, &arrays, dtype, get_device_setting(),
                                get_integer_setting("inverse", 0)};
    DwtPlan plan;
    require(dwt_plan_create(&plan, &request, &err), &err);
    const double milliseconds = time_on_device(run_plan, &plan);
    dwt_plan_destroy(&plan);
    dataset_free(&buffers);
    return milliseconds;
}
