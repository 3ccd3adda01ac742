// Arrays as matrices: a dense batch over the last two axes, or one sparse matrix.
#pragma once

#include "core/data/dataset/dataset.h"

// Returns `shape` without its last `dims` axes.
Shape shape_get_leading(const Shape *shape, int dims);
// Returns `ndim` unnamed axes, except that the last of the first `batch_dims` is the channel axis.
Axes make_batch_axes(int ndim, int batch_dims);
// Marks a MAT variable that was read in MATLAB's axis order. The mark is preserved through a pipe.
void dataset_mark_pages_last(Dataset *dataset);
bool dataset_has_pages_last(const Dataset *dataset);
// Fails unless the last two axes of the main array are the file's rows and columns, in that order.
bool require_rows_first(const Dataset *dataset, Error *err);
bool require_matrices(const Dataset *dataset, const char *command, Error *err);

typedef struct {
    char text[sizeof(ShapeText) + 32];
} MatrixName;

// Returns "the matrix", or "matrix (3,) of the batch".
MatrixName format_matrix_name(const Shape *shape, int64_t plane);

// A sparse matrix is a dataset in coordinate format, with these materialized arrays. Entries are in
// any order, and duplicates are summed. The indices are int32, zero-based and in bounds.
enum { SPARSE_VALUES, SPARSE_ROWS, SPARSE_COLUMNS };

bool dataset_is_sparse(const Dataset *dataset);
Shape sparse_get_shape(const Dataset *dataset);

// A sparse matrix as a file stores it. Indices have any integer dtype, and may have unused trailing
// elements.
typedef struct {
    int64_t size[2];
    Array *values;
    Array *indices[2];   // of rows and of columns
    int compressed_axis; // which of `indices` holds row or column offsets; -1 if neither
} SparseParts;

// Validates `parts`, moves their elements, and replaces the contents of `dataset` with the matrix.
bool sparse_assemble(const SparseParts *parts, Dataset *dataset, Error *err);
