#include "core/ops/xcorr/highpass.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/data/array/view.h"

// An entry of a summed-area table, over the valid pixels above and to the left of a corner.
typedef struct {
    double sum, count;
} AreaSum;

static void build_area_table(const double *pixels, int64_t height, int64_t width, AreaSum *table) {
    for (int64_t y = 0; y < height; y++) {
        const AreaSum *above = table + y * (width + 1) + 1;
        AreaSum *current = table + (y + 1) * (width + 1) + 1;
        AreaSum row = {};
        for (int64_t x = 0; x < width; x++) {
            if (isfinite(pixels[y * width + x])) {
                row.sum += pixels[y * width + x];
                row.count++;
            }
            current[x] = (AreaSum){above[x].sum + row.sum, above[x].count + row.count};
        }
    }
}

bool xcorr_highpass_slices(Array *slices, int64_t radius, Error *err) {
    // A window with more missing pixels is asymmetric, so its mean does not cancel a gradient.
    const double min_valid_fraction = 0.8;
    const int64_t height = slices->shape.size[1];
    const int64_t width = slices->shape.size[2];
    const int64_t side = 2 * radius + 1;
    AreaSum *table = memory_alloc_zeroed((height + 1) * (width + 1), sizeof *table, err);
    if (!table)
        return false;
    // In place: the output index never passes the input index.
    double *out = slices->data;
    for (int64_t z = 0; z < slices->shape.size[0]; z++) {
        const double *pixels = (const double *)slices->data + z * height * width;
        build_area_table(pixels, height, width, table);
        for (int64_t y = 0; y + side <= height; y++) {
            const AreaSum *top = table + y * (width + 1);
            const AreaSum *bottom = top + side * (width + 1);
            for (int64_t x = 0; x + side <= width; x++) {
                const int64_t end = x + side;
                const double sum = bottom[end].sum - bottom[x].sum - top[end].sum + top[x].sum;
                const double count =
                    bottom[end].count - bottom[x].count - top[end].count + top[x].count;
                const bool is_valid = count >= min_valid_fraction * (double)(side * side);
                const double detail =
                    is_valid ? pixels[(y + radius) * width + x + radius] - sum / count : NAN;
                slices->has_missing_values |= isnan(detail);
                *out++ = detail;
            }
        }
    }
    memory_free(table);
    slices->shape.size[1] -= 2 * radius;
    slices->shape.size[2] -= 2 * radius;
    return true;
}

double xcorr_estimate_correlation_area(const Array *slices) {
    const double *values = slices->data;
    const int64_t count = array_get_element_count(slices);
    double area = 1;
    for (int axis = 0; axis < slices->shape.ndim; axis++) {
        const int64_t stride = shape_get_stride(&slices->shape, axis);
        double products = 0;
        double squares = 0;
        for (int64_t i = stride; i < count; i++) {
            if (isnan(values[i] + values[i - stride]))
                continue;
            products += 2 * values[i] * values[i - stride];
            squares += values[i] * values[i] + values[i - stride] * values[i - stride];
        }
        if (products <= 0)
            continue;
        // The sum of the squared autocorrelation, for a Gaussian with this value at lag 1.
        const double length = sqrt(M_PI_2 / fabs(log(products / squares)));
        area *= fmax(1, fmin(length, (double)slices->shape.size[axis]));
    }
    return area;
}
