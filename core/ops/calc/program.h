// An expression as instructions on real numbers, which both back ends run.
#pragma once

#include "core/data/array/view.h"

// Each operation, with its value for the operands x, y and z. A back end defines the real_
// functions.
#define CALC_OPERATIONS(X)                                                                         \
    X(OP_ADD, x + y)                                                                               \
    X(OP_SUBTRACT, x - y)                                                                          \
    X(OP_MULTIPLY, (x) * y)                                                                        \
    X(OP_DIVIDE, x / y)                                                                            \
    X(OP_POWER, real_pow(x, y))                                                                    \
    X(OP_LESS, x < y ? 1 : 0)                                                                      \
    X(OP_LESS_EQUAL, x <= y ? 1 : 0)                                                               \
    X(OP_EQUAL, x == y ? 1 : 0)                                                                    \
    X(OP_MIN, x < y || x != x ? x : y)                                                             \
    X(OP_MAX, x > y || x != x ? x : y)                                                             \
    X(OP_HYPOT, real_hypot(x, y))                                                                  \
    X(OP_ATAN2, real_atan2(x, y))                                                                  \
    X(OP_WHERE, x != 0 ? y : z)                                                                    \
    X(OP_NEGATE, -x)                                                                               \
    X(OP_ABS, fabs(x))                                                                             \
    X(OP_SIGN, x > 0 ? 1 : x < 0 ? -1 : x)                                                         \
    X(OP_SQRT, sqrt(x))                                                                            \
    X(OP_EXP, real_exp(x))                                                                         \
    X(OP_LOG, real_log(x))                                                                         \
    X(OP_LOG10, real_log10(x))                                                                     \
    X(OP_SIN, real_sin(x))                                                                         \
    X(OP_COS, real_cos(x))

#define CALC_NAME(name, value) name,
// OP_LOAD loads component y of input x. OP_STORE stores x as component y of the result.
typedef enum { CALC_OPERATIONS(CALC_NAME) OP_LOAD, OP_STORE } Operation;
#undef CALC_NAME

// A program must fit in the 4 KB of kernel arguments, and its slots in shared memory.
enum {
    MAX_INSTRUCTION_COUNT = 200,
    MAX_SLOT_COUNT = 24,
    MAX_CONSTANT_COUNT = 48,
    MAX_INPUT_COUNT = 6
};

// An operand is a slot or, from MAX_SLOT_COUNT on, a constant.
typedef struct {
    uint8_t operation, result_slot, operands[3];
    uint8_t arity;          // how many of the operands are values
    uint8_t forwarded_mask; // bit i: operand i is the previous instruction's result
    uint8_t is_spilled;     // an instruction other than the next reads the result
} Instruction;

typedef struct {
    Instruction code[MAX_INSTRUCTION_COUNT];
    double constants[MAX_CONSTANT_COUNT];
    int length, constant_count;
    int spill_slot_count; // one more than the highest spilled slot
} Program;

typedef struct {
    const void *data;    // on the device; nullptr if an element's value is its offset
    int component_count; // 2 for complex numbers
    Precision precision;
    View view;
} CalcInput;

// Computes elements [first, first + count) of a result.
typedef struct {
    Program program;
    CalcInput inputs[MAX_INPUT_COUNT];
    void *out; // the address of element `first`; may alias input 0
    int out_component_count;
    Precision out_precision;
    int64_t first, count;
} Calculation;

typedef struct {
    bool (*run)(const Calculation *calculation, Error *err);
} CalcKernels;

// The kernels compute in `precision`, independently of the inputs' and the result's.
const CalcKernels *calc_get_cpu_kernels(Precision precision);
const CalcKernels *calc_get_cuda_kernels(Precision precision);
