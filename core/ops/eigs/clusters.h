// Spectral clustering, after Ng, Jordan and Weiss.
#pragma once

#include "core/data/array/array.h"
#include "core/ops/eigs/kernels.h"

// Divides each affinity by the square roots of its two nodes' degrees, in place. For a dense
// matrix, `matrix->starts` is nullptr.
bool normalize_affinities(const SparseRows *matrix, Error *err);

// Scales each row of the (`row_count`, `count`) array `vectors` to unit length, and assigns it to
// one of `count` clusters by k-means. `clusters` receives the cluster numbers, from 1 in order of
// first appearance.
bool cluster_rows(double *vectors, int64_t row_count, int64_t count, int64_t *clusters, Error *err);
