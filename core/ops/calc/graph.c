#include "core/ops/calc/graph.h"

#include <math.h>
#include <string.h>

#define real_pow pow
#define real_hypot hypot
#define real_atan2 atan2
#define real_exp exp
#define real_log log
#define real_log10 log10
#define real_sin sin
#define real_cos cos

static double fold_constants(Operation operation, double x, double y, double z) {
    switch (operation) {
#define CALC_CASE(name, value)                                                                     \
    case name:                                                                                     \
        return value;
        CALC_OPERATIONS(CALC_CASE)
    default:
        return 0;
    }
}

static bool are_nodes_equal(const Node *a, const Node *b) {
    if (a->is_constant || b->is_constant)
        return a->is_constant == b->is_constant && a->value == b->value &&
               !signbit(a->value) == !signbit(b->value);
    return a->operation == b->operation &&
           memcmp(a->operands, b->operands, sizeof a->operands) == 0;
}

static int add_node(Graph *graph, Node node) {
    for (int i = 0; i < graph->count; i++)
        if (are_nodes_equal(&graph->nodes[i], &node))
            return i;
    graph->has_overflowed |= graph->count == MAX_NODE_COUNT;
    if (!graph->has_overflowed)
        graph->nodes[graph->count++] = node;
    return graph->count - 1;
}

int graph_add_constant(Graph *graph, double value) {
    return add_node(graph, (Node){.is_constant = true, .value = value});
}

int graph_add_load(Graph *graph, int input, int component) {
    return add_node(graph, (Node){.operation = OP_LOAD, .operands = {input, component}});
}

int graph_apply(Graph *graph, Operation operation, int x, int y, int z) {
    const Node node = {.operation = operation, .operands = {x, y, z}};
    double values[3] = {};
    for (int i = 0; i < 3 && node.operands[i] != NO_NODE; i++) {
        if (!graph->nodes[node.operands[i]].is_constant)
            return add_node(graph, node);
        values[i] = graph->nodes[node.operands[i]].value;
    }
    return graph_add_constant(graph, fold_constants(operation, values[0], values[1], values[2]));
}

static int get_arity(const Node *node) {
    int arity = 0;
    while (!node->is_constant && node->operation != OP_LOAD && arity < 3 &&
           node->operands[arity] != NO_NODE)
        arity++;
    return arity;
}

typedef struct {
    const Graph *graph;
    Program *program;
    int use_counts[MAX_NODE_COUNT];          // remaining uses of each node
    int instruction_numbers[MAX_NODE_COUNT]; // one-based; 0 if not yet emitted
    int slots[MAX_NODE_COUNT];               // the operand number of each node
    bool is_slot_used[MAX_SLOT_COUNT];
} Compiler;

static void count_uses(Compiler *self, int index) {
    const Node *node = &self->graph->nodes[index];
    if (self->use_counts[index]++ == 0)
        for (int i = 0; i < get_arity(node); i++)
            count_uses(self, node->operands[i]);
}

// After an operand's last use, its slot may be reused for the result.
static void add_operand(Compiler *self, Instruction *instruction, int index) {
    Program *program = self->program;
    const int slot = self->slots[index], operand = instruction->arity++;
    instruction->operands[operand] = (uint8_t)slot;
    if (slot >= MAX_SLOT_COUNT)
        return;
    if (self->instruction_numbers[index] == program->length) {
        instruction->forwarded_mask |= 1 << operand;
    } else {
        program->code[self->instruction_numbers[index] - 1].is_spilled = true;
        program->spill_slot_count = (int)max64(program->spill_slot_count, slot + 1);
    }
    self->is_slot_used[slot] = --self->use_counts[index] > 0;
}

static bool emit_node(Compiler *self, int index) {
    const Node *node = &self->graph->nodes[index];
    Program *program = self->program;
    if (self->instruction_numbers[index])
        return true;
    if (node->is_constant) {
        if (program->constant_count == MAX_CONSTANT_COUNT)
            return false;
        self->instruction_numbers[index] = -1,
        self->slots[index] = MAX_SLOT_COUNT + program->constant_count;
        program->constants[program->constant_count++] = node->value;
        return true;
    }
    for (int i = 0; i < get_arity(node); i++)
        if (!emit_node(self, node->operands[i]))
            return false;
    Instruction instruction = {.operation = (uint8_t)node->operation};
    for (int i = 0; i < 2 && node->operation == OP_LOAD; i++)
        instruction.operands[i] = (uint8_t)node->operands[i];
    for (int i = 0; i < get_arity(node); i++)
        add_operand(self, &instruction, node->operands[i]);
    while (instruction.result_slot < MAX_SLOT_COUNT && self->is_slot_used[instruction.result_slot])
        instruction.result_slot++;
    // The last two instructions store the result.
    if (instruction.result_slot == MAX_SLOT_COUNT || program->length == MAX_INSTRUCTION_COUNT - 2)
        return false;
    self->is_slot_used[instruction.result_slot] = true,
    self->slots[index] = instruction.result_slot;
    program->code[program->length++] = instruction;
    self->instruction_numbers[index] = program->length;
    return true;
}

bool graph_compile(const Graph *graph, Term result, Program *program, Error *err) {
    Compiler self = {.graph = graph, .program = program};
    const int components[] = {result.re, result.im}, count = result.im == NO_NODE ? 1 : 2;
    *program = (Program){};
    bool is_within_limits = !graph->has_overflowed;
    for (int component = 0; is_within_limits && component < count; component++)
        count_uses(&self, components[component]);
    // Both components are computed before either is stored, since the output may alias an input.
    for (int component = 0; is_within_limits && component < count; component++)
        is_within_limits = emit_node(&self, components[component]);
    for (int component = count - 1; is_within_limits && component >= 0; component--) {
        Instruction store = {.operation = OP_STORE, .operands[1] = (uint8_t)component};
        add_operand(&self, &store, components[component]);
        program->code[program->length++] = store;
    }
    return is_within_limits ||
           fail_usage(err, "the expression has too many steps for one calc; split it in two");
}
