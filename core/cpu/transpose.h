// Matrix transposition, and transposition between arrays and vector lanes.
#pragma once

#include "core/cpu/vector.h"

// Blocks are 16 bytes wide, since wider shuffles cost more per element.
enum { TRANSPOSE_BLOCK_SIZE = 16 / sizeof(Real) };
typedef Real TransposeRow __attribute__((vector_size(16)));

#ifdef __clang__
#define TRANSPOSE_ROW_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef RealBits TransposeRowMask __attribute__((vector_size(16)));
#define TRANSPOSE_ROW_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (TransposeRowMask){__VA_ARGS__})
#endif

INLINE void transpose_block(TransposeRow rows[TRANSPOSE_BLOCK_SIZE]) {
#ifdef REAL_IS_DOUBLE
    const TransposeRow first = TRANSPOSE_ROW_SHUFFLE(rows[0], rows[1], 0, 2);
    rows[1] = TRANSPOSE_ROW_SHUFFLE(rows[0], rows[1], 1, 3);
    rows[0] = first;
#else
    for (int round = 0; round < 2; round++) {
        const TransposeRow a = rows[0], b = rows[1], c = rows[2], d = rows[3];
        rows[0] = TRANSPOSE_ROW_SHUFFLE(a, c, 0, 4, 1, 5),
        rows[1] = TRANSPOSE_ROW_SHUFFLE(a, c, 2, 6, 3, 7);
        rows[2] = TRANSPOSE_ROW_SHUFFLE(b, d, 0, 4, 1, 5),
        rows[3] = TRANSPOSE_ROW_SHUFFLE(b, d, 2, 6, 3, 7);
    }
#endif
}

// Sets destination[column][row] = source[row][column].
static inline void transpose_strided(Real *restrict destination, int64_t destination_stride,
                                     const Real *restrict source, int64_t source_stride,
                                     int64_t row_count, int64_t column_count) {
    const int64_t blocked_row_count = row_count - row_count % TRANSPOSE_BLOCK_SIZE,
                  blocked_column_count = column_count - column_count % TRANSPOSE_BLOCK_SIZE;
    for (int64_t row = 0; row < blocked_row_count; row += TRANSPOSE_BLOCK_SIZE)
        for (int64_t column = 0; column < blocked_column_count; column += TRANSPOSE_BLOCK_SIZE) {
            TransposeRow block_rows[TRANSPOSE_BLOCK_SIZE];
            for (int k = 0; k < TRANSPOSE_BLOCK_SIZE; k++)
                memcpy(&block_rows[k], source + (row + k) * source_stride + column,
                       sizeof *block_rows);
            transpose_block(block_rows);
            for (int k = 0; k < TRANSPOSE_BLOCK_SIZE; k++)
                memcpy(destination + (column + k) * destination_stride + row, &block_rows[k],
                       sizeof *block_rows);
        }
    for (int64_t column = blocked_column_count; column < column_count; column++)
        for (int64_t row = 0; row < blocked_row_count; row++)
            destination[column * destination_stride + row] = source[row * source_stride + column];
    for (int64_t row = blocked_row_count; row < row_count; row++)
        for (int64_t column = 0; column < column_count; column++)
            destination[column * destination_stride + row] = source[row * source_stride + column];
}

// Sets vectors[i][lane] = runs[lane][i] for i < `count`. `is_inverse` reverses the assignment.
INLINE void transpose_lanes(bool is_inverse, Real *const runs[LANES], Vector *vectors,
                            int64_t count) {
    for (int lane = 0; lane < LANES; lane += TRANSPOSE_BLOCK_SIZE) {
        Real *run[TRANSPOSE_BLOCK_SIZE], *column = (Real *)vectors + lane;
        memcpy(run, runs + lane, sizeof run);
        int64_t i = 0;
        for (; i + TRANSPOSE_BLOCK_SIZE <= count; i += TRANSPOSE_BLOCK_SIZE) {
            TransposeRow rows[TRANSPOSE_BLOCK_SIZE];
            for (int k = 0; k < TRANSPOSE_BLOCK_SIZE; k++)
                memcpy(&rows[k], is_inverse ? column + (i + k) * LANES : run[k] + i, sizeof *rows);
            transpose_block(rows);
            for (int k = 0; k < TRANSPOSE_BLOCK_SIZE; k++)
                memcpy(is_inverse ? run[k] + i : column + (i + k) * LANES, &rows[k], sizeof *rows);
        }
        for (; i < count; i++)
            for (int k = 0; k < TRANSPOSE_BLOCK_SIZE; k++)
                *(is_inverse ? run[k] + i : column + i * LANES + k) =
                    is_inverse ? column[i * LANES + k] : run[k][i];
    }
}
