// An interpreter that runs each instruction over a block of elements that fits in the L1 cache.
#include "core/cpu/elementary.h"
#include "core/ops/calc/program.h"

enum { BLOCK_SIZE = 2048 / sizeof(Real), TASK_SIZE = 32 * BLOCK_SIZE };

// Inlined, so that a constant `stride` specialises the loops.
INLINE void load_run(Real *restrict out, const void *data, Precision precision, int64_t offset,
                     int64_t stride, int64_t count) {
    for (int64_t i = 0; precision == PRECISION_SINGLE && i < count; i++)
        out[i] = ((const float *)data)[offset + i * stride];
    for (int64_t i = 0; precision == PRECISION_DOUBLE && i < count; i++)
        out[i] = (Real)((const double *)data)[offset + i * stride];
}

// Returns the values: either `out`, or their address in the input if no copy is needed.
static const Real *load_input(const CalcInput *input, int component, int64_t first, int64_t count,
                              Real *out) {
    const View *view = &input->view;
    const int64_t stride = view->stride[0] * input->component_count;
    for (int64_t done_count = 0, run_length = 0; done_count < count; done_count += run_length) {
        const int64_t offset =
            view_get_offset(view, first + done_count) * input->component_count + component;
        run_length = min64(view_get_run_length(view, first + done_count), count - done_count);
        if (!input->data)
            for (int i = 0; i < (int)run_length; i++)
                out[done_count + i] = (Real)((double)offset + i * (double)stride);
        else if (stride == 1 && run_length == count && input->precision == REAL_PRECISION)
            return (const Real *)input->data + offset;
        else if (stride == 0)
            load_run(out + done_count, input->data, input->precision, offset, 0, run_length);
        else if (stride == 1)
            load_run(out + done_count, input->data, input->precision, offset, 1, run_length);
        else if (stride == 2)
            load_run(out + done_count, input->data, input->precision, offset, 2, run_length);
        else
            load_run(out + done_count, input->data, input->precision, offset, stride, run_length);
    }
    return out;
}

INLINE void store_output(const Calculation *job, const Real *values, int64_t offset,
                         int component_count, int64_t count) {
    if (job->out_precision == PRECISION_SINGLE) {
        INDEPENDENT_ITERATIONS
        for (int64_t i = 0; i < count; i++)
            ((float *)job->out)[offset + i * component_count] = (float)values[i];
    } else {
        INDEPENDENT_ITERATIONS
        for (int64_t i = 0; i < count; i++)
            ((double *)job->out)[offset + i * component_count] = values[i];
    }
}

static void apply_operation(Operation operation, const Real *xs, const Real *ys, const Real *zs,
                            Real *out, int64_t count) {
    switch (operation) {
#define CALC_CASE(name, value)                                                                     \
    case name:                                                                                     \
        INDEPENDENT_ITERATIONS                                                                     \
        for (int64_t i = 0; i < count; i++) {                                                      \
            [[maybe_unused]] const Real x = xs[i], y = ys[i], z = zs[i];                           \
            out[i] = value;                                                                        \
        }                                                                                          \
        break;
        CALC_OPERATIONS(CALC_CASE)
    default:
        break;
    }
}

static void run_task(const Calculation *job, int64_t first, int64_t end) {
    const Program *program = &job->program;
    alignas(VECTOR_BYTES) Real rows[MAX_SLOT_COUNT + MAX_CONSTANT_COUNT][BLOCK_SIZE];
    const Real *values[MAX_SLOT_COUNT + MAX_CONSTANT_COUNT];
    for (int row = 0; row < COUNT_OF(values); row++)
        values[row] = rows[row];
    for (int constant = 0; constant < program->constant_count; constant++)
        for (int64_t i = 0; i < min64(BLOCK_SIZE, end - first); i++)
            rows[MAX_SLOT_COUNT + constant][i] = (Real)program->constants[constant];

    for (int64_t offset = first; offset < end; offset += BLOCK_SIZE) {
        const int64_t count = min64(BLOCK_SIZE, end - offset);
        for (const Instruction *instruction = program->code;
             instruction < program->code + program->length; instruction++) {
            const uint8_t *operands = instruction->operands;
            if (instruction->operation == OP_LOAD) {
                values[instruction->result_slot] =
                    load_input(&job->inputs[operands[0]], operands[1], job->first + offset, count,
                               rows[instruction->result_slot]);
            } else if (instruction->operation != OP_STORE) {
                apply_operation(instruction->operation, values[operands[0]],
                                values[operands[instruction->arity > 1]],
                                values[operands[instruction->arity - 1]],
                                rows[instruction->result_slot], count);
                values[instruction->result_slot] = rows[instruction->result_slot];
            } else if (job->out_component_count == 1) {
                store_output(job, values[operands[0]], offset, 1, count);
            } else {
                store_output(job, values[operands[0]], 2 * offset + operands[1], 2, count);
            }
        }
    }
}

static bool run_calculation(const Calculation *job, Error *err) {
    (void)err;
    if (job->count <= TASK_SIZE) {
        run_task(job, 0, job->count);
        return true;
    }
#pragma omp parallel for
    for (int64_t first = 0; first < job->count; first += TASK_SIZE)
        run_task(job, first, min64(first + TASK_SIZE, job->count));
    return true;
}

const CalcKernels SIMD_VARIANT(calc_kernels) = {run_calculation};
