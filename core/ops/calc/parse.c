#include "core/ops/calc/parse.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *text, *cursor;
    NameResolver *resolve;
    void *state;
    Graph graph;
    int depth;
    bool has_nan_literal;
    Error *err;
} Parser;

// Prefixes the error's message with the column of `position`, and returns false.
static bool add_error_column(const Parser *self, const char *position) {
    const Error cause = *self->err;
    error_set(self->err, cause.kind, "column %d of '%.200s%s': %.700s",
              (int)(position - self->text) + 1, self->text, strlen(self->text) > 200 ? "..." : "",
              cause.message);
    return false;
}

#define fail_at(self, position, ...)                                                               \
    (error_set((self)->err, ERROR_USAGE, __VA_ARGS__), add_error_column(self, position))

static const char *skip_spaces(Parser *self) {
    while (isspace((unsigned char)*self->cursor))
        self->cursor++;
    return self->cursor;
}

// Consumes and returns the first of `tokens` that matches at the cursor, or returns nullptr.
static const char *accept_token(Parser *self, const char *const *tokens) {
    for (skip_spaces(self); *tokens; tokens++)
        if (strncmp(self->cursor, *tokens, strlen(*tokens)) == 0) {
            self->cursor += strlen(*tokens);
            return *tokens;
        }
    return nullptr;
}

#define ACCEPT_TOKEN(self, ...) accept_token(self, (const char *const[]){__VA_ARGS__, nullptr})

// An `arity` of 0 matches any.
static const Function *find_function(const Function *table, const char *name, int arity) {
    for (; table->name; table++)
        if (strcmp(table->name, name) == 0 && (!arity || table->arity == arity))
            return table;
    return nullptr;
}

static bool apply_function(Parser *self, const Function *function, const char *position,
                           const Term *arguments, Term *result) {
    for (int i = 0; function->is_real_only && i < function->arity; i++)
        if (is_complex_term(arguments[i]))
            return fail_at(self, position,
                           "complex numbers have no order for %s; take abs() or real()",
                           function->name);
    *result = function->build(&self->graph, function->operation,
                              function->swaps_arguments ? (Term[]){arguments[1], arguments[0]}
                                                        : arguments);
    return true;
}

typedef bool Rule(Parser *self, Term *term);
static Rule parse_comparison, parse_signed;

// Parses the right operand of the operator `token` with `rule`, and combines it into `term`.
static bool parse_right_operand(Parser *self, const char *token, Rule *rule, Term *term) {
    const char *position = self->cursor - strlen(token);
    Term operands[] = {*term, {0}};
    return rule(self, &operands[1]) &&
           apply_function(self, find_function(calc_operators, token, 2), position, operands, term);
}

static bool parse_number(Parser *self, Term *term) {
    const char *start = self->cursor;
    char *end = nullptr;
    const double value = strtod(start, &end);
    if (end == start || strspn(start, "0123456789.eE+-") < (size_t)(end - start) || isinf(value))
        return fail_at(self, start, "this is no finite decimal number");
    const bool is_imaginary = *end == 'j';
    self->cursor = end + is_imaginary;
    const int node = graph_add_constant(&self->graph, value);
    *term = is_imaginary ? (Term){graph_add_constant(&self->graph, 0), node} : make_real_term(node);
    return true;
}

static bool parse_call(Parser *self, const char *name, const char *position, Term *term) {
    const Function *function = find_function(calc_functions, name, 0);
    if (!function) {
        char names[256] = "";
        for (const Function *known = calc_functions; known->name; known++)
            sprintf(names + strlen(names), " %s", known->name);
        return fail_at(self, position, "there is no function '%s'; there are%s", name, names);
    }
    Term arguments[3];
    for (int i = 0; i < function->arity; i++) {
        if (!parse_comparison(self, &arguments[i]))
            return false;
        const char *expected = i + 1 < function->arity ? "," : ")";
        if (!ACCEPT_TOKEN(self, expected))
            return fail_at(self, self->cursor, "expected '%s', as %s takes %d argument%s", expected,
                           name, function->arity, function->arity > 1 ? "s" : "");
    }
    return apply_function(self, function, position, arguments, term);
}

static bool parse_name(Parser *self, Term *term) {
    const char *position = self->cursor;
    while (isalnum((unsigned char)*self->cursor) || *self->cursor == '_')
        self->cursor++;
    char name[MAX_NAME];
    snprintf(name, sizeof name, "%.*s", (int)(self->cursor - position), position);
    if (ACCEPT_TOKEN(self, "("))
        return parse_call(self, name, position, term);
    if (find_function(calc_functions, name, 0))
        return fail_at(self, position, "%s is a function; write %s(a)", name, name);
    const bool is_nan = strcmp(name, "nan") == 0;
    self->has_nan_literal |= is_nan;
    if (!is_nan && strcmp(name, "pi") != 0)
        return self->resolve(self->state, name, &self->graph, term, self->err) ||
               add_error_column(self, position);
    *term = make_real_term(graph_add_constant(&self->graph, is_nan ? NAN : M_PI));
    return true;
}

static bool parse_primary(Parser *self, Term *term) {
    const unsigned char next = (unsigned char)*skip_spaces(self);
    if (isdigit(next) || next == '.')
        return parse_number(self, term);
    if (isalpha(next))
        return parse_name(self, term);
    if (ACCEPT_TOKEN(self, "("))
        return parse_comparison(self, term) &&
               (ACCEPT_TOKEN(self, ")") || fail_at(self, self->cursor, "expected ')'"));
    return fail_at(self, self->cursor, "expected a number, a name or '('%s",
                   next == '*' && self->cursor > self->text && self->cursor[-1] == '*'
                       ? "; a power is written a^2"
                       : "");
}

// Every recursion passes through here.
static bool parse_signed(Parser *self, Term *term) {
    if (self->depth++ > MAX_EXPRESSION_DEPTH)
        return fail_at(self, self->cursor, "it is nested more than %d deep", MAX_EXPRESSION_DEPTH);
    const char *position = skip_spaces(self), *token = ACCEPT_TOKEN(self, "-", "+");
    const bool ok =
        token ? parse_signed(self, term) &&
                    (*token == '+' || apply_function(self, find_function(calc_operators, "-", 1),
                                                     position, term, term))
              : parse_primary(self, term) && (!ACCEPT_TOKEN(self, "^") ||
                                              parse_right_operand(self, "^", parse_signed, term));
    self->depth--;
    return ok;
}

static bool parse_product(Parser *self, Term *term) {
    bool ok = parse_signed(self, term);
    for (const char *token; ok && (token = ACCEPT_TOKEN(self, "*", "/"));)
        ok = parse_right_operand(self, token, parse_signed, term);
    return ok;
}

static bool parse_sum(Parser *self, Term *term) {
    bool ok = parse_product(self, term);
    for (const char *token; ok && (token = ACCEPT_TOKEN(self, "+", "-"));)
        ok = parse_right_operand(self, token, parse_product, term);
    return ok;
}

static bool parse_comparison(Parser *self, Term *term) {
    static const char *const tokens[] = {"<=", ">=", "==", "!=", "<", ">", nullptr};
    if (!parse_sum(self, term))
        return false;
    const char *token = accept_token(self, tokens);
    if (!token || !parse_right_operand(self, token, parse_sum, term))
        return !token;
    const char *position = skip_spaces(self);
    return !accept_token(self, tokens) ||
           fail_at(self, position, "comparisons do not chain; multiply them, as in (0<a)*(a<1)");
}

bool expression_parse(Expression *expression, const char *text, NameResolver *resolve, void *state,
                      Error *err) {
    if (strlen(text) > MAX_EXPRESSION_LENGTH)
        return fail_usage(err, "the expression is longer than %d characters; split it in two",
                          MAX_EXPRESSION_LENGTH);
    Parser self = {.text = text, .cursor = text, .resolve = resolve, .state = state, .err = err};
    Term result;
    if (!parse_comparison(&self, &result))
        return false;
    if (*skip_spaces(&self))
        return fail_at(&self, self.cursor, "%s",
                       *self.cursor == ')' ? "this ')' closes nothing"
                                           : "expected an operator: + - * / ^ < <= > >= == or !=");
    expression->graph = self.graph, expression->result = result;
    expression->is_complex = is_complex_term(result),
    expression->has_nan_literal = self.has_nan_literal;
    return graph_compile(&self.graph, result, &expression->program, err);
}
