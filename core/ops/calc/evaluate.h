// Replaces an array with an elementwise expression of it, for use by any stage.
#pragma once

#include "core/context.h"
#include "core/data/array/view.h"

// A named input of an expression, other than `a`, which is the array itself.
typedef struct {
    const char *name;
    Array array;      // if it has no elements, the value is start + offset * step
    bool is_borrowed; // `array` outlives the result and is unmodified; else it is moved
    View view;        // maps the result's elements to offsets in `array`
    double start, step;
} Variable;

typedef struct {
    const char *text;
    Variable *variables;
    int count;
    bool uses_double; // compute in double precision, whatever the result's precision
} Formula;

// The result is real or complex, in the context's precision. The axes are unchanged.
bool array_evaluate(Array *array, const Formula *formula, const Context *context, Error *err);
// Like array_evaluate, for an expression whose only variable is `a`.
bool array_apply_expression(Array *array, const char *text, const Context *context, Error *err);
// Replaces complex values with their magnitudes; real arrays are unchanged. QUANTITY_POWER is kept.
bool array_convert_to_magnitudes(Array *array, const Context *context, Error *err);
