// Sparse matrices in compressed sparse row (CSR) format, on the host.
#pragma once

#include "core/data/dataset/dataset.h"
#include "core/ops/eigs/kernels.h"

// Builds `rows` from a square sparse `dataset`, and frees the dataset's arrays. Each row is sorted
// by column, and duplicate entries are summed.
bool rows_compress(Dataset *dataset, SparseRows *rows, Error *err);
void rows_free(SparseRows *rows);

// Returns the index of the entry at (`row`, `column`), or -1. The row must be sorted.
int64_t rows_find_entry(const SparseRows *rows, int64_t row, int64_t column);

// Renumbers the rows in breadth-first order, for cache locality in products. Returns the new index
// of each row, which the caller frees with memory_free; or nullptr on failure.
int32_t *rows_reorder_breadth_first(SparseRows *rows, Error *err);
