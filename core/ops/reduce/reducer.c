#include "core/ops/reduce/reducer.h"

#include "core/base/memory.h"
#include "core/base/progress.h"
#include "core/data/array/broadcast.h"
#include "core/data/lazy/chunks.h"
#include "core/data/lazy/strips.h"

static const ReduceKernels *get_kernels(const Reducer *self, Precision precision) {
    return FOR_DEVICE(self->context.device, reduce_get_cpu_kernels,
                      reduce_get_cuda_kernels)(precision);
}

static bool allocate_results(Reducer *self, int64_t count, bool is_complex, Error *err) {
    const Precision precision = self->context.precision;
    self->result = (Array){.dtype = get_float_dtype(is_complex, precision), .shape = {1, {count}}};
    self->secondary = (Array){.dtype = is_complex ? DTYPE_C128 : DTYPE_F64, .shape = {1, {count}}};
    self->result_data = array_alloc_on(&self->result, self->context.device, err);
    return self->result_data &&
           (!self->has_secondary ||
            (self->secondary_data = array_alloc_on(&self->secondary, self->context.device, err)));
}

// Points `job` at the results and the state of the lines from `line` on. The state covers every
// line if the reducer is incremental or uses strips, and otherwise the lines of one `outer` index.
static bool set_outputs(Reducer *self, int64_t line, Reduction *job, Error *err) {
    job->statistic = self->statistic;
    job->result_precision = self->context.precision;
    job->result = (char *)self->result_data + line * get_real_size(job->result_precision);
    job->secondary = self->has_secondary ? (double *)self->secondary_data + line : nullptr;
    if (job->is_first && job->is_last)
        return true;
    job->pitch =
        self->lines.inner * (self->is_incremental || self->uses_strips ? self->lines.outer : 1);
    job->state =
        scratch_reserve(&self->state, self->context.device,
                        multiply_sizes(job->pitch, partial_get_field_count(self->statistic) *
                                                       (int64_t)sizeof(double)),
                        err);
    if (!job->state)
        return false;
    job->state += line % job->pitch;
    return true;
}

// `chunk` is measured in reals, not in complex elements.
static bool add_chunk(Reducer *self, Chunk chunk, Precision precision, Error *err) {
    const Lines lines = self->lines;
    const ReduceKernels *kernels = get_kernels(self, precision);
    while (chunk.count > 0) {
        const Box box = box_from_range(&(Shape){3, {lines.outer, lines.length, lines.inner}},
                                       chunk.first, chunk.count);
        const int64_t *size = box.shape.size, count = shape_get_element_count(&box.shape);
        Reduction job = {.data = chunk.data,
                         .lines = {size[0], size[1], size[2]},
                         .position = self->position + (double)box.first[1],
                         .is_first = box.first[1] == 0 && !self->has_begun,
                         .is_last =
                             box.first[1] + size[1] == lines.length && !self->is_incremental};
        if (!set_outputs(self, box.first[0] * lines.inner + box.first[2], &job, err) ||
            !(self->statistic == STATISTIC_MEDIAN ? kernels->median
                                                  : kernels->accumulate)(&job, &self->scratch, err))
            return false;
        chunk = (Chunk){(const char *)chunk.data + count * get_real_size(precision),
                        chunk.first + count, chunk.count - count};
    }
    return true;
}

// Whether the rows of `array` are computed together, and `lines` are its rows or its planes'
// columns.
static bool can_use_strips(const Reducer *self, const Array *array, Lines lines) {
    const Device device = self->context.device;
    if (self->is_incremental || !array_is_computed_on(array, device) ||
        !array_prefers_tiles(array, device))
        return false;
    const TileConstraints constraints = array_get_constraints(array);
    const int64_t width = shape_get_last_size(&array->shape);
    if (constraints.layer_size <= width || constraints.granularity > 1)
        return false;
    if (lines.length == width && lines.inner == 1)
        return self->statistic != STATISTIC_MEDIAN;
    return lines.length == shape_get_size_from_end(&array->shape, 1) && lines.inner == width;
}

static bool add_strips(Reducer *self, Array *array, ProgressCounter *counter, Error *err) {
    const int64_t width = shape_get_last_size(&array->shape), bytes = array_get_tile_bytes(array);
    const int component_count = dtype_get_component_count(array->dtype);
    const ReduceKernels *kernels = get_kernels(self, dtype_get_precision(array->dtype));
    const Lines lines = self->lines;
    const bool reduces_rows = lines.inner == component_count && lines.length == width;
    RegionReader reader = {array, array->dtype, .device = self->context.device};
    bool ok = self->uses_strips = true;
    for (Region2D region = {}; ok && array_advance_strip(array, bytes, &region);
         progress_add(counter, region2d_get_element_count(&region))) {
        Reduction job = {
            .lines = {region.row_count / lines.length, lines.length,
                      region.column_count * component_count},
            .position = self->position + (reduces_rows ? (double)region.first_column : 0),
            .is_first = !reduces_rows || region.first_column == 0,
            .is_last = !reduces_rows || region.first_column + region.column_count == width};
        if (reduces_rows)
            job.lines = (Lines){region.row_count, region.column_count, component_count};
        const int64_t line = reduces_rows
                                 ? region.first_row
                                 : region.first_row / lines.length * width + region.first_column;
        job.data = region_get_2d(&reader, &region, &(int64_t){0}, err);
        ok = job.data && set_outputs(self, line * component_count, &job, err) &&
             (self->statistic == STATISTIC_MEDIAN ? kernels->median
                                                  : kernels->accumulate)(&job, &self->scratch, err);
    }
    region_reader_free(&reader);
    return ok;
}

bool reducer_add(Reducer *self, Array *array, Lines lines, Error *err) {
    const int component_count = dtype_get_component_count(array->dtype);
    const Precision precision = dtype_get_precision(array->dtype);
    ChunkReader reader = {
        .regions = {array, dtype_to_float(array->dtype), .device = self->context.device},
        .granularity = self->statistic == STATISTIC_MEDIAN ? lines.length * lines.inner : 0};
    bool ok = self->result_data ||
              allocate_results(self, lines.outer * lines.inner, component_count == 2, err);
    self->lines = lines, self->lines.inner *= component_count;
    ProgressCounter *counter =
        array->producer ? progress_open(array_get_element_count(array), "values") : nullptr;
    const bool uses_strips = can_use_strips(self, array, lines);
    ok = ok && (!uses_strips || add_strips(self, array, counter, err));
    for (Chunk chunk = {}; ok && !uses_strips && reader.position < array_get_element_count(array);
         progress_add(counter, chunk.count))
        ok = chunk_read_next(&reader, &chunk, err) &&
             add_chunk(
                 self,
                 (Chunk){chunk.data, chunk.first * component_count, chunk.count * component_count},
                 precision, err);
    progress_close(counter);
    chunk_reader_free(&reader);
    self->has_begun = self->is_incremental;
    self->position += self->is_incremental ? (double)lines.length : 0;
    return ok;
}

bool reducer_end(Reducer *self, Error *err) {
    Reduction job = {.data = self->result_data, .lines = self->lines, .is_last = true};
    job.lines.length = 0;
    return set_outputs(self, 0, &job, err) &&
           get_kernels(self, PRECISION_SINGLE)->accumulate(&job, &self->scratch, err);
}

void reducer_free(Reducer *self) {
    array_free(&self->result), array_free(&self->secondary);
    scratch_free(&self->state), scratch_free(&self->scratch);
    self->result_data = self->secondary_data = nullptr;
}

Array reducer_move_result(Array *result, Shape shape) {
    Array moved = *result;
    moved.shape = shape, moved.axes.ndim = shape.ndim;
    *result = (Array){};
    return moved;
}
