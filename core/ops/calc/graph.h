// The expression graph that the parser builds. Each real value is one node, and a complex value is
// two. Common subexpressions are shared, and constants are folded.
#pragma once

#include "core/ops/calc/program.h"

enum { MAX_NODE_COUNT = 512, NO_NODE = -1 };

typedef struct {
    Operation operation;
    int operands[3]; // nodes, or NO_NODE; for OP_LOAD, the input and the component
    bool is_constant;
    double value;
} Node;

// A zero-initialised Graph is empty.
typedef struct {
    int count;
    bool has_overflowed;
    Node nodes[MAX_NODE_COUNT];
} Graph;

typedef struct {
    int re, im; // `im` is NO_NODE for a real number
} Term;

int graph_add_constant(Graph *graph, double value);
int graph_add_load(Graph *graph, int input, int component);
// Operands that the operation does not take are NO_NODE.
int graph_apply(Graph *graph, Operation operation, int x, int y, int z);

// Orders the nodes that the result needs, and gives each a slot.
bool graph_compile(const Graph *graph, Term result, Program *program, Error *err);

// Returns the degree of `node` as a power of amplitude, given `input_degrees`: 2 for a^2. A ratio
// of equal degrees keeps that degree, and a sum ignores terms of degree 0. Returns NaN if the
// degree is undefined, as for log(a).
double graph_get_degree(const Graph *graph, int node, const double *input_degrees);
