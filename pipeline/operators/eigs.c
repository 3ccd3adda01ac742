#include "core/ops/eigs/eigs.h"

#include "pipeline/options/operator.h"

#define FIELD(name) .offset = offsetof(EigsParams, name)

static const Option options[] = {
    {"count", "K", parse_count, FIELD(count),
     .help = "Find this many eigenpairs: of a sparse matrix, 256 at most. Default: 6, or all of a "
             "smaller matrix."},
    {"smallest", nullptr, parse_switch, FIELD(finds_smallest),
     .help = "Find the lowest eigenvalues, in ascending order."},
    {"clusters", "K", parse_count, FIELD(cluster_count),
     .help = "Take the matrix as the affinities of a graph, and give each node one of K clusters, "
             "in the table index,cluster.",
     .max_value = EIGS_MAX_SPARSE_COUNT},
    {"iterations", "N", parse_count, FIELD(max_iteration_count),
     .help = "Give up on a sparse matrix after this many iterations. Default: 50000.",
     .max_value = EIGS_MAX_ITERATIONS},
    {0},
};

static const char *const description[] = {
    "Finds the highest eigenvalues of a real symmetric or Hermitian matrix, in descending order, "
    "and their vectors. The result holds 'values', and 'vectors' with a column for each. A vector "
    "has unit length, and its largest element is positive.",
    "A dense input may be a batch of matrices. A sparse one comes from Matrix Market, SciPy's "
    "save_npz or MAT, and is never made dense. An asymmetric matrix is refused, and so is an "
    "iteration that does not converge.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Print the three highest eigenvalues", "gsig eigs a.csv --count 3 --to csv"},
    {"Find the slowest modes of a sparse matrix",
     "gsig eigs graph.mtx --smallest --count 4 -o modes.npz"},
    {"Split a graph in two", "gsig eigs graph.mtx --clusters 2"},
    {0},
};

static bool validate_params(const void *untyped_params, const Settings *settings, Error *err) {
    (void)settings;
    const EigsParams *params = untyped_params;
    return !params->cluster_count || (!params->count && !params->finds_smallest) ||
           fail_usage(err,
                      "--clusters chooses its own eigenpairs; leave out --count and --smallest");
}

static Cost estimate_cost(const void *params, const OperandState *, const Dataset *dataset,
                          const Context *context) {
    return eigs_estimate_cost(params, dataset, context);
}

static bool run_operator(const void *params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    return eigs_run(params, dataset, context, err);
}

static bool produces_table(const void *params) {
    return ((const EigsParams *)params)->cluster_count > 0;
}

const Operator eigs_operator = {
    .name = "eigs",
    .summary = "eigenpairs of dense or sparse matrices, or a graph's clusters",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(EigsParams),
    .input = {.kinds = ACCEPTS_MATRICES | ACCEPTS_SPARSE},
    .result = {.is_table = produces_table},
    .validate_params = validate_params,
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
