// MATLAB's MAT files. docs/mat.md says how variables and arrays correspond.
#pragma once

#include "io/format.h"

bool mat_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err);
bool mat_write(Output *output, const WriteOptions *options, Dataset *dataset, Error *err);
bool mat_is_complete(const Input *input, Error *err);
