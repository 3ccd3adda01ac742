#include "core/ops/calc/evaluate.h"

#include <string.h>

#include "core/base/memory.h"
#include "core/data/lazy/executor.h"
#include "core/ops/calc/parse.h"

typedef struct {
    LocalOperator local;
    const CalcKernels *kernels;
    Calculation calculation;
    Array owned_arrays[MAX_INPUT_COUNT];
    View views[MAX_INPUT_COUNT]; // for the entire result
    int input_count;
} Evaluator;

// The views of the other inputs are restricted to the columns of `region`.
static bool evaluate_region(Evaluator *self, const Region2D *region, const void *in, void *out,
                            Error *err) {
    Calculation *job = &self->calculation;
    const int64_t width = shape_get_last_size(&self->local.output_shape);
    for (int i = 1; i < self->input_count; i++)
        job->inputs[i].view =
            view_select_columns(&self->views[i], width, region->first_column, region->column_count);
    job->first = region->first_row * region->column_count;
    job->count = region2d_get_element_count(region);
    job->inputs[0].data = in;
    job->inputs[0].view.first = -job->first;
    job->out = out;
    return self->kernels->run(job, err);
}

static bool evaluate_tile(LocalOperator *local, const Tile *input, const Tile *output, Error *err) {
    for (int64_t offset = 0; offset < shape_get_element_count(&output->box.shape);) {
        const Region2D region = box_get_region2d(&output->box, &local->output_shape, offset);
        const char *in = (const char *)input->data + offset * dtype_get_size(local->input_dtype);
        char *out = (char *)output->data + offset * dtype_get_size(local->output_dtype);
        if (!evaluate_region((Evaluator *)local, &region, in, out, err))
            return false;
        offset += region2d_get_element_count(&region);
    }
    return true;
}

static void destroy_evaluator(LocalOperator *local) {
    Evaluator *self = (Evaluator *)local;
    for (int i = 0; i < MAX_INPUT_COUNT; i++)
        array_free(&self->owned_arrays[i]);
}

static bool has_elements(const Variable *variable) {
    return array_get_address(&variable->array) || variable->array.producer;
}

static Term load_term(Graph *graph, int input, DType dtype) {
    return (Term){graph_add_load(graph, input, 0),
                  dtype_is_complex(dtype) ? graph_add_load(graph, input, 1) : NO_NODE};
}

typedef struct {
    const Array *array;
    const Formula *formula;
} NameScope;

static bool resolve_name(void *state, const char *name, Graph *graph, Term *term, Error *err) {
    const NameScope *scope = state;
    if (strcmp(name, "a") == 0) {
        *term = load_term(graph, 0, scope->array->dtype);
        return true;
    }
    for (int i = 0; i < scope->formula->count; i++) {
        const Variable *variable = &scope->formula->variables[i];
        if (strcmp(name, variable->name) != 0)
            continue;
        *term = load_term(graph, i + 1, variable->array.dtype);
        if (!has_elements(variable)) {
            const int step = graph_add_constant(graph, variable->step);
            term->re =
                graph_apply(graph, OP_ADD, graph_apply(graph, OP_MULTIPLY, term->re, step, NO_NODE),
                            graph_add_constant(graph, variable->start), NO_NODE);
        }
        return true;
    }
    return fail(err, "'%s' has no value", name);
}

static CalcInput make_input(DType dtype, View view) {
    return (CalcInput){.component_count = dtype_get_component_count(dtype),
                       .precision = dtype_get_precision(dtype),
                       .view = view};
}

static bool move_input_to_device(CalcInput *input, const Variable *variable, Array *owned_array,
                                 Device device, Error *err) {
    const Array *array = &variable->array;
    const DType dtype = dtype_to_float(array->dtype);
    *input = make_input(dtype, variable->view);
    if (!has_elements(variable))
        return true;
    input->data = variable->is_borrowed
                      ? array_copy_to_device(array, dtype, device, owned_array, err)
                      : array_move_to_device(owned_array, dtype, device, err);
    return input->data != nullptr;
}

bool array_evaluate(Array *array, const Formula *formula, const Context *context, Error *err) {
    Evaluator *self =
        local_create(sizeof *self, array, dtype_to_float(array->dtype), context->device, err);
    for (int i = 0; i < formula->count; i++)
        if (self && !formula->variables[i].is_borrowed)
            self->owned_arrays[i] = formula->variables[i].array;
        else if (!formula->variables[i].is_borrowed)
            array_free(&formula->variables[i].array);
    if (!self)
        return false;
    LocalOperator *local = &self->local;
    local->compute_tile = evaluate_tile;
    local->destroy = destroy_evaluator;
    Calculation *job = &self->calculation;
    Expression expression;
    bool ok = expression_parse(&expression, formula->text, resolve_name,
                               &(NameScope){array, formula}, err);
    for (int i = 0; ok && i < formula->count; i++)
        ok = move_input_to_device(&job->inputs[i + 1], &formula->variables[i],
                                  &self->owned_arrays[i], context->device, err);
    if (!ok) {
        local_destroy(local);
        return false;
    }
    const Precision precision = context->precision;
    job->program = expression.program;
    job->inputs[0] =
        make_input(dtype_to_float(array->dtype), view_broadcast(&array->shape, &array->shape));
    for (self->input_count = 0; self->input_count <= formula->count; self->input_count++)
        self->views[self->input_count] = job->inputs[self->input_count].view;
    job->out_component_count = expression.is_complex ? 2 : 1, job->out_precision = precision;
    self->kernels = FOR_DEVICE(context->device, calc_get_cpu_kernels, calc_get_cuda_kernels)(
        formula->uses_double ? PRECISION_DOUBLE : precision);
    local->output_dtype = get_float_dtype(expression.is_complex, precision);
    local->in_place = local->output_dtype == local->input_dtype ? IN_PLACE_ALLOWED : IN_PLACE_NEVER;
    return executor_map(local, array, err);
}

bool array_apply_expression(Array *array, const char *text, const Context *context, Error *err) {
    return array_evaluate(array, &(Formula){.text = text}, context, err);
}

bool array_convert_to_magnitudes(Array *array, const Context *context, Error *err) {
    if (!dtype_is_complex(array->dtype))
        return true;
    if (array->axes.values.quantity != QUANTITY_POWER)
        array->axes.values.quantity = QUANTITY_MAGNITUDE;
    return array_apply_expression(array, "abs(a)", context, err);
}
