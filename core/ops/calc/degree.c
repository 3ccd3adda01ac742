#include <math.h>

#include "core/ops/calc/graph.h"

static double get_common_degree(double a, double b) {
    return a == 0 ? b : b == 0 || a == b ? a : NAN;
}

static double get_node_degree(const Graph *graph, const Node *node, const double *degrees) {
    double operand_degrees[3] = {};
    for (int i = 0; i < 3; i++)
        operand_degrees[i] = node->operands[i] == NO_NODE ? 0 : degrees[node->operands[i]];
    switch (node->operation) {
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MIN:
    case OP_MAX:
    case OP_HYPOT:
    case OP_NEGATE:
    case OP_ABS:
        return get_common_degree(operand_degrees[0], operand_degrees[1]);
    case OP_WHERE:
        return get_common_degree(operand_degrees[1], operand_degrees[2]);
    case OP_MULTIPLY:
        return operand_degrees[0] + operand_degrees[1];
    case OP_DIVIDE:
        return operand_degrees[0] == operand_degrees[1] ? operand_degrees[0]
                                                        : operand_degrees[0] - operand_degrees[1];
    case OP_SQRT:
        return operand_degrees[0] / 2;
    case OP_LESS:
    case OP_LESS_EQUAL:
    case OP_EQUAL:
    case OP_SIGN:
        return 0;
    default:
        if (node->operation == OP_POWER && graph->nodes[node->operands[1]].is_constant)
            return operand_degrees[0] * graph->nodes[node->operands[1]].value;
        return operand_degrees[0] == 0 && operand_degrees[1] == 0 ? 0 : NAN;
    }
}

// A node's operands come before it.
double graph_get_degree(const Graph *graph, int node, const double *input_degrees) {
    double degrees[MAX_NODE_COUNT] = {};
    for (int i = 0; i <= node; i++) {
        const Node *current = &graph->nodes[i];
        degrees[i] = current->is_constant            ? 0
                     : current->operation == OP_LOAD ? input_degrees[current->operands[0]]
                                                     : get_node_degree(graph, current, degrees);
    }
    return degrees[node];
}
