#include "core/data/statistics/quantile.h"

#include <math.h>

// Hoare's quickselect. Pivots are pseudorandom, so that no ordinary input order is slow.
double select_rank(double *values, int64_t count, int64_t rank) {
    uint64_t random_state = 1;
    for (int64_t low = 0, high = count - 1; low < high;) {
        random_state = random_state * 6364136223846793005U + 1442695040888963407U;
        const double pivot =
            values[low + (int64_t)((random_state >> 16) % (uint64_t)(high - low + 1))];
        int64_t left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (values[right] > pivot)
                right--;
            if (left <= right) {
                const double swapped_value = values[left];
                values[left++] = values[right];
                values[right--] = swapped_value;
            }
        }
        low = right < rank ? left : low;
        high = rank < left ? right : high;
    }
    return values[rank];
}

double select_next_rank(const double *values, int64_t count, int64_t rank) {
    double next = INFINITY;
    for (int64_t i = rank + 1; i < count; i++)
        next = values[i] < next ? values[i] : next;
    return next;
}

double quantile(double *values, int64_t count, double probability) {
    const double position = probability * (double)(count - 1),
                 fraction = position - floor(position);
    const int64_t rank = (int64_t)position;
    const double low = select_rank(values, count, rank);
    return fraction == 0 ? low : low + fraction * (select_next_rank(values, count, rank) - low);
}
