// The searched data, and the layout of its masks: one bit per element, with each row padded to full
// words.
#pragma once

#include "core/base/numbers.h"
#include "core/data/array/dtype.h"

enum { AXIS_Z, AXIS_Y, AXIS_X, AXES };

typedef struct {
    const void *data; // (planes, size...), real, on the device
    Precision precision;
    int dims;
    int64_t plane_count, size[AXES]; // an axis before the last `dims` has size 1
} Field;

typedef uint64_t Word;
enum { WORD_BITS = 64 };

PORTABLE int64_t count_plane_elements(const Field *field) {
    return field->size[AXIS_Z] * field->size[AXIS_Y] * field->size[AXIS_X];
}

PORTABLE int64_t count_row_words(const Field *field) {
    return (field->size[AXIS_X] + WORD_BITS - 1) >> 6;
}

PORTABLE int64_t count_plane_words(const Field *field) {
    return field->size[AXIS_Z] * field->size[AXIS_Y] * count_row_words(field);
}

PORTABLE int64_t count_field_rows(const Field *field) {
    return field->plane_count * field->size[AXIS_Z] * field->size[AXIS_Y];
}

// The count must be below 2^31, since word and row indices are divided in 32 bits.
PORTABLE int64_t count_field_words(const Field *field) {
    return field->plane_count * count_plane_words(field);
}

PORTABLE double field_get_value(const Field *field, int64_t index) {
    return field->precision == PRECISION_DOUBLE ? ((const double *)field->data)[index]
                                                : ((const float *)field->data)[index];
}

// The position of an element.
typedef struct {
    int64_t index; // flat index in the entire field
    int64_t plane, coordinates[AXES];
} Position;

// Returns the position of the first bit of `word`.
PORTABLE Position get_word_position(const Field *field, int64_t word) {
    const uint32_t words_per_row = (uint32_t)count_row_words(field),
                   height = (uint32_t)field->size[AXIS_Y], depth = (uint32_t)field->size[AXIS_Z];
    const uint32_t row = (uint32_t)word / words_per_row, slice = row / height;
    const int64_t x = (int64_t)((uint32_t)word % words_per_row) * WORD_BITS;
    const Position position = {
        row * field->size[AXIS_X] + x, slice / depth, {slice % depth, row % height, x}};
    return position;
}

PORTABLE Position get_element_position(const Field *field, int64_t index) {
    Position position = {index, index, {0, 0, 0}};
    for (int axis = AXIS_X; axis >= AXES - field->dims; axis--) {
        position.coordinates[axis] = position.plane % field->size[axis];
        position.plane /= field->size[axis];
    }
    return position;
}

// Returns whether the row (`z`, `y`) has a neighbouring row on every side.
PORTABLE bool row_is_inner(const Field *field, int64_t z, int64_t y) {
    return (field->dims < 3 || (z > 0 && z < field->size[AXIS_Z] - 1)) &&
           (field->dims < 2 || (y > 0 && y < field->size[AXIS_Y] - 1));
}

PORTABLE Field field_get_plane(const Field *field, int64_t plane) {
    Field single_plane = *field;
    const int64_t bytes = field->precision == PRECISION_DOUBLE ? sizeof(double) : sizeof(float);
    single_plane.data = (const char *)field->data + plane * count_plane_elements(field) * bytes;
    single_plane.plane_count = 1;
    return single_plane;
}

PORTABLE int count_bits(Word word) {
#ifdef __CUDA_ARCH__
    return __popcll(word);
#else
    return __builtin_popcountll(word);
#endif
}

// `word` must not be 0.
PORTABLE int find_lowest_bit(Word word) {
#ifdef __CUDA_ARCH__
    return __ffsll((long long)word) - 1;
#else
    return __builtin_ctzll(word);
#endif
}

// Returns a word with the bits `first` to `last` set, inclusive.
PORTABLE Word make_bit_range(int first, int last) {
    return ~(Word)0 << first & ~(Word)0 >> (WORD_BITS - 1 - last);
}

// Returns the first bit of each run of ones in `word`.
PORTABLE Word find_run_starts(Word word) {
    return word & ~(word << 1);
}

PORTABLE Word find_run_ends(Word word) {
    return word & ~(word >> 1);
}
