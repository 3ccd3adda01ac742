#include "core/ops/detect/prominence.h"

#include <math.h>

#include "core/base/memory.h"

// An entry of a monotonic stack: a range that ends at its maximum, with no value as high after it
// so far.
typedef struct {
    double max_value, min_value;
} StackEntry;

// Scans one row in `direction`. A peak's base on that side is the minimum since the last higher
// value.
static void update_bases(const Field *field, const Hit *peaks, int64_t count, int direction,
                         StackEntry *stack, double *bases) {
    const int64_t length = field->size[AXIS_X], start = peaks->index / length * length;
    int64_t depth = 0, next = direction > 0 ? 0 : count - 1;
    for (int64_t index = direction > 0 ? start : start + length - 1; next >= 0 && next < count;
         index += direction) {
        StackEntry entry = {field_get_value(field, index), field_get_value(field, index)};
        for (; depth > 0 && stack[depth - 1].max_value <= entry.max_value; depth--)
            entry.min_value = fmin(entry.min_value, stack[depth - 1].min_value);
        stack[depth++] = entry;
        if (index == peaks[next].index) {
            bases[next] = fmax(bases[next], entry.min_value);
            next += direction;
        }
    }
}

bool measure_prominences(const Field *field, const Hit *peaks, int64_t count, double *prominences,
                         Error *err) {
    const int64_t length = field->size[AXIS_X];
    StackEntry *stack = memory_alloc(length, sizeof *stack, err);
    if (!stack)
        return false;
    for (int64_t i = 0; i < count; i++)
        prominences[i] = -INFINITY;
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && peaks[end].index / length == peaks[first].index / length)
            end++;
        for (int direction = -1; direction <= 1; direction += 2)
            update_bases(field, peaks + first, end - first, direction, stack, prominences + first);
    }
    for (int64_t i = 0; i < count; i++)
        prominences[i] = peaks[i].value - prominences[i];
    memory_free(stack);
    return true;
}

// Each side descends at least to its base, so the search ends inside the row.
double measure_peak_width(const Field *field, const Hit *peak, double prominence) {
    const double height = peak->value - prominence / 2;
    double width = 0;
    for (int direction = -1; direction <= 1; direction += 2) {
        int64_t index = peak->index;
        while (field_get_value(field, index) > height)
            index += direction;
        const double below = field_get_value(field, index);
        width += (double)((index - peak->index) * direction);
        if (below < height)
            width -= (height - below) / (field_get_value(field, index - direction) - below);
    }
    return width;
}
