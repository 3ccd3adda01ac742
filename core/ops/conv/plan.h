// The plan of a filter bank over a box. It chooses the method once, and runs on any number of
// inputs.
#pragma once

#include "core/ops/conv/backend.h"
#include "core/ops/conv/params.h"
#include "core/ops/conv/passes.h"

typedef struct {
    ConvBox box;
    int filter_count;
    const double *weights; // (filters, taps)
    ConvMethod method;
} ConvFilters;

typedef struct {
    Context context;
    int filter_count;
    double seconds; // estimated time of one run

    ConvTiling tiling;
    ConvFft *fft; // nullptr for the direct method

    ConvPasses *passes;     // (filters); nullptr for the FFT
    Array weights;          // of all passes, concatenated
    Array intermediates[2]; // outputs of a separable filter's non-final passes
    void *weight_data, *intermediate_data[2];
} ConvPlan;

// conv_plan_choose only selects the method, and uses no device. After either function, the caller
// must call conv_plan_destroy, even on failure.
bool conv_plan_choose(ConvPlan *plan, const ConvFilters *filters, const Context *context,
                      Error *err);
bool conv_plan_create(ConvPlan *plan, const ConvFilters *filters, const Context *context,
                      Error *err);
void conv_plan_destroy(ConvPlan *plan);

bool conv_plan_accepts_pixels(const ConvPlan *plan);
bool conv_plan_run(const ConvPlan *plan, const ConvData *data, Error *err);
