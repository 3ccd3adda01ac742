// Eigenpairs of Hermitian matrices, dense or sparse, and the clusters of a graph, as a stage.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"

// The cost of a sparse eigenproblem grows with the square of the eigenpair count, so that count is
// limited.
enum { EIGS_MAX_SPARSE_COUNT = 256, EIGS_MAX_ITERATIONS = 1000000 };
enum { EIGS_DEFAULT_COUNT = 6, EIGS_DEFAULT_ITERATIONS = 50000 };

typedef struct {
    int64_t count; // 0 for the default, limited to the order of the matrix.
    bool finds_smallest;
    int64_t cluster_count;       // 0 to return eigenpairs instead of clusters.
    int64_t max_iteration_count; // The limit on sparse matrix products; 0 for the default.
} EigsParams;

extern const ResultKind eigs_result, clusters_result;

Cost eigs_estimate_cost(const EigsParams *params, const Dataset *dataset, const Context *context);
bool eigs_run(const EigsParams *params, Dataset *dataset, const Context *context, Error *err);
