#include "core/ops/pca/pca.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/dataset/matrices.h"
#include "core/data/source/source_unit.h"
#include "core/device_memory.h"
#include "core/linalg/dense.h"
#include "core/machine.h"

enum { BLOCK_ELEMENT_COUNT = 1 << 19, MIN_BLOCK_LENGTH = 512, MAX_CHANNEL_COUNT = 8192 };

// The input is viewed as (outer_count, variable_count, inner), and is processed in blocks of
// (variable_count, block_length).
typedef struct {
    Array *input;
    Device device;
    int64_t outer_count, variable_count, inner, count, block_length;
    int part_count;
    DType double_dtype;
    double *means, *block; // on the host
    bool *is_masked;       // (outer_count, inner): whether any variable is missing; or nullptr.
    int64_t sample_count;  // The number of unmasked samples.
    Scratch uploaded_block, matrix_scratch, projected;
} PcaState;

static int find_variable_axis(const Array *array) {
    const int freq_axis = axes_find(&array->axes, ROLE_FREQ);
    if (freq_axis >= 0 && axes_get_from_end(&array->axes, 0)->role == ROLE_TIME)
        return freq_axis;
    const Axes *axes = &array->axes;
    const bool has_images = axes_find(axes, ROLE_Y) >= 0 && axes_find(axes, ROLE_X) >= 0;
    const bool has_channels = axes_find(axes, ROLE_CHANNEL) >= 0;
    return (int)max64(0, axes_find(axes, has_images && !has_channels ? ROLE_TIME : ROLE_CHANNEL));
}

Cost pca_estimate_cost(const PcaParams *params, const Dataset *dataset, const Context *context) {
    const Array *array = dataset_get_main(dataset);
    const double variable_count = (double)array->shape.size[find_variable_axis(array)],
                 value_count = (double)array_get_element_count(array),
                 operation_count = 2 * value_count *
                                       (variable_count +
                                        (params->count ? (double)params->count : variable_count)) +
                                   4 * pow(variable_count, 3);
    return (Cost){.cpu = operation_count / CPU_ALGEBRA_RATE / context_get_thread_count(context),
                  .cuda = operation_count / CUDA_ALGEBRA_RATE,
                  .cuda_transfer = estimate_transfer_seconds(value_count * 24),
                  .cuda_setup = CUDA_ALGEBRA_STARTUP_SECONDS};
}

typedef struct {
    int64_t plane, first, length;
} Block;

static bool advance_block(const PcaState *self, Block *block) {
    block->first += block->length;
    if (block->first == self->inner)
        block->plane++, block->first = 0;
    block->length = min64(self->block_length, self->inner - block->first);
    return block->plane < self->outer_count;
}

static char *get_row_address(const PcaState *self, const Array *array, int64_t row_count,
                             int64_t row, const Block *block) {
    return (char *)array->data + ((block->plane * row_count + row) * self->inner + block->first) *
                                     dtype_get_size(array->dtype);
}

static double *convert_row_to_double(const PcaState *self, int64_t variable, const Block *block) {
    double *row = self->block + variable * block->length * self->part_count;
    dtype_convert(row, self->double_dtype,
                  get_row_address(self, self->input, self->variable_count, variable, block),
                  self->input->dtype, block->length);
    return row;
}

static void fill_masked(const PcaState *self, const Block *block, double value, double *row) {
    for (int64_t i = 0; self->is_masked && i < block->length * self->part_count; i++)
        if (self->is_masked[block->plane * self->inner + block->first + i / self->part_count])
            row[i] = value;
}

static bool find_masked_samples(PcaState *self, Error *err) {
    self->sample_count = self->outer_count * self->inner;
    if (!self->input->has_missing_values)
        return true;
    self->is_masked = memory_alloc_zeroed(self->sample_count, sizeof *self->is_masked, err);
    if (!self->is_masked)
        return false;
    for (Block block = {}; advance_block(self, &block);) {
        bool *is_masked = self->is_masked + block.plane * self->inner + block.first;
        for (int64_t variable = 0; variable < self->variable_count; variable++) {
            const double *row = convert_row_to_double(self, variable, &block);
            for (int64_t i = 0; i < block.length * self->part_count; i++)
                is_masked[i / self->part_count] |= !isfinite(row[i]);
        }
    }
    for (int64_t i = 0; i < self->outer_count * self->inner; i++)
        self->sample_count -= self->is_masked[i];
    return self->sample_count >= 2 ||
           fail(err, "pca requires 2 samples with no missing value, got %" PRId64,
                self->sample_count);
}

// Sums differences from the first sample, so that the mean of a constant is exact.
static void compute_means(const PcaState *self) {
    const int part_count = self->part_count;
    double *first_values = self->means + self->variable_count * part_count;
    int64_t first = 0;
    while (self->is_masked && self->is_masked[first])
        first++;
    const Block first_sample = {first / self->inner, first % self->inner, 1};
    for (int64_t variable = 0; variable < self->variable_count; variable++)
        memcpy(first_values + variable * part_count,
               convert_row_to_double(self, variable, &first_sample),
               part_count * sizeof *first_values);
    for (Block block = {}; advance_block(self, &block);)
#pragma omp parallel for if (self->variable_count * block.length > 1 << 16)
        for (int64_t variable = 0; variable < self->variable_count; variable++) {
            double *row = convert_row_to_double(self, variable, &block);
            for (int64_t i = 0; i < block.length * part_count; i++)
                row[i] -= first_values[variable * part_count + (i & (part_count - 1))];
            fill_masked(self, &block, 0, row);
            for (int part = 0; part < part_count; part++) {
                double sum = 0;
#pragma omp simd reduction(+ : sum)
                for (int64_t i = 0; i < block.length; i++)
                    sum += row[i * part_count + part];
                self->means[variable * part_count + part] += sum;
            }
        }
    for (int64_t i = 0; i < self->variable_count * part_count; i++)
        self->means[i] = first_values[i] + self->means[i] / (double)self->sample_count;
}

// Subtracts the means from `block`, and returns its device address; or nullptr on failure.
static const double *center_block(PcaState *self, const Block *block, Error *err) {
    const int part_count = self->part_count;
    const int64_t bytes = self->variable_count * block->length * dtype_get_size(self->double_dtype);
#pragma omp parallel for if (self->variable_count * block->length > 1 << 16)
    for (int64_t variable = 0; variable < self->variable_count; variable++) {
        double *row = convert_row_to_double(self, variable, block);
        for (int64_t i = 0; i < block->length * part_count; i++)
            row[i] -= self->means[variable * part_count + (i & (part_count - 1))];
        fill_masked(self, block, 0, row);
    }
    return device_upload(self->device, self->block, bytes, &self->uploaded_block, err);
}

// Fills `vectors` and `variances`, and adds the variance of all components to `*total_variance`.
static bool compute_principal_axes(PcaState *self, double *vectors, double *variances,
                                   double *total_variance, Error *err) {
    const int64_t order = self->variable_count,
                  bytes = multiply_sizes(order * order, dtype_get_size(self->double_dtype));
    double *covariance = memory_alloc(bytes, 1, err),
           *sums = covariance ? scratch_reserve(&self->matrix_scratch, self->device, bytes, err)
                              : nullptr;
    GemmJob job = {.out = sums,
                   .row_count = order,
                   .column_count = order,
                   .component_count = self->part_count,
                   .scale = 1 / (double)(self->sample_count - 1)};
    bool ok = sums != nullptr;
    for (Block block = {}; ok && advance_block(self, &block); job.output_scale = 1) {
        job.a.data = center_block(self, &block, err), job.b = (GemmOperand){job.a.data, true},
        job.inner = block.length;
        ok = job.a.data && get_dense_algebra(self->device)->multiply(&job, err);
    }
    ok = ok && device_read(self->device, covariance, sums, bytes, err);
    for (int64_t i = 0; ok && i < order; i++)
        *total_variance += covariance[i * (order + 1) * self->part_count];
    // cuSOLVER takes longer to load than LAPACK does for a small matrix.
    ok = ok &&
         (isnormal(*total_variance) ||
          fail(err, *total_variance == 0 ? "it is constant, so it has no components"
                                         : "its variance is beyond double precision")) &&
         dense_find_extreme_eigenpairs(order > 512 ? self->device : DEVICE_CPU,
                                       (Eigenproblem){covariance, variances, vectors, 1, order, 0,
                                                      self->count, self->part_count},
                                       false, err);
    for (int64_t k = 0; ok && k < self->count; k++)
        normalize_vector_phases(vectors + k * order * self->part_count, order, 1, self->part_count);
    memory_free(covariance);
    return ok;
}

static bool project_samples(PcaState *self, const double *vectors, const double *whitening,
                            Array *result, Error *err) {
    const int64_t element_size = dtype_get_size(self->double_dtype);
    GemmJob job = {.a.data = self->matrix_scratch.data,
                   .row_count = self->count,
                   .inner = self->variable_count,
                   .component_count = self->part_count,
                   .scale = 1,
                   .out = scratch_reserve(&self->projected, self->device,
                                          self->count * self->block_length * element_size, err)};
    bool ok = job.out && array_alloc(result, err) &&
              device_write(self->device, self->matrix_scratch.data, vectors,
                           self->count * self->variable_count * element_size, err);
    for (Block block = {}; ok && advance_block(self, &block);) {
        job.b.data = center_block(self, &block, err), job.column_count = block.length;
        ok = job.b.data && get_dense_algebra(self->device)->multiply(&job, err) &&
             device_read(self->device, self->block, job.out,
                         self->count * block.length * element_size, err);
        for (int64_t k = 0; ok && k < self->count; k++) {
            double *row = self->block + k * block.length * self->part_count;
            const double gain = whitening ? 1 / sqrt(whitening[k]) : 1;
            for (int64_t i = 0; whitening && i < block.length * self->part_count; i++)
                row[i] *= gain;
            fill_masked(self, &block, NAN, row);
            dtype_convert(get_row_address(self, result, self->count, k, &block), result->dtype, row,
                          self->double_dtype, block.length);
        }
    }
    return ok;
}

// Rejects a component whose variance is only rounding error, which whitening would amplify to unit
// variance.
static bool check_rank(const PcaState *self, const double *variances, Error *err) {
    const bool is_single = !dtype_is_integer(self->input->dtype) &&
                           dtype_get_precision(self->input->dtype) == PRECISION_SINGLE;
    const double rounding_variance = variances[0] * (double)self->variable_count *
                                     (is_single ? pow(FLT_EPSILON, 2) : DBL_EPSILON);
    for (int64_t k = 1; k < self->count; k++)
        if (variances[k] <= rounding_variance)
            return fail(err,
                        "component %" PRId64 " has no variance to whiten; use --count %" PRId64,
                        k + 1, k);
    return true;
}

static bool init_state(PcaState *self, const PcaParams *params, const Context *context,
                       Error *err) {
    const Array *input = self->input;
    const int axis_index = find_variable_axis(input);
    const bool is_unnamed = axes_get_family(&input->axes) == FAMILY_UNNAMED;
    if (input->shape.ndim < 2 || input->shape.size[axis_index] < 2 ||
        (axes_are_spatial_grid(&input->axes) && input->shape.ndim == 2))
        return fail(err, "pca needs several channels or frames, and its shape is %s",
                    format_shape(&input->shape).text);
    self->variable_count = input->shape.size[axis_index], self->outer_count = self->inner = 1;
    for (int axis = 0; axis < input->shape.ndim; axis++)
        *(axis < axis_index ? &self->outer_count : &self->inner) *=
            axis == axis_index ? 1 : input->shape.size[axis];
    const int64_t sample_count = self->outer_count * self->inner,
                  max_count = min64(self->variable_count, sample_count);
    self->count = params->count ? params->count : max_count;
    if (sample_count < 2 || self->count > max_count)
        return fail(
            err, "%" PRId64 " channels of %" PRId64 " sample%s do not have %" PRId64 " component%s",
            self->variable_count, sample_count, sample_count == 1 ? "" : "s", self->count,
            self->count == 1 ? "" : "s");
    if (self->variable_count > MAX_CHANNEL_COUNT)
        return fail(err, "it has %" PRId64 " channels, and pca takes %d at most%s",
                    self->variable_count, MAX_CHANNEL_COUNT,
                    is_unnamed ? "; if its columns are the channels, add --axes time,channel" : "");
    if (is_unnamed && input->shape.ndim == 2 && self->variable_count > sample_count &&
        context->dims != 1)
        return fail(err,
                    "shape %s is ambiguous: add --axes time,channel if the columns are the "
                    "channels, or --axes channel,time if the rows are",
                    format_shape(&input->shape).text);
    self->part_count = dtype_get_component_count(input->dtype),
    self->double_dtype = self->part_count == 2 ? DTYPE_C128 : DTYPE_F64;
    self->block_length =
        min64(self->inner, max64(MIN_BLOCK_LENGTH, BLOCK_ELEMENT_COUNT / self->variable_count));
    self->means =
        memory_alloc_zeroed(2 * self->variable_count, dtype_get_size(self->double_dtype), err);
    self->block = self->means ? memory_alloc(self->variable_count * self->block_length,
                                             dtype_get_size(self->double_dtype), err)
                              : nullptr;
    return self->block && array_load(self->input, err) && find_masked_samples(self, err);
}

static void name_components(Dataset *dataset, int axis_index, bool whitens) {
    Array *array = dataset_get_main(dataset);
    Axes *axes = &array->axes;
    if (axes_get_family(axes) == FAMILY_UNNAMED && axes->ndim <= 3 && axis_index == 0)
        *axes = axes->ndim == 2 ? make_signal_axes(2, axes->items[1]) : make_spatial_axes(3, 2);
    if (axes->ndim == 2 && axes->items[1].role == ROLE_NONE)
        axes->items[1].role = ROLE_TIME;
    axes->items[axis_index] =
        (Axis){.role = ROLE_CHANNEL, .labels = dataset_adopt_json(dataset, json_array())};
    for (int64_t k = 1; k <= array->shape.size[axis_index]; k++)
        json_array_append_new(axes->items[axis_index].labels, json_sprintf("pc%" PRId64, k));
    axes->values.quantity = QUANTITY_PLAIN, axes->values.labels = nullptr;
    if (whitens) {
        unit_set(axes->values.unit, "");
        dataset_invalidate_source_unit(dataset);
    }
    snprintf(array->name, sizeof array->name, "data");
    dataset_clear_bit_depth(dataset);
    dataset_drop_unrelated_arrays(dataset);
}

static bool add_auxiliary_array(Dataset *dataset, const char *name, Array *array, DType dtype,
                                Error *err) {
    const Array *existing = dataset_find(dataset, name);
    if (existing)
        dataset_remove(dataset, (int)(existing - dataset->arrays));
    return array_cast(array, dtype, err) && dataset_adopt(dataset, name, array, err);
}

bool pca_run(const PcaParams *params, Dataset *dataset, const Context *context, Error *err) {
    // The rows of a spectrogram or a scalogram are treated as ordinary variables.
    if (!dataset->column_count && axes_find(&dataset_get_main(dataset)->axes, ROLE_FREQ) >= 0)
        dataset_clear_transform(dataset);
    PcaState self = {dataset_get_main(dataset), .device = context->device};
    if (dataset_has_pages_last(dataset) && axes_get_family(&self.input->axes) == FAMILY_UNNAMED &&
        axes_find(&self.input->axes, ROLE_CHANNEL) < 0)
        return fail(err,
                    "shape %s of a MAT variable is ambiguous: add --dims 2 if the pages are the "
                    "channels, or name the channel axis with --axes",
                    format_shape(&self.input->shape).text);
    bool ok = dataset_require_plain(dataset, err) && init_state(&self, params, context, err);
    const int axis_index = find_variable_axis(self.input);
    const DType dtype = get_float_dtype(self.part_count == 2, context->precision);
    Array vectors = {.dtype = self.double_dtype, .shape = {2, {self.count, self.variable_count}}},
          variances = {.dtype = DTYPE_F64, .shape = {1, {self.count}}},
          components = {.dtype = dtype, .shape = self.input->shape};
    components.shape.size[axis_index] = self.count;
    double total_variance = 0;
    if (ok)
        compute_means(&self);
    ok = ok && array_alloc(&vectors, err) && array_alloc(&variances, err) &&
         compute_principal_axes(&self, vectors.data, variances.data, &total_variance, err) &&
         (!params->whitens || check_rank(&self, variances.data, err)) &&
         project_samples(&self, vectors.data, params->whitens ? variances.data : nullptr,
                         &components, err);
    if (ok) {
        for (double *ratio = variances.data; ratio < (double *)variances.data + self.count; ratio++)
            *ratio = fmax(*ratio / total_variance, 0);
        array_move_elements(self.input, &components);
        name_components(dataset, axis_index, params->whitens);
    }
    ok = ok && add_auxiliary_array(dataset, "vectors", &vectors, dtype, err) &&
         add_auxiliary_array(dataset, "variance", &variances, DTYPE_F64, err);
    array_free(&vectors), array_free(&variances), array_free(&components);
    scratch_free(&self.uploaded_block), scratch_free(&self.matrix_scratch),
        scratch_free(&self.projected);
    memory_free(self.means), memory_free(self.block);
    memory_free(self.is_masked);
    return ok;
}

const Array *pca_get_variance_ratios(const Dataset *dataset) {
    const Array *ratios = dataset_find(dataset, "variance"), *main = dataset_get_main(dataset);
    const json_t *labels = main->axes.items[find_variable_axis(main)].labels;
    const char *first_label = json_string_value(json_array_get(labels, 0));
    return ratios && ratios->data && ratios->dtype == DTYPE_F64 && !dataset->transform &&
                   first_label && strcmp(first_label, "pc1") == 0 &&
                   array_get_element_count(ratios) == (int64_t)json_array_size(labels)
               ? ratios
               : nullptr;
}
