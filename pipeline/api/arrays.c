// Arrays that cross the public interface without a copy.
#include <inttypes.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/cuda/gpu.h"
#include "core/data/array/buffer.h"
#include "pipeline/api/dataset.h"
#include "pipeline/api/error.h"

static_assert(GSIG_MAX_DIMS == MAX_DIMS && sizeof(GsigArrayInfo){}.name == MAX_NAME);
static_assert((int)GSIG_FLOAT32 == DTYPE_F32 && (int)GSIG_COMPLEX128 == DTYPE_COUNT - 1);
static_assert((int)GSIG_DEVICE_CPU == DEVICE_CPU && (int)GSIG_DEVICE_CUDA == DEVICE_CUDA);

static bool validate_name(const Dataset *dataset, const char *name, Error *err) {
    // The name is stored in JSON, which requires UTF-8. Files reserve "meta" for the metadata.
    json_t *text = json_string(name);
    const bool is_valid = text && *name && strlen(name) < MAX_NAME && strcmp(name, "meta") != 0;
    json_decref(text);
    if (!is_valid)
        return fail_usage(err, "name must be 1 to %d bytes of UTF-8, and not 'meta'", MAX_NAME - 1);
    if (dataset_find(dataset, name))
        return fail_usage(err, "the dataset already has an array '%s'", name);
    return true;
}

static bool validate_layout(const GsigArray *array, Shape *shape, Error *err) {
    if ((unsigned)array->dtype >= DTYPE_COUNT)
        return fail_usage(err, "dtype=%d is not a GsigDType", (int)array->dtype);
    if (array->ndim < 0 || array->ndim > MAX_DIMS)
        return fail_usage(err, "ndim=%d is not from 0 to %d", array->ndim, MAX_DIMS);
    *shape = (Shape){.ndim = array->ndim};
    for (int i = 0; i < array->ndim; i++) {
        if (array->shape[i] < 0)
            return fail_usage(err, "shape[%d]=%" PRId64 " is negative", i, array->shape[i]);
        shape->size[i] = array->shape[i];
    }
    const int element_size = dtype_get_size((DType)array->dtype);
    const int64_t byte_count = multiply_sizes(shape_get_element_count(shape), element_size);
    if (byte_count < 0)
        return fail_usage(err, "the size of shape %s overflows", format_shape(shape).text);
    if (!array->data && byte_count > 0)
        return fail_usage(err, "data is NULL");
    return true;
}

static bool validate_device_type(GsigDeviceType device, Error *err) {
    if (device == GSIG_DEVICE_CPU || device == GSIG_DEVICE_CUDA)
        return true;
    return fail_usage(err, "device=%d is not a GsigDeviceType", (int)device);
}

static bool open_import_device(GsigDataset *self, const GsigArray *array, Error *err) {
    if (!validate_device_type(array->device, err))
        return false;
    if (array->device == GSIG_DEVICE_CPU)
        return true;
    const int current_index = public_dataset_get_gpu(self);
    if (array->device_index < 0)
        return fail_usage(err, "device_index=%d is negative", array->device_index);
    if (current_index >= 0 && current_index != array->device_index)
        return fail_usage(err, "the array is on cuda:%d, but the dataset's others are on cuda:%d",
                          array->device_index, current_index);
    if (!gpu_open(array->device_index, err))
        return false;
    self->gpu_index = array->device_index;
    return true;
}

static bool is_aligned(const GsigArray *array) {
    enum { GPU_ALIGNMENT = 16 }; // Kernels load vectors of this many bytes.
    const int alignment =
        array->device == GSIG_DEVICE_CUDA ? GPU_ALIGNMENT : dtype_get_size((DType)array->dtype);
    return (uintptr_t)array->data % alignment == 0;
}

// Copies single bytes, since the GPU cannot load a misaligned element. The caller's memory is
// released only after the copy has finished.
static bool copy_misaligned(Array *array, Error *err) {
    Array bytes = {.dtype = DTYPE_U8, .shape = {1, {array_get_byte_count(array)}}};
    array_set_buffer(&bytes, buffer_ref(array->buffer));
    bool ok = array_make_writable_on(&bytes, DTYPE_U8, array_get_device(array), err) != nullptr;
    if (ok)
        ok = gpu_synchronize(err);
    if (ok) {
        array_free(array);
        array_set_buffer(array, buffer_ref(bytes.buffer));
    }
    array_free(&bytes);
    return ok;
}

// Sets `*is_owned` once a buffer is responsible for releasing `array`.
static bool import_array(GsigDataset *self, const char *name, const GsigArray *array,
                         bool *is_owned, Error *err) {
    Shape shape;
    if (!validate_name(&self->data, name, err))
        return false;
    if (!validate_layout(array, &shape, err))
        return false;
    if (!public_dataset_materialize(self, err))
        return false;
    if (!open_import_device(self, array, err))
        return false;
    Buffer *buffer =
        buffer_wrap((Device)array->device, array->data, array->release, array->owner, err);
    if (!buffer)
        return false;
    *is_owned = true;
    Array wrapped = {.dtype = (DType)array->dtype, .shape = shape};
    array_set_buffer(&wrapped, buffer);
    bool ok = true;
    if (!is_aligned(array))
        ok = copy_misaligned(&wrapped, err);
    if (ok)
        ok = dataset_adopt(&self->data, name, &wrapped, err) != nullptr;
    array_free(&wrapped);
    return ok;
}

GsigStatus gsig_dataset_import_array(GsigDataset *dataset, const char *name, const GsigArray *array,
                                     GsigError *error) {
    Error err;
    Call call;
    bool is_owned = false;
    bool ok = public_dataset_enter(dataset, &call, &err);
    if (ok) {
        ok = import_array(dataset, name ? name : "data", array, &is_owned, &err);
        public_dataset_leave(dataset, &call);
    }
    if (!is_owned && array->release)
        array->release(array->owner);
    return error_export(ok, &err, error);
}

// An exported array is owned by a separate dataset, which holds only that array.
static void release_exported_array(void *owner) {
    gsig_dataset_unref(owner);
}

static bool share_array(const GsigDataset *self, const Array *source, GsigDataset *owner,
                        GsigDeviceType device, GsigArray *array, Error *err) {
    Array *copy = dataset_add(&owner->data, source->name, source->dtype, source->shape, err);
    if (!copy)
        return false;
    array_set_buffer(copy, buffer_ref(source->buffer));
    if (array_get_device(copy) != (Device)device) {
        if (!gpu_open(self->gpu_index, err))
            return false;
        if (!array_move_to_device(copy, copy->dtype, (Device)device, err))
            return false;
        if (!gpu_synchronize(err))
            return false;
    }
    *array = (GsigArray){.data = array_get_address(copy),
                         .dtype = (GsigDType)copy->dtype,
                         .ndim = copy->shape.ndim,
                         .device = device,
                         .device_index = device == GSIG_DEVICE_CUDA ? self->gpu_index : 0,
                         .release = release_exported_array,
                         .owner = owner};
    memcpy(array->shape, copy->shape.size, copy->shape.ndim * sizeof *array->shape);
    return true;
}

static GsigStatus export_array(GsigDataset *self, const char *name, GsigDeviceType device,
                               GsigArray *array, GsigError *error) {
    Error err;
    if (!validate_device_type(device, &err) || !public_dataset_materialize(self, &err))
        return error_export(false, &err, error);
    if (!public_dataset_require_arrays(self, &err))
        return error_export_not_found(&err, error);
    const Array *source = name ? dataset_find(&self->data, name) : dataset_get_main(&self->data);
    if (!source) {
        error_set(&err, ERROR_FAILURE, "the dataset has no array '%s'", name);
        return error_export_not_found(&err, error);
    }
    GsigDataset *owner = public_dataset_create(self->context, &err);
    const bool ok = owner && share_array(self, source, owner, device, array, &err);
    if (!ok)
        gsig_dataset_unref(owner);
    return error_export(ok, &err, error);
}

GsigStatus gsig_dataset_export_array(GsigDataset *dataset, const char *name, GsigDeviceType device,
                                     GsigArray *array, GsigError *error) {
    *array = (GsigArray){};
    Error err;
    Call call;
    if (!public_dataset_enter(dataset, &call, &err))
        return error_export(false, &err, error);
    const GsigStatus status = export_array(dataset, name, device, array, error);
    public_dataset_leave(dataset, &call);
    return status;
}

bool gsig_dataset_get_array_info(GsigDataset *dataset, int index, GsigArrayInfo *info) {
    pthread_mutex_lock(&dataset->mutex);
    const Dataset *data = &dataset->data;
    const bool exists = index >= 0 && index < data->count;
    if (exists) {
        const Array *array = &data->arrays[index];
        const Device device = array_get_device(array);
        *info = (GsigArrayInfo){.dtype = (GsigDType)array->dtype,
                                .ndim = array->shape.ndim,
                                .device = (GsigDeviceType)device,
                                .device_index = device == DEVICE_CUDA ? dataset->gpu_index : 0,
                                .is_main = index == data->main_index && !data->is_listing,
                                .is_materialized = !dataset->is_lazy};
        memcpy(info->name, array->name, sizeof info->name);
        memcpy(info->shape, array->shape.size, array->shape.ndim * sizeof *info->shape);
    }
    pthread_mutex_unlock(&dataset->mutex);
    return exists;
}
