// Computes one end of a sparse Hermitian matrix's spectrum, by subspace iteration with Chebyshev
// filters. Iterating a block of vectors finds every copy of a repeated eigenvalue.
#pragma once

#include "core/context.h"
#include "core/ops/eigs/kernels.h"

typedef struct {
    int64_t count;
    bool finds_smallest;
    int64_t max_product_count;
    double *values;  // (count + 1): the last estimates the next eigenvalue, if there is one.
    double *vectors; // (order, count)
} SparseEigenproblem;

// Returns the number of vectors that are iterated to find `count` eigenpairs.
int64_t subspace_get_block_width(int64_t count, int64_t order);

// `matrix` is on the host, and is overwritten.
bool subspace_iterate(SparseRows *matrix, const SparseEigenproblem *pairs, const Context *context,
                      Error *err);
