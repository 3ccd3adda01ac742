#include "core/ops/solve/solve.h"

#include "pipeline/options/operator.h"

typedef struct {
    Operands second_operand;
} Params;

static const Option options[] = {
    {"with", "FILE", parse_second_operand, offsetof(Params, second_operand),
     .help = "B, the right-hand sides: a file, or DIR/ for the file there with the input's name. "
             "It may also follow the input.",
     .keywords = second_operand_keywords, .accepts_file = true},
    {"with-array", "NAME", parse_text, offsetof(Params, second_operand.array),
     .help = "Take this array of B's file or, with no such file, of the input's own."},
    {0},
};

static const char *const description[] = {
    "Solves A X = B for each matrix A in the last two axes of the input. With no B it gives the "
    "inverses, and where A has more rows than columns, the least-squares fit.",
    "B is a matrix or a vector, for all of A or for each. The axes before broadcast, as in NumPy. "
    "A MAT variable holds its matrices as MATLAB does, n by n by K, and a CSV holds one.",
    "A singular matrix is refused with its index in the batch, and one near singular gets a note.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Invert a stack of covariance matrices", "gsig solve covariances.npy -o inverses.npy"},
    {"Solve one system, and print the solution", "gsig solve a.csv b.csv --to csv"},
    {0},
};

static Cost estimate_cost(const void *, const OperandState *operands, const Dataset *dataset,
                          const Context *context) {
    return solve_estimate_cost(operands->loaded, dataset, context);
}

static bool run_operator(const void *, const OperandState *operands, Dataset *dataset,
                         const Context *context, Error *err) {
    return solve_run(operands->loaded, dataset, context, err);
}

const Operator solve_operator = {
    .name = "solve",
    .summary = "solve linear systems, or invert matrices, many at once",
    .operands = &(const OperandRule){OPERAND_RIGHT_HAND_SIDE, &options[0],
                                     offsetof(Params, second_operand), .max_dims = 2},
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(Params),
    .input = {.kinds = ACCEPTS_MATRICES},
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
