// Richardson-Lucy deconvolution of every plane, in one tile or in overlapping tiles.
#pragma once

#include "core/ops/conv/problem.h"
#include "core/ops/deconv/blur.h"
#include "core/ops/deconv/params.h"

// Returns the shape for one entire plane and the first kernel.
BlurShape blur_shape_from_problem(const ConvProblem *problem);

// Takes ownership of the elements of `array` and of `problem->weights`. The result is lazy if it is
// too large for memory.
bool deconv_run_tiled(const DeconvParams *params, ConvProblem *problem, const Context *context,
                      Array *array, Error *err);
