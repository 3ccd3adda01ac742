#include "core/ops/kernels/lines.h"

int64_t kernel_lines_count_taps(const Shape *shape) {
    int64_t tap_count = 0;
    for (int axis = 0; axis < shape->ndim; axis++)
        tap_count += shape->size[axis];
    return tap_count;
}

bool kernel_lines_are_separable(const Array *lines) {
    const int64_t tap_count = kernel_lines_count_taps(&lines->shape);
    const double *second_term = (const double *)lines->data + tap_count;
    for (int64_t i = 0; i < tap_count; i++)
        if (second_term[i] != 0)
            return false;
    return true;
}

void kernel_lines_expand(const Array *lines, double *weights) {
    const Shape *shape = &lines->shape;
    const int64_t tap_count = kernel_lines_count_taps(shape);
    const int64_t width = shape_get_last_size(shape);
    const int64_t row_count = shape_get_element_count(shape) / width;
    const double *first = lines->data;
    const double *second = first + tap_count;
    const int64_t last_line = tap_count - width;
    for (int64_t row = 0; row < row_count; row++) {
        double first_gain = 1;
        double second_gain = 1;
        int64_t line = last_line;
        int64_t remainder = row;
        for (int axis = shape->ndim - 2; axis >= 0; axis--) {
            line -= shape->size[axis];
            first_gain *= first[line + remainder % shape->size[axis]];
            second_gain *= second[line + remainder % shape->size[axis]];
            remainder /= shape->size[axis];
        }
        for (int64_t x = 0; x < width; x++)
            weights[row * width + x] =
                first_gain * first[last_line + x] - second_gain * second[last_line + x];
    }
}
