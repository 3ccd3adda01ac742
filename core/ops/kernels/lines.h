// Kernels that are too large to store densely. The data of such a float64 array are two terms, each
// the concatenation of one line per axis. The kernel is the outer product of the first term's lines
// minus that of the second's, which are all zero for a separable kernel.
#pragma once

#include "core/data/array/array.h"

enum { KERNEL_TERM_COUNT = 2 };

// Returns the number of taps in one term: the sum of the sizes of `shape`.
int64_t kernel_lines_count_taps(const Shape *shape);
bool kernel_lines_are_separable(const Array *lines);
// Writes the dense kernel, of the shape of `lines`.
void kernel_lines_expand(const Array *lines, double *weights);
