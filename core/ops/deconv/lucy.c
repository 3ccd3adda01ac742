#include "core/ops/deconv/lucy.h"

#include <float.h>
#include <math.h>
#include <string.h>

static int64_t count_elements(const int64_t *sizes) {
    return conv_multiply_sizes(sizes, 0, PAD_AXES);
}

static int64_t count_bytes(const Lucy *self, const int64_t *sizes) {
    return count_elements(sizes) * get_real_size(self->context.precision);
}

static bool pad_or_crop(const Lucy *self, Padding job, const int64_t *in, const int64_t *out,
                        Error *err) {
    job.plane_count = 1;
    memcpy(job.in, in, sizeof job.in), memcpy(job.out, out, sizeof job.out);
    return pad_planes(&job, self->context.precision, self->context.device, err);
}

// Pads the data to the blur's size. They are read from `correction`, which is scratch between
// steps.
static bool pad_data(Lucy *self, Error *err) {
    return pad_or_crop(self, (Padding){.from = self->correction.data, .to = self->data.data},
                       self->shape.data, self->blur->data, err);
}

bool lucy_open(Lucy *self, const BlurShape *shape, const Context *context, Error *err) {
    const Device device = context->device;
    *self = (Lucy){
        *context,
        FOR_DEVICE(device, deconv_get_cpu_kernels, deconv_get_cuda_kernels)(context->precision),
        *shape, .blur = blur_create(shape, context, err)};
    Scratch *const arrays[] = {&self->data,     &self->ratio,      &self->prediction,
                               &self->estimate, &self->correction, &self->coverage};
    bool ok = self->blur != nullptr;
    for (int i = 0; ok && i < COUNT_OF(arrays); i++)
        ok = scratch_reserve(arrays[i], device,
                             count_bytes(self, i < 2 ? self->blur->data : self->blur->estimate),
                             err);
    return ok &&
           self->kernels->fill_array(self->correction.data, count_elements(shape->data), 1, err) &&
           pad_data(self, err) &&
           self->blur->run(self->blur, true, self->data.data, self->coverage.data, err);
}

bool lucy_begin(Lucy *self, const void *data, double mean, double max_value, Error *err) {
    const int64_t count = count_elements(self->blur->estimate);
    const bool is_single = self->context.precision == PRECISION_SINGLE;
    self->floor =
        is_single ? fmax(max_value * FLT_EPSILON, FLT_MIN) : fmax(max_value * DBL_EPSILON, DBL_MIN);
    return device_write(self->context.device, self->correction.data, data,
                        count_bytes(self, self->shape.data), err) &&
           pad_data(self, err) &&
           self->kernels->fill_array(self->prediction.data, count, mean, err) &&
           self->kernels->fill_array(self->estimate.data, count, mean, err);
}

bool lucy_step(Lucy *self, double momentum, Error *err) {
    Blur *blur = self->blur;
    const LucyRatio ratio = {self->data.data, self->ratio.data, count_elements(blur->data),
                             self->floor};
    const LucyUpdate update = {self->correction.data,          self->coverage.data,
                               self->prediction.data,          self->estimate.data,
                               count_elements(blur->estimate), momentum};
    return blur->run(blur, false, self->prediction.data, self->ratio.data, err) &&
           self->kernels->compute_ratio(&ratio, err) &&
           blur->run(blur, true, self->ratio.data, self->correction.data, err) &&
           self->kernels->update_estimate(&update, err);
}

bool lucy_end(Lucy *self, void *out, Error *err) {
    Padding crop = {.from = self->estimate.data, .to = self->correction.data};
    for (int reverse_index = 0; reverse_index < PAD_AXES; reverse_index++)
        crop.origin[reverse_index] = self->shape.history[reverse_index];
    return pad_or_crop(self, crop, self->blur->estimate, self->shape.data, err) &&
           device_read(self->context.device, out, crop.to, count_bytes(self, self->shape.data),
                       err);
}

void lucy_close(Lucy *self) {
    if (self->blur)
        self->blur->destroy(self->blur);
    scratch_free(&self->data), scratch_free(&self->ratio), scratch_free(&self->prediction);
    scratch_free(&self->estimate), scratch_free(&self->correction), scratch_free(&self->coverage);
    *self = (Lucy){};
}
