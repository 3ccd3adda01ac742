// MATLAB's sparse matrices, which are compressed by columns.
#pragma once

#include "io/mat/file.h"

// Reads a sparse variable of version 5 or later into `dataset`, which must be empty.
bool mat_read_sparse(const MatFile *file, const Variable *variable, Dataset *dataset, Error *err);
