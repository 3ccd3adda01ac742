// A convolution in real numbers, with its batch axes broadcast.
#pragma once

#include "core/device_memory.h"
#include "core/ops/conv/plan.h"

typedef struct {
    ConvBox box;                // axis 0 counts the input and the output planes
    int64_t history[CONV_AXES]; // number of taps that precede the zero-delay tap
    ConvMethod method;
    // The batch shapes have equal `ndim`. Complex data have a leading axis of size 2 for their
    // parts.
    Shape in_batch, kernel_batch, out_batch;
    int filter_count; // the kernels' real parts, then, if any is complex, their imaginary parts
    double *weights;  // (kernel batch, filters, taps); owned
    bool is_data_complex, has_complex_kernels;
    int dims;
    Shape shape; // of the result; a stream's length may be unknown
} ConvProblem;

// Fails if the kernels are incompatible with the data. The caller must call conv_problem_free, even
// on failure.
bool conv_problem_make(ConvProblem *problem, const ConvParams *params, const Dataset *dataset,
                       const Context *context, Error *err);
void conv_problem_free(ConvProblem *problem);

// Returns the filters of `kernel_plane`. Their box covers all data planes if there is only one
// kernel plane, and otherwise one data plane.
ConvFilters conv_problem_get_filters(const ConvProblem *problem, int64_t kernel_plane);

typedef struct ConvPlans ConvPlans;

// A problem with its plans, which are created on first use.
typedef struct {
    ConvProblem problem; // its weights are not owned
    Context context;
    ConvPlans *plans;
    int pixel_bytes;          // nonzero for unsigned pixels: see conv_get_pixel_bytes
    Scratch converted_pixels; // the pixels as floats, if the plan does not accept them
    bool can_flush_denormals; // some input was large enough to make denormals negligible
} ConvSolver;

// Returns the size of `dtype` if a solver accepts it without conversion, and otherwise 0.
int conv_get_pixel_bytes(const ConvProblem *problem, DType dtype, const Context *context);

// Convolves `in`, (input planes, in), into `out`, (filters, output planes, out), on the context's
// device.
bool conv_solver_run(ConvSolver *solver, const void *in, void *out, Error *err);
// Requires a previous conv_solver_run.
bool conv_solver_uses_fft(const ConvSolver *solver);
void conv_solver_release(ConvSolver *solver);

// taps.c stores the kernels of a bank on common taps, flipped and with their origins aligned.

// Returns the index of the zero-delay tap along the axis `reverse_index`. For an impulse response
// it is the first tap, unless the time axis includes 0. Any other kernel is centred.
int64_t conv_get_kernel_origin(const ConvParams *params, const Array *kernel, int reverse_index);

// Sets `problem->box.taps` and `problem->history` for data of the shape `data`.
void conv_choose_taps(ConvProblem *problem, const ConvParams *params, const Shape *data);
// Fills `problem->weights`, which must be zeroed. `problem->box` must be complete.
[[nodiscard]] bool conv_fill_weights(ConvProblem *problem, const ConvParams *params, Error *err);
