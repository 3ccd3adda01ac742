#include "core/ops/squeeze/squeeze.h"

#include "core/base/memory.h"
#include "core/data/lazy/tiling.h"
#include "core/data/statistics/red_noise.h"
#include "core/device_memory.h"
#include "core/ops/squeeze/kernels.h"

typedef struct {
    StripProducer maker;
    Context context;
    Array transforms[2], scales;
    Scratch strips[2];
    SqueezeJob job;
} Squeezer;

static bool compute_strip(StripProducer *maker, const Strip *strip, Error *err) {
    Squeezer *self = (Squeezer *)maker;
    const Device device = self->context.device;
    const Region2D region = {strip->plane * maker->row_count, strip->plane_count * maker->row_count,
                             strip->first_column, strip->column_count};
    for (int i = 0; i < 2; i++) {
        if (!scratch_reserve(
                &self->strips[i], device,
                region2d_get_element_count(&region) * dtype_get_size(maker->producer.dtype), err) ||
            !coefficients_compute_coarse(&self->transforms[i], &region, self->strips[i].data,
                                         &self->job.coarse, err))
            return false;
    }
    self->job.unweighted = self->strips[0].data, self->job.weighted = self->strips[1].data;
    self->job.strip = *strip;
    return FOR_DEVICE(device, squeeze_get_cpu_kernels,
                      squeeze_get_cuda_kernels)(self->context.precision)
        ->run(&self->job, err);
}

static void destroy_squeezer(StripProducer *maker) {
    Squeezer *self = (Squeezer *)maker;
    for (int i = 0; i < 2; i++)
        array_free(&self->transforms[i]), scratch_free(&self->strips[i]);
    array_free(&self->scales);
    memory_free(self);
}

static bool measure_scales(Squeezer *self, const Array *signal, Error *err) {
    const int64_t side_count = dtype_get_component_count(signal->dtype);
    const int64_t channel_count =
        array_get_element_count(signal) / shape_get_last_size(&signal->shape);
    self->scales = (Array){.dtype = DTYPE_F64, .shape = {2, {channel_count, side_count}}};
    if (!array_alloc(&self->scales, err))
        return false;
    double *scales = self->scales.data;
#pragma omp parallel for if (channel_count > 1)
    for (int64_t channel = 0; channel < channel_count; channel++) {
        const double max_deviation = red_noise_fit(signal, channel).max_deviation;
        scales[channel * side_count] = scales[(channel + 1) * side_count - 1] =
            max_deviation > 0 ? 1 / max_deviation : 0;
    }
    self->job.scales = array_move_to_device(&self->scales, DTYPE_F64, self->context.device, err);
    return self->job.scales != nullptr;
}

// Reassignment within a column preserves the column's sum, so the residual is unchanged.
static bool make_transforms(Squeezer *self, const CoefficientSource *source, Array *residual,
                            Error *err) {
    Array *signal = source->signal, copy = {.dtype = signal->dtype, .shape = signal->shape};
    if (!array_load(signal, err) || !measure_scales(self, signal, err) || !array_alloc(&copy, err))
        return false;
    memory_copy(copy.data, signal->data, array_get_byte_count(signal));
    CwtParams params = *source->params;
    params.is_frequency_weighted = true;
    const CoefficientSource weighted = {&params, source->rows, source->context, .signal = &copy};
    const bool ok = coefficients_attach(source, &self->transforms[0], residual, err) &&
                    coefficients_attach(&weighted, &self->transforms[1], nullptr, err);
    array_free(&copy);
    return ok;
}

bool squeeze_attach(const CoefficientSource *source, Array *cfs, Array *residual, Error *err) {
    Squeezer *self = memory_alloc(1, sizeof *self, err);
    if (!self)
        return false;
    const int64_t row_count = source->rows->count;
    *self = (Squeezer){.maker = {.compute_strip = compute_strip, .destroy = destroy_squeezer},
                       .context = *source->context,
                       .job = {.row_count = row_count,
                               .voices = source->rows->voices,
                               .gain = 1 / source->constant}};
    if (!make_transforms(self, source, residual, err)) {
        destroy_squeezer(&self->maker);
        return false;
    }
    const Array *unweighted = self->transforms;
    const TileConstraints constraints = array_get_constraints(unweighted);
    const Device device = array_get_device(unweighted);
    cfs->dtype = unweighted->dtype, cfs->shape = unweighted->shape,
    cfs->axes.ndim = unweighted->shape.ndim;
    const int64_t column_bytes = row_count * dtype_get_size(cfs->dtype);
    const int64_t min_columns =
        min64(constraints.min_columns, device_get_available_bytes(device) / 8 / column_bytes);
    self->maker.requires_full_planes =
        constraints.granularity > 0 || array_get_constraints(&self->transforms[1]).granularity > 0;
    self->maker.max_column_count =
        round_up(max64(array_get_tile_bytes(unweighted) / column_bytes, min_columns) + 1, 32);
    strips_attach(&self->maker, cfs, row_count, device);
    cfs->producer->constraints.min_columns = constraints.min_columns;
    return true;
}
