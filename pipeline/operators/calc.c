#include "core/ops/calc/calc.h"

#include "pipeline/options/operator.h"

typedef struct {
    const char *expression;
    bool uses_b;
    Operands second_operand;
} Params;

static bool parse_expression(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    Params *params = field;
    if (params->expression)
        return fail_usage(err, "calc takes one expression; chain another with 'then calc'");
    params->expression = text;
    return calc_check(text, &params->uses_b, err);
}

#define FIELD(name) .offset = offsetof(Params, name)

static const Option options[] = {
    {"expression", "EXPR", parse_expression, 0, "What to compute, in quotes.", .short_name = 'e'},
    {"with", "FILE", parse_second_operand, FIELD(second_operand), SECOND_OPERAND_HELP,
     .keywords = second_operand_keywords, .accepts_file = true},
    WITH_CHANNEL_OPTION(FIELD(second_operand)),
    BOTH_OPTION(FIELD(second_operand.runs_earlier_stages)),
    {"common", nullptr, parse_switch, FIELD(second_operand.crops_to_overlap),
     .help = "Cut both sides to the area that they share, as is always done for time."},
    {0},
};

static const char *const description[] = {
    "Computes an expression for each element. In it, a is the input, b is the operand of --with, "
    "and the name of an axis, such as time or x, is the element's coordinate.",
    "The operators are + - * / ^ and the comparisons < <= > >= == !=, which give 1 or 0. The "
    "functions are abs, real, imag, angle, conj, sqrt, exp, log, log10, sin, cos, sign, min(x, y), "
    "max(x, y) and where(condition, x, y). The constants are pi, nan and imaginary numbers such as "
    "2j.",
    "B is matched to the input by the names of its axes, and repeats along those that it lacks. A "
    "result that is NaN or infinite is kept as a missing value. The bands of a dwt, and complex "
    "coefficients that stay complex, can still be inverted.",
    "A square is a power, and a multiple or a ratio of powers stays one, so that decibels come out "
    "right.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Fade a signal out", "gsig calc input.wav -e 'a*exp(-time/4)' -o faded.wav"},
    {"Plot the envelope of a band",
     "gsig conv input.wav analytic:20:40 then calc -e 'abs(a)' -o envelope.png"},
    {"Keep only the strong coefficients",
     "gsig cwt input.wav then calc -e 'where(abs(a)>0.1, a, 0)' then icwt -o strong.wav"},
    {0},
};

static bool requires_second_operand(const void *untyped_params) {
    return ((const Params *)untyped_params)->uses_b;
}

static bool validate_params(const void *untyped_params, const Settings *settings, Error *err) {
    (void)settings;
    const Params *params = untyped_params;
    const bool has_b = operands_get_origin(&params->second_operand) != ORIGIN_SELF ||
                       params->second_operand.channels;
    if (!params->expression)
        return fail_usage(err, "calc needs an expression, such as -e 'abs(a)'");
    return has_b == params->uses_b ||
           fail_usage(err, has_b ? "the expression has no b, so --with does nothing; leave it out"
                                 : "the expression has a b; give it with --with FILE");
}

static bool run_operator(const void *untyped_params, const OperandState *operands, Dataset *dataset,
                         const Context *context, Error *err) {
    const Params *params = untyped_params;
    if (!params->uses_b)
        return calc_run(params->expression, nullptr, dataset, context, err);
    const CalcOperand b = {&operands->loaded->array, &operands->cached->dataset};
    return calc_run(params->expression, &b, dataset, context, err);
}

const Operator calc_operator = {
    .name = "calc",
    .summary = "arithmetic on each element, of one input or two",
    .operands =
        &(const OperandRule){OPERAND_ELEMENTS, &options[1], offsetof(Params, second_operand),
                             MAX_DIMS, .is_required = requires_second_operand},
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(Params),
    .input = {.kinds = ACCEPTS_STATISTICS,
              .axes = WORKING_AXES_NAMED,
              .missing_values = MISSING_VALUES_PROPAGATED,
              .color = COLOR_WITHOUT_ALPHA,
              .is_squared = true},
    .result = {.form = RESULT_ELEMENTWISE, .inverse = INVERSE_PRESERVED},
    .validate_params = validate_params,
    .run = run_operator,
};
