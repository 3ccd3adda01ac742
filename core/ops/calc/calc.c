#include "core/ops/calc/calc.h"

#include <math.h>
#include <string.h>

#include "core/data/axes/coordinates.h"
#include "core/data/axes/value_units.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/dataset/peers.h"
#include "core/data/source/source_unit.h"
#include "core/ops/calc/evaluate.h"
#include "core/ops/calc/parse.h"

enum { MAX_AXIS_COUNT = MAX_INPUT_COUNT - 2 };
enum { INPUT_A, INPUT_B, INPUT_AXIS };

// The names that an expression uses, other than `a`.
typedef struct {
    const Axes *axes; // nullptr to accept any name as an axis
    bool uses_b;
    AxisName axis_names[MAX_AXIS_COUNT];
    int count;
} NameUsage;

static bool record_name(void *state, const char *name, Graph *graph, Term *term, Error *err) {
    NameUsage *usage = state;
    const int input = strcmp(name, "a") == 0   ? INPUT_A
                      : strcmp(name, "b") == 0 ? INPUT_B
                                               : INPUT_AXIS;
    *term = make_real_term(graph_add_load(graph, input, 0));
    usage->uses_b |= input == INPUT_B;
    if (input != INPUT_AXIS || !usage->axes)
        return true;
    for (int i = 0; i < usage->count; i++)
        if (strcmp(usage->axis_names[i].text, name) == 0)
            return true;
    if (!axes_require(usage->axes, name, &(int){0}, err)) {
        const Error cause = *err;
        return fail(err, "the input is a, and %.900s", cause.message);
    }
    if (usage->count == MAX_AXIS_COUNT)
        return fail(err, "it names more than %d axes", MAX_AXIS_COUNT);
    memcpy(usage->axis_names[usage->count++].text, name, strlen(name) + 1);
    return true;
}

bool calc_check(const char *expression, bool *uses_b, Error *err) {
    NameUsage usage = {};
    const bool ok = expression_parse(&(Expression){}, expression, record_name, &usage, err);
    *uses_b = usage.uses_b;
    return ok;
}

static bool make_coordinate_variable(Variable *variable, const char *name, Dataset *dataset,
                                     const Array *array, Error *err) {
    const int axis_index = axes_find_by_name(&array->axes, name);
    *variable = (Variable){.name = name, .view = view_from_axis(&array->shape, axis_index)};
    // Only a residual has a frequency axis that differs from the main array's. It lies at 0 Hz.
    if (array->axes.items[axis_index].role == ROLE_FREQ && strcmp(array->name, "residual") == 0)
        return true;
    Coordinates coordinates;
    if (!coordinates_init(&coordinates, dataset, array, axis_index, err))
        return false;
    variable->start = coordinates_get(&coordinates, 0);
    variable->step = axis_get_step(&coordinates.axis);
    if (!coordinates.list && !coordinates.nonuniform_values)
        return true;
    variable->array = (Array){.dtype = DTYPE_F64, .shape = {1, {coordinates.count}}};
    if (!array_alloc(&variable->array, err))
        return false;
    for (int64_t i = 0; i < coordinates.count; i++)
        ((double *)variable->array.data)[i] = coordinates_get(&coordinates, i);
    return true;
}

// Power and amplitude convert to decibels differently, so the result must keep track of which it
// is. A plain `b` is a weight or an offset, unless both operands are complex coefficients of one
// shape.
static Quantity infer_quantity(const Expression *expression, const Array *a, const Array *b) {
    const Quantity a_quantity = a->axes.values.quantity,
                   b_quantity = b ? b->axes.values.quantity : QUANTITY_PLAIN;
    const bool are_matching_coefficients = b && dtype_is_complex(a->dtype) &&
                                           dtype_is_complex(b->dtype) &&
                                           shape_equal(&a->shape, &b->shape);
    const double inputs[] = {[INPUT_A] = a_quantity == QUANTITY_POWER ? 2 : 1,
                             [INPUT_B] = b_quantity == QUANTITY_POWER
                                             ? 2
                                             : b_quantity == QUANTITY_MAGNITUDE ||
                                                   are_matching_coefficients,
                             [INPUT_AXIS] = 0};
    const double degree = fabs(graph_get_degree(&expression->graph, expression->result.re, inputs));
    if (a_quantity == QUANTITY_PHASE || a_quantity == QUANTITY_COHERENCE)
        return QUANTITY_PLAIN;
    if (degree == 1)
        return a_quantity == QUANTITY_POWER ? QUANTITY_MAGNITUDE : a_quantity;
    return degree == 2 && a_quantity != QUANTITY_DECIBELS ? QUANTITY_POWER : QUANTITY_PLAIN;
}

// The unit is preserved only by the listed linear expressions. abs() and angle() set the quantity.
static ValueAxis infer_value_axis(const char *expression, ValueAxis values, Quantity inferred) {
    static const char *const linear_expressions[] = {"a",       "-a",      "a+b",    "a-b",
                                                     "b-a",     "b+a",     "abs(a)", "real(a)",
                                                     "imag(a)", "conj(a)", "(a+b)/2"};
    char text[MAX_EXPRESSION_LENGTH + 1], *end = text;
    for (const char *character = expression; *character; character++)
        if (*character != ' ')
            *end++ = *character;
    *end = '\0';
    if (strcmp(text, "abs(a)") == 0 && values.quantity == QUANTITY_PLAIN)
        values.quantity = QUANTITY_MAGNITUDE;
    for (int i = 0; i < COUNT_OF(linear_expressions); i++)
        if (strcmp(text, linear_expressions[i]) == 0)
            return values;
    if (strcmp(text, "angle(a)") == 0)
        return (ValueAxis){QUANTITY_PHASE, "rad", values.labels};
    return (ValueAxis){inferred, "", values.labels};
}

// Whether the expression adds, subtracts or compares `a` and `b` themselves.
static bool needs_one_unit(const Graph *graph) {
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        const Operation operation = node->operation;
        const bool is_additive = operation == OP_ADD || operation == OP_SUBTRACT ||
                                 (operation >= OP_LESS && operation <= OP_MAX);
        if (node->is_constant || !is_additive)
            continue;
        unsigned inputs = 0;
        for (int i = 0; i < 2; i++) {
            const Node *operand = &graph->nodes[node->operands[i]];
            if (!operand->is_constant && operand->operation == OP_LOAD)
                inputs |= 1U << operand->operands[0];
        }
        if (inputs == (1U << INPUT_A | 1U << INPUT_B))
            return true;
    }
    return false;
}

static bool check_units(const Graph *graph, const char *a_unit, const char *b_unit, Error *err) {
    if (!a_unit[0] || !b_unit[0] || value_unit_get_ratio(b_unit, a_unit) == 1 ||
        !needs_one_unit(graph))
        return true;
    return fail(err,
                "the expression adds or compares a, in %s, and b, in %s; multiply b by the "
                "conversion factor",
                a_unit, b_unit);
}

// `b_offset` is the index in `b` that corresponds to the first element of `array`.
static bool calculate_array(const char *text, const Array *b, int64_t b_offset, Dataset *dataset,
                            Array *array, const Context *context, Error *err) {
    NameUsage usage = {.axes = &array->axes};
    Expression expression;
    if (!expression_parse(&expression, text, record_name, &usage, err))
        return false;
    if (b && !check_units(&expression.graph, array->axes.values.unit, b->axes.values.unit, err))
        return false;
    const Quantity inferred = infer_quantity(&expression, array, b);
    Variable variables[MAX_AXIS_COUNT + 1];
    int count = 0;
    if (b) {
        View view = view_broadcast(&array->shape, &b->shape);
        view.first += b_offset;
        variables[count++] =
            (Variable){.name = "b", .array = *b, .is_borrowed = true, .view = view};
    }
    bool ok = true;
    for (int i = 0; ok && i < usage.count; i++)
        ok = make_coordinate_variable(&variables[count++], usage.axis_names[i].text, dataset, array,
                                      err);
    for (int i = b != nullptr; !ok && i < count; i++)
        array_free(&variables[i].array);
    array->has_missing_values |= expression.has_nan_literal || (b && b->has_missing_values);
    array->may_have_missing_values = true;
    // Coordinates use double precision: a phase that grows with time needs more digits than its
    // sine.
    if (!ok ||
        !array_evaluate(array, &(Formula){text, variables, count, usage.count > 0}, context, err))
        return false;
    array->axes.values = infer_value_axis(text, array->axes.values, inferred);
    return true;
}

// Whether the main array of `b` was cut or converted to match the input; its other arrays never
// are.
static bool was_adapted(const CalcOperand *b) {
    return b->values->data != dataset_get_main(b->dataset)->data;
}

// Finds the operand for a secondary input array: the array `name` of `b`, reshaped to `shape`, or
// else `b->values`. `*has_same_name` is true in the first case.
static bool find_operand(const CalcOperand *b, const char *name, Shape shape, Array *operand,
                         bool *has_same_name, Error *err) {
    const Array *main = dataset_get_main(b->dataset);
    Array *same_name_array = dataset_find(b->dataset, name);
    *operand = *b->values;
    *has_same_name = same_name_array && same_name_array != main && !b->dataset->is_main_explicit;
    if (!*has_same_name)
        return true;
    if (was_adapted(b) ||
        array_get_element_count(same_name_array) != shape_get_element_count(&shape))
        return fail(err,
                    "the operands were cut or converted to match, and their '%s' arrays were "
                    "not; give both the same axes first, or choose one array with --array",
                    name);
    if (!array_load(same_name_array, err))
        return false;
    *operand = *same_name_array;
    operand->shape = shape;
    return true;
}

static bool calculate_peer(const char *text, const CalcOperand *b, Dataset *dataset, Array *array,
                           const Context *context, Error *err) {
    if (!b)
        return calculate_array(text, nullptr, 0, dataset, array, context, err);
    Array operand = *b->values;
    if (array != dataset_get_main(dataset) &&
        !find_operand(b, array->name, b->values->shape, &operand, &(bool){false}, err))
        return false;
    return calculate_array(text, &operand, 0, dataset, array, context, err);
}

// The shape of a single row of coefficients. Those of a complex signal have an axis for their two
// planes before the frequencies.
static Shape get_row_shape(Shape shape, int freq_axis, bool has_two_planes) {
    shape.size[freq_axis] = 1;
    if (has_two_planes)
        shape.size[freq_axis - 1] = 1;
    return shape;
}

// The residual of a cwt is edited as a row at 0 Hz. Its operand is the residual of `b`, or else the
// lowest-frequency row of `b`, which is the last.
static bool calculate_residual(const char *text, const CalcOperand *b, Dataset *dataset,
                               Array *residual, const Context *context, Error *err) {
    const Array *coefficients = dataset_get_main(dataset);
    const int freq_axis = coefficients->shape.ndim - 2;
    const bool has_two_planes = residual->shape.ndim == freq_axis;
    if (freq_axis < has_two_planes)
        return true;
    const Shape row_shape = get_row_shape(coefficients->shape, freq_axis, has_two_planes);
    if (shape_get_element_count(&row_shape) != array_get_element_count(residual))
        return fail(err, "'residual' has the shape %s, which does not fit the coefficients, %s",
                    format_shape(&residual->shape).text, format_shape(&coefficients->shape).text);
    Array operand = {};
    int64_t b_offset = 0;
    if (b) {
        const Shape *shape = &b->values->shape;
        bool has_residual = false;
        if (!find_operand(b, residual->name, get_row_shape(*shape, freq_axis, has_two_planes),
                          &operand, &has_residual, err))
            return false;
        b_offset = has_residual ? 0 : (shape->size[freq_axis] - 1) * shape_get_last_size(shape);
    }
    const Array original = *residual;
    residual->shape = row_shape;
    residual->axes = coefficients->axes;
    bool ok =
        calculate_array(text, b ? &operand : nullptr, b_offset, dataset, residual, context, err);
    // A real signal stays real, and what is undefined at 0 Hz, such as a/freq, adds nothing.
    const char *finite_part = dtype_is_complex(original.dtype)
                                  ? "where(abs(a)-abs(a)==0, a, 0)"
                                  : "where(real(a)-real(a)==0, real(a), 0)";
    if (ok)
        ok = array_apply_expression(residual, finite_part, context, err);
    residual->shape = original.shape;
    residual->axes = original.axes;
    residual->has_missing_values = false;
    residual->may_have_missing_values = false;
    return ok;
}

bool calc_run(const char *expression, const CalcOperand *b, Dataset *dataset,
              const Context *context, Error *err) {
    // dataset_drop_unrelated_arrays would remove the residual of a batch with unnamed axes.
    const bool is_complete_cwt =
        dataset->kind && dataset->kind->has_residual && !dataset->is_main_explicit;
    if (!dataset->column_count && !is_complete_cwt)
        dataset_drop_unrelated_arrays(dataset);
    const bool was_complex = dtype_is_complex(dataset_get_main(dataset)->dtype);
    for (Array *array = dataset->arrays; array < dataset->arrays + dataset->count; array++)
        if (array_is_peer(dataset, array) &&
            !calculate_peer(expression, b, dataset, array, context, err))
            return false;
    dataset_mark_fractional(dataset);
    dataset_invalidate_source_unit(dataset);
    dataset_clear_significance(dataset);
    if (dataset_has_subbands(dataset) || dataset->column_count)
        return true;
    // Real coefficients can be inverted only if a real wavelet made them, which leaves a residual.
    Array *residual =
        dataset->kind && dataset->kind->has_residual ? dataset_find(dataset, "residual") : nullptr;
    const bool stays_invertible =
        was_complex ? dtype_is_complex(dataset_get_main(dataset)->dtype) : residual != nullptr;
    const bool residuals_differ =
        residual && b && dataset_find(b->dataset, "residual") && was_adapted(b);
    if (!stays_invertible || dataset->is_main_explicit || residuals_differ) {
        dataset_clear_transform(dataset);
        return true;
    }
    return !residual || calculate_residual(expression, b, dataset, residual, context, err);
}
