// One kernel interprets any program. Each thread has 16 elements (8 in double precision) with a
// stride of one warp, and decodes each instruction once for all of them. The latest result stays in
// registers, and results needed later are spilled to shared memory, as (slot, element, thread).
// Device memory bandwidth limits the speed of a short program.
#include "core/cuda/view.cuh"

extern "C" {
#include "core/ops/calc/program.h"
}

enum { MAX_THREAD_COUNT = 128, THREAD_BYTES = 64 };

// Inlining these for every element would use too many registers.
#define OUT_OF_LINE(name, value)                                                                   \
    template <typename T>                                                                          \
    __device__ __noinline__ T name(T x, [[maybe_unused]] T y = 0) {                                \
        return value;                                                                              \
    }
OUT_OF_LINE(real_pow, pow(x, y))
OUT_OF_LINE(real_hypot, hypot(x, y))
OUT_OF_LINE(real_atan2, atan2(x, y))
OUT_OF_LINE(real_exp, exp(x))
OUT_OF_LINE(real_log, log(x))
OUT_OF_LINE(real_log10, log10(x))
OUT_OF_LINE(real_sin, sin(x))
OUT_OF_LINE(real_cos, cos(x))

__device__ inline float real_hypot(float x, float y) {
    return hypotf(x, y);
}

__device__ inline float real_log10(float x) {
    return log10f(x);
}

template <typename Stored, typename T, int ITEM_COUNT>
__device__ inline void load_typed(const CalcInput &input, int component, int64_t first, int64_t end,
                                  T (&values)[ITEM_COUNT]) {
    const Stored *data = (const Stored *)input.data + component;
    const int shift = input.component_count - 1;
    Stored stored[ITEM_COUNT];
    if (shift)
        view_load(input.view, first, end, stored, [&](int64_t offset) { return data[2 * offset]; });
    else
        view_load(input.view, first, end, stored, [&](int64_t offset) { return data[offset]; });
#pragma unroll
    for (int k = 0; k < ITEM_COUNT; k++)
        values[k] = (T)stored[k];
}

template <typename Stored, typename T, int ITEM_COUNT>
__device__ inline void store_typed(const Calculation &job, int component, int64_t first,
                                   const T (&values)[ITEM_COUNT]) {
    const int lane = threadIdx.x % WARP, shift = job.out_component_count - 1;
    Stored *out = (Stored *)job.out + ((first + lane) << shift) + component;
    const int remaining_count = (int)min64(job.count - first - lane, ITEM_COUNT * WARP);
    if (!shift && remaining_count > (ITEM_COUNT - 1) * WARP) {
#pragma unroll
        for (int k = 0; k < ITEM_COUNT; k++)
            out[k * WARP] = (Stored)values[k];
        return;
    }
#pragma unroll
    for (int k = 0; k < ITEM_COUNT; k++)
        if (k * WARP < remaining_count)
            out[k * WARP << shift] = (Stored)values[k];
}

template <typename T>
__global__ void __launch_bounds__(MAX_THREAD_COUNT, 6)
    interpret_program(const __grid_constant__ Calculation job) {
    constexpr int ITEM_COUNT = THREAD_BYTES / sizeof(T);
    extern __shared__ double shared[];
    T *slots = (T *)shared + threadIdx.x;
    const int64_t first =
        ((int64_t)blockIdx.x * blockDim.x + threadIdx.x / WARP * WARP) * ITEM_COUNT;
    if (first >= job.count)
        return;
    T accumulator[ITEM_COUNT] = {};
    for (int i = 0; i < job.program.length; i++) {
        const Instruction instruction = job.program.code[i];
        const auto fetch_operand = [&](int operand, T(&values)[ITEM_COUNT]) {
            const int slot = instruction.operands[operand];
            if (instruction.forwarded_mask >> operand & 1) {
#pragma unroll
                for (int k = 0; k < ITEM_COUNT; k++)
                    values[k] = accumulator[k];
            } else if (slot >= MAX_SLOT_COUNT) {
                const T constant = (T)job.program.constants[slot - MAX_SLOT_COUNT];
#pragma unroll
                for (int k = 0; k < ITEM_COUNT; k++)
                    values[k] = constant;
            } else {
#pragma unroll
                for (int k = 0; k < ITEM_COUNT; k++)
                    values[k] = slots[(slot * ITEM_COUNT + k) * blockDim.x];
            }
        };
        if (instruction.operation == OP_LOAD) {
            const CalcInput &input = job.inputs[instruction.operands[0]];
            const int64_t input_first = job.first + first, end = job.first + job.count;
            if (!input.data)
                view_load(input.view, input_first, end, accumulator,
                          [](int64_t offset) { return (T)offset; });
            else if (input.precision == PRECISION_SINGLE)
                load_typed<float>(input, instruction.operands[1], input_first, end, accumulator);
            else
                load_typed<double>(input, instruction.operands[1], input_first, end, accumulator);
        } else if (instruction.operation == OP_STORE) {
            fetch_operand(0, accumulator);
            if (job.out_precision == PRECISION_SINGLE)
                store_typed<float>(job, instruction.operands[1], first, accumulator);
            else
                store_typed<double>(job, instruction.operands[1], first, accumulator);
        } else if (instruction.operation == OP_WHERE) {
            T temporaries[ITEM_COUNT];
            unsigned condition_mask = 0;
            fetch_operand(0, temporaries);
#pragma unroll
            for (int k = 0; k < ITEM_COUNT; k++)
                condition_mask |= (temporaries[k] != 0) << k;
            fetch_operand(1, temporaries), fetch_operand(2, accumulator);
#pragma unroll
            for (int k = 0; k < ITEM_COUNT; k++)
                accumulator[k] = condition_mask >> k & 1 ? temporaries[k] : accumulator[k];
        } else {
            T ys[ITEM_COUNT];
            fetch_operand(instruction.arity - 1, ys), fetch_operand(0, accumulator);
            switch (instruction.operation) {
#define CALC_CASE(name, value)                                                                     \
    case name:                                                                                     \
        _Pragma("unroll") for (int k = 0; k < ITEM_COUNT; k++) {                                   \
            [[maybe_unused]] const T x = accumulator[k], y = ys[k], z = 0;                         \
            accumulator[k] = value;                                                                \
        }                                                                                          \
        break;
                CALC_OPERATIONS(CALC_CASE)
            }
        }
        if (instruction.is_spilled)
#pragma unroll
            for (int k = 0; k < ITEM_COUNT; k++)
                slots[(instruction.result_slot * ITEM_COUNT + k) * blockDim.x] = accumulator[k];
    }
}

template <typename T>
static bool launch_calculation(const Calculation *job, Error *err) {
    const int thread_bytes = job->program.spill_slot_count * THREAD_BYTES;
    int thread_count = MAX_THREAD_COUNT;
    while (thread_count * thread_bytes > DEFAULT_SHARED_BYTES)
        thread_count /= 2;
    interpret_program<T><<<count_launch_blocks(job->count, thread_count * THREAD_BYTES / sizeof(T)),
                           thread_count, thread_count * thread_bytes>>>(*job);
    return cuda_check_launch(err);
}

const CalcKernels *calc_get_cuda_kernels(Precision precision) {
    static const CalcKernels kernels[] = {{launch_calculation<float>},
                                          {launch_calculation<double>}};
    return &kernels[precision];
}
