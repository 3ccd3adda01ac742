#include "io/plot/layers/trace.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/data/array/read_doubles.h"
#include "core/data/statistics/decimate.h"

static const Range EMPTY_RANGE = {INFINITY, -INFINITY};

static inline void extend_range(Range *range, double value) {
    if (!isfinite(value))
        return;
    range->low = value < range->low ? value : range->low;
    range->high = value > range->high ? value : range->high;
}

typedef struct {
    Envelope *envelope;
    DType dtype;
    int64_t length;
} Reader;

static bool accumulate_chunk(void *state, const Chunk *chunk, Error *err) {
    (void)err;
    const Reader *reader = state;
    const int64_t length = reader->length, bin_count = reader->envelope->bin_count;
    const int component_count = reader->envelope->component_count,
              size = dtype_get_size(reader->dtype);
    for (int64_t processed_count = 0; processed_count < chunk->count;) {
        const int64_t row = (chunk->first + processed_count) / length,
                      column = (chunk->first + processed_count) % length;
        const int64_t bin = get_pixel_index(column, bin_count, length);
        const int64_t remaining_in_bin = get_pixel_start(bin + 1, bin_count, length) - column;
        const int64_t count =
            min64(min64(remaining_in_bin, chunk->count - processed_count), READ_CHUNK_SIZE);
        double values[2 * READ_CHUNK_SIZE];
        dtype_convert(values, component_count == 2 ? DTYPE_C128 : DTYPE_F64,
                      (const char *)chunk->data + processed_count * size, reader->dtype, count);
        for (int component = 0; component < component_count; component++) {
            Range *slot =
                &reader->envelope->extremes[(row * component_count + component) * bin_count + bin];
            Range extremes = *slot;
            for (int64_t i = 0; i < count; i++)
                extend_range(&extremes, values[i * component_count + component]);
            *slot = extremes;
        }
        processed_count += count;
    }
    return true;
}

static int64_t count_envelope_ranges(const Envelope *envelope) {
    return multiply_sizes(multiply_sizes(envelope->row_count, envelope->component_count),
                          envelope->bin_count);
}

bool envelope_read(Envelope *envelope, Array *array, int width, Error *err) {
    const int64_t length = shape_get_last_size(&array->shape);
    *envelope = (Envelope){.row_count = array_get_element_count(array) / length,
                           .bin_count = min64(length, (int64_t)width * SUBCOLUMN_COUNT),
                           .component_count = dtype_is_complex(array->dtype) ? 2 : 1};
    const int64_t count = count_envelope_ranges(envelope);
    envelope->extremes = memory_alloc(count, sizeof *envelope->extremes, err);
    if (!envelope->extremes)
        return false;
    for (int64_t i = 0; i < count; i++)
        envelope->extremes[i] = EMPTY_RANGE;
    return array_stream(array, accumulate_chunk, &(Reader){envelope, array->dtype, length}, err);
}

void envelope_free(Envelope *envelope) {
    memory_free(envelope->extremes);
    envelope->extremes = nullptr;
}

Range envelope_get_range(const Envelope *envelope) {
    Range range = EMPTY_RANGE;
    const int64_t count = count_envelope_ranges(envelope);
    for (int64_t i = 0; i < count; i++) {
        extend_range(&range, envelope->extremes[i].low);
        extend_range(&range, envelope->extremes[i].high);
    }
    return range;
}

// With one bin per subcolumn, returns the bin's range, extended halfway across any gap to its
// neighbours.
static Range get_dense_range(const Trace *trace, int64_t subcolumn) {
    const Range bin_range = trace->extremes[subcolumn];
    Range range = bin_range;
    for (int64_t i = max64(subcolumn - 1, 0); i <= min64(subcolumn + 1, trace->bin_count - 1);
         i++) {
        if (trace->extremes[i].low > bin_range.high)
            extend_range(&range, (trace->extremes[i].low + bin_range.high) / 2);
        if (trace->extremes[i].high < bin_range.low)
            extend_range(&range, (trace->extremes[i].high + bin_range.low) / 2);
    }
    return range;
}

// With fewer samples than subcolumns, returns the range of the interpolated signal within
// `subcolumn`.
static Range get_sparse_range(const Trace *trace, int64_t subcolumn, int64_t subcolumn_count) {
    Range range = EMPTY_RANGE;
    int64_t left_indices[2];
    for (int edge = 0; edge < 2; edge++) {
        const double position =
            (double)((subcolumn + edge) * (trace->bin_count - 1)) / (double)subcolumn_count;
        left_indices[edge] = (int64_t)position;
        const double fraction = position - (double)left_indices[edge];
        const double next =
            trace->extremes[min64(left_indices[edge] + 1, trace->bin_count - 1)].low;
        extend_range(&range,
                     (1 - fraction) * trace->extremes[left_indices[edge]].low + fraction * next);
    }
    if (left_indices[1] > left_indices[0])
        extend_range(&range, trace->extremes[left_indices[1]].low);
    return range;
}

// The result is clamped to one `height` outside the area.
static float value_to_y(const Trace *trace, double value, int height) {
    const double normalized_y =
        (trace->limits.high - value) / (trace->limits.high - trace->limits.low);
    return (float)(0.5 + fmin(fmax(normalized_y, -1), 2) * (height - 1));
}

bool trace_draw(Canvas *canvas, Rect area, const Trace *trace, Error *err) {
    const int64_t subcolumn_count = (int64_t)area.width * SUBCOLUMN_COUNT;
    Span *spans = memory_alloc(subcolumn_count, sizeof *spans, err);
    if (!spans)
        return false;
    for (int64_t i = 0; i < subcolumn_count; i++) {
        const Range range = trace->bin_count == subcolumn_count
                                ? get_dense_range(trace, i)
                                : get_sparse_range(trace, i, subcolumn_count);
        spans[i] = (Span){value_to_y(trace, range.high, area.height),
                          value_to_y(trace, range.low, area.height)};
    }
    canvas_stroke_spans(canvas, area, spans, trace->thickness, trace->paint);
    memory_free(spans);
    return true;
}
