// The operators and functions of an expression, for real and complex terms.
#pragma once

#include "core/ops/calc/graph.h"

typedef struct {
    const char *name;
    int arity;
    Term (*build)(Graph *graph, Operation operation, const Term *arguments);
    Operation operation; // for real arguments
    bool is_real_only;
    bool swaps_arguments; // applies `operation` with its arguments reversed
} Function;

// Operators are binary functions, and "-" is also unary. Both tables end in an empty entry.
extern const Function calc_functions[], calc_operators[];

static inline Term make_real_term(int node) {
    return (Term){node, NO_NODE};
}

static inline bool is_complex_term(Term term) {
    return term.im != NO_NODE;
}
