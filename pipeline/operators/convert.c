#include "core/data/lazy/executor.h"
#include "pipeline/options/operator.h"

static const char *const description[] = {
    "Writes the input, or a part of it, in another format. A PNG of an image or a matrix has its "
    "pixels, of a signal is a line plot, of a cwt a scalogram, and of a dwt its bands.",
    "Values keep their type, except that --precision sets the width of floating-point ones that "
    "are not in a table.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Cut out two seconds, as text", "gsig convert input.wav --start 9 --duration 2 -o part.csv"},
    {"Plot a signal", "gsig convert input.wav -o signal.png"},
    {"Print the frequencies of a transform", "gsig convert coefficients.npz --array freq --to csv"},
    {"Give headerless samples a header",
     "gsig convert capture.bin --from raw --dtype float32 --fs 8000 -o capture.wav"},
    {0},
};

static bool run_operator(const void *params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    (void)params;
    Array *array = dataset_get_main(dataset);
    const Precision precision = context->precision;
    if (dataset->column_count || dtype_is_integer(array->dtype) ||
        dtype_get_precision(array->dtype) == precision)
        return true;
    const DType dtype = get_float_dtype(dtype_is_complex(array->dtype), precision);
    LocalOperator *cast = local_create(sizeof *cast, array, dtype, DEVICE_CPU, err);
    return cast && (array_is_stream(array) ? executor_attach : executor_map)(cast, array, err);
}

const Operator convert_operator = {
    .name = "convert",
    .summary = "change the format, take a part, or plot",
    .description = description,
    .examples = examples,
    .input = {.kinds = ACCEPTS_BANDS | ACCEPTS_TABLES,
              .missing_values = MISSING_VALUES_PROPAGATED,
              .access = ACCESS_STREAM},
    .result = {.form = RESULT_COPY, .inverse = INVERSE_PRESERVED},
    .run = run_operator,
};
