// Each function rejects a matrix that is not Hermitian to within the rounding error of `precision`,
// and otherwise replaces it with the mean of itself and its conjugate transpose.
#pragma once

#include "core/data/array/array.h"
#include "core/ops/eigs/kernels.h"

// `array` is a materialized batch of float64 or complex128 matrices.
bool symmetrize_dense(Array *array, Precision precision, Error *err);
bool symmetrize_sparse(SparseRows *rows, Precision precision, Error *err);
