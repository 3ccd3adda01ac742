// Reading an expression:
//     comparison = sum [("<" | "<=" | ">" | ">=" | "==" | "!=") sum]
//     sum        = product {("+" | "-") product}
//     product    = signed {("*" | "/") signed}
//     signed     = ("+" | "-") signed | primary ["^" signed]
//     primary    = number ["j"] | name | name "(" comparison {"," comparison} ")"
//                | "(" comparison ")"
#pragma once

#include "core/ops/calc/terms.h"

enum { MAX_EXPRESSION_LENGTH = 1000, MAX_EXPRESSION_DEPTH = 32 };

// Sets `term` for a `name` that is neither a function nor a constant.
typedef bool NameResolver(void *state, const char *name, Graph *graph, Term *term, Error *err);

typedef struct {
    Graph graph;
    Term result;
    Program program;
    bool is_complex;
    bool has_nan_literal; // NaN results are then intentional
} Expression;

// A syntax error is an ERROR_USAGE that gives its one-based column.
bool expression_parse(Expression *expression, const char *text, NameResolver *resolve, void *state,
                      Error *err);
