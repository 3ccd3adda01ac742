#include "core/ops/calc/terms.h"

#include <math.h>
#include <stdlib.h>

static int add_unary(Graph *graph, Operation operation, int x) {
    return graph_apply(graph, operation, x, NO_NODE, NO_NODE);
}

static int add_binary(Graph *graph, Operation operation, int x, int y) {
    return graph_apply(graph, operation, x, y, NO_NODE);
}

static int get_imaginary(Graph *graph, Term term) {
    return is_complex_term(term) ? term.im : graph_add_constant(graph, 0);
}

static Term build_componentwise_unary(Graph *graph, Operation operation, const Term *arguments) {
    return (Term){add_unary(graph, operation, arguments->re),
                  is_complex_term(*arguments) ? add_unary(graph, operation, arguments->im)
                                              : NO_NODE};
}

static Term build_componentwise_binary(Graph *graph, Operation operation, const Term *arguments) {
    const int re = add_binary(graph, operation, arguments[0].re, arguments[1].re);
    if (!is_complex_term(arguments[0]) && !is_complex_term(arguments[1]))
        return make_real_term(re);
    return (Term){re, add_binary(graph, operation, get_imaginary(graph, arguments[0]),
                                 get_imaginary(graph, arguments[1]))};
}

static Term scale_term(Graph *graph, Operation operation, Term term, int factor) {
    return (Term){add_binary(graph, operation, term.re, factor),
                  is_complex_term(term) ? add_binary(graph, operation, term.im, factor) : NO_NODE};
}

static Term multiply_terms(Graph *graph, Term a, Term b) {
    if (!is_complex_term(a) || !is_complex_term(b))
        return is_complex_term(b) ? scale_term(graph, OP_MULTIPLY, b, a.re)
                                  : scale_term(graph, OP_MULTIPLY, a, b.re);
    const Term by_re = scale_term(graph, OP_MULTIPLY, a, b.re),
               by_im = scale_term(graph, OP_MULTIPLY, a, b.im);
    return (Term){add_binary(graph, OP_SUBTRACT, by_re.re, by_im.im),
                  add_binary(graph, OP_ADD, by_re.im, by_im.re)};
}

static Term build_product(Graph *graph, Operation operation, const Term *arguments) {
    (void)operation;
    return multiply_terms(graph, arguments[0], arguments[1]);
}

static Term build_magnitude(Graph *graph, Operation operation, const Term *arguments) {
    return make_real_term(is_complex_term(*arguments)
                              ? add_binary(graph, OP_HYPOT, arguments->re, arguments->im)
                              : add_unary(graph, operation, arguments->re));
}

static Term build_conjugate(Graph *graph, Operation operation, const Term *arguments) {
    return (Term){arguments->re, is_complex_term(*arguments)
                                     ? add_unary(graph, operation, arguments->im)
                                     : NO_NODE};
}

// Divides by the magnitude twice, since its square could overflow.
static Term build_quotient(Graph *graph, Operation operation, const Term *arguments) {
    const Node *divisor = &graph->nodes[arguments[1].re];
    int exponent = 0;
    // Multiplying by the reciprocal of a power of 2 is exact, and faster.
    if (!is_complex_term(arguments[1]) && divisor->is_constant &&
        frexp(divisor->value, &exponent) == 0.5 && abs(exponent) < 100)
        return scale_term(graph, OP_MULTIPLY, arguments[0],
                          graph_add_constant(graph, 1 / divisor->value));
    if (!is_complex_term(arguments[1]))
        return scale_term(graph, operation, arguments[0], arguments[1].re);
    const int modulus = build_magnitude(graph, OP_ABS, &arguments[1]).re;
    const Term phase =
        scale_term(graph, operation, build_conjugate(graph, OP_NEGATE, &arguments[1]), modulus);
    return scale_term(graph, operation, multiply_terms(graph, arguments[0], phase), modulus);
}

static Term build_real_part(Graph *graph, Operation operation, const Term *arguments) {
    (void)graph, (void)operation;
    return make_real_term(arguments->re);
}

static Term build_imaginary_part(Graph *graph, Operation operation, const Term *arguments) {
    (void)operation;
    return make_real_term(get_imaginary(graph, *arguments));
}

static Term build_angle(Graph *graph, Operation operation, const Term *arguments) {
    return make_real_term(
        add_binary(graph, operation, get_imaginary(graph, *arguments), arguments->re));
}

static Term build_from_polar(Graph *graph, int modulus, int phase) {
    return scale_term(graph, OP_MULTIPLY,
                      (Term){add_unary(graph, OP_COS, phase), add_unary(graph, OP_SIN, phase)},
                      modulus);
}

static Term build_exponential(Graph *graph, Operation operation, const Term *arguments) {
    const int modulus = add_unary(graph, operation, arguments->re);
    return is_complex_term(*arguments) ? build_from_polar(graph, modulus, arguments->im)
                                       : make_real_term(modulus);
}

static Term build_logarithm(Graph *graph, Operation operation, const Term *arguments) {
    if (!is_complex_term(*arguments))
        return build_componentwise_unary(graph, operation, arguments);
    const int per_radian = graph_add_constant(graph, operation == OP_LOG ? 1 : M_LOG10E);
    return (Term){
        add_unary(graph, operation, build_magnitude(graph, OP_ABS, arguments).re),
        add_binary(graph, OP_MULTIPLY, build_angle(graph, OP_ATAN2, arguments).re, per_radian)};
}

static Term build_square_root(Graph *graph, Operation operation, const Term *arguments) {
    if (!is_complex_term(*arguments))
        return build_componentwise_unary(graph, operation, arguments);
    return build_from_polar(
        graph, add_unary(graph, operation, build_magnitude(graph, OP_ABS, arguments).re),
        add_binary(graph, OP_MULTIPLY, build_angle(graph, OP_ATAN2, arguments).re,
                   graph_add_constant(graph, 0.5)));
}

// sin(x + iy) = sin x cosh y + i cos x sinh y, and cos(x + iy) = cos x cosh y - i sin x sinh y.
static Term build_sine_or_cosine(Graph *graph, Operation operation, const Term *arguments) {
    if (!is_complex_term(*arguments))
        return build_componentwise_unary(graph, operation, arguments);
    const int half = graph_add_constant(graph, 0.5), sine = add_unary(graph, OP_SIN, arguments->re),
              cosine = add_unary(graph, OP_COS, arguments->re);
    const int half_exp =
                  add_binary(graph, OP_MULTIPLY, add_unary(graph, OP_EXP, arguments->im), half),
              half_negative_exp = add_binary(
                  graph, OP_MULTIPLY,
                  add_unary(graph, OP_EXP, add_unary(graph, OP_NEGATE, arguments->im)), half);
    const bool is_sine = operation == OP_SIN;
    return (Term){add_binary(graph, OP_MULTIPLY, is_sine ? sine : cosine,
                             add_binary(graph, OP_ADD, half_exp, half_negative_exp)),
                  add_binary(graph, OP_MULTIPLY,
                             is_sine ? cosine : add_unary(graph, OP_NEGATE, sine),
                             add_binary(graph, OP_SUBTRACT, half_exp, half_negative_exp))};
}

static Term build_selection(Graph *graph, Operation operation, const Term *arguments) {
    const int condition =
        is_complex_term(*arguments) ? build_magnitude(graph, OP_ABS, arguments).re : arguments->re;
    const int re = graph_apply(graph, operation, condition, arguments[1].re, arguments[2].re);
    if (!is_complex_term(arguments[1]) && !is_complex_term(arguments[2]))
        return make_real_term(re);
    return (Term){re, graph_apply(graph, operation, condition, get_imaginary(graph, arguments[1]),
                                  get_imaginary(graph, arguments[2]))};
}

static Term build_sign(Graph *graph, Operation operation, const Term *arguments) {
    if (!is_complex_term(*arguments))
        return build_componentwise_unary(graph, operation, arguments);
    const int modulus = build_magnitude(graph, OP_ABS, arguments).re;
    return scale_term(graph, OP_DIVIDE, *arguments,
                      graph_apply(graph, OP_WHERE, modulus, modulus, graph_add_constant(graph, 1)));
}

static Term build_integer_power(Graph *graph, Term base, int exponent) {
    if (exponent < 2)
        return exponent ? base : make_real_term(graph_add_constant(graph, 1));
    const Term half = build_integer_power(graph, base, exponent / 2),
               square = multiply_terms(graph, half, half);
    return exponent % 2 ? multiply_terms(graph, square, base) : square;
}

static Term build_power(Graph *graph, Operation operation, const Term *arguments) {
    enum { MAX_INTEGER_EXPONENT = 16 };
    const Node *node = &graph->nodes[arguments[1].re];
    const double exponent = node->is_constant && !is_complex_term(arguments[1]) ? node->value : NAN;
    if (exponent == 0.5)
        return build_square_root(graph, OP_SQRT, arguments);
    if (exponent == floor(exponent) && fabs(exponent) <= MAX_INTEGER_EXPONENT) {
        const Term terms[] = {make_real_term(graph_add_constant(graph, 1)),
                              build_integer_power(graph, arguments[0], (int)fabs(exponent))};
        return exponent < 0 ? build_quotient(graph, OP_DIVIDE, terms) : terms[1];
    }
    if (!is_complex_term(arguments[0]) && !is_complex_term(arguments[1]))
        return build_componentwise_binary(graph, operation, arguments);
    const Term base = {arguments->re, get_imaginary(graph, *arguments)};
    const Term log_result =
        multiply_terms(graph, build_logarithm(graph, OP_LOG, &base), arguments[1]);
    const Term cases[] = {base, build_exponential(graph, OP_EXP, &log_result), base};
    return build_selection(graph, OP_WHERE, cases);
}

static Term build_equality(Graph *graph, Operation operation, const Term *arguments) {
    const Term terms = build_componentwise_binary(graph, operation, arguments);
    return make_real_term(
        is_complex_term(terms) ? add_binary(graph, OP_MULTIPLY, terms.re, terms.im) : terms.re);
}

static Term build_inequality(Graph *graph, Operation operation, const Term *arguments) {
    return make_real_term(add_binary(graph, OP_SUBTRACT, graph_add_constant(graph, 1),
                                     build_equality(graph, operation, arguments).re));
}

#define ENTRY(text, count, builder, op)                                                            \
    .name = (text), .arity = (count), .build = (builder), .operation = (op)

const Function calc_functions[] = {
    {ENTRY("abs", 1, build_magnitude, OP_ABS)},
    {ENTRY("real", 1, build_real_part, OP_LOAD)},
    {ENTRY("imag", 1, build_imaginary_part, OP_LOAD)},
    {ENTRY("angle", 1, build_angle, OP_ATAN2)},
    {ENTRY("conj", 1, build_conjugate, OP_NEGATE)},
    {ENTRY("sqrt", 1, build_square_root, OP_SQRT)},
    {ENTRY("exp", 1, build_exponential, OP_EXP)},
    {ENTRY("log", 1, build_logarithm, OP_LOG)},
    {ENTRY("log10", 1, build_logarithm, OP_LOG10)},
    {ENTRY("sin", 1, build_sine_or_cosine, OP_SIN)},
    {ENTRY("cos", 1, build_sine_or_cosine, OP_COS)},
    {ENTRY("sign", 1, build_sign, OP_SIGN)},
    {ENTRY("min", 2, build_componentwise_binary, OP_MIN), .is_real_only = true},
    {ENTRY("max", 2, build_componentwise_binary, OP_MAX), .is_real_only = true},
    {ENTRY("where", 3, build_selection, OP_WHERE)},
    {0},
};

const Function calc_operators[] = {
    {ENTRY("+", 2, build_componentwise_binary, OP_ADD)},
    {ENTRY("-", 2, build_componentwise_binary, OP_SUBTRACT)},
    {ENTRY("-", 1, build_componentwise_unary, OP_NEGATE)},
    {ENTRY("*", 2, build_product, OP_MULTIPLY)},
    {ENTRY("/", 2, build_quotient, OP_DIVIDE)},
    {ENTRY("^", 2, build_power, OP_POWER)},
    {ENTRY("==", 2, build_equality, OP_EQUAL)},
    {ENTRY("!=", 2, build_inequality, OP_EQUAL)},
    {ENTRY("<", 2, build_componentwise_binary, OP_LESS), .is_real_only = true},
    {ENTRY("<=", 2, build_componentwise_binary, OP_LESS_EQUAL), .is_real_only = true},
    {ENTRY(">", 2, build_componentwise_binary, OP_LESS), .is_real_only = true,
     .swaps_arguments = true},
    {ENTRY(">=", 2, build_componentwise_binary, OP_LESS_EQUAL), .is_real_only = true,
     .swaps_arguments = true},
    {0},
};
