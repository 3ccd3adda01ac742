#include "core/data/array/gather.h"

#include "core/data/array/strided.h"
#include "core/device_memory.h"

enum { CHUNK_SIZE = 1 << 15 };

bool scatter_on_cpu(const ViewCopyJob *job, const View *target, Error *) {
    const View *view = &job->view;
    const int64_t size = job->size;
#pragma omp parallel for if (job->count > 4 * CHUNK_SIZE)
    for (int64_t first = 0; first < job->count; first += CHUNK_SIZE) {
        const int64_t end = min64(first + CHUNK_SIZE, job->count);
        for (int64_t index = first, run_length = 0; index < end; index += run_length) {
            run_length =
                min64(min64(view_get_run_length(view, index), view_get_run_length(target, index)),
                      end - index);
            copy_strided((char *)job->to + view_get_offset(target, index) * size,
                         target->stride[0] * size,
                         (const char *)job->from + view_get_offset(view, index) * size,
                         view->stride[0] * size, run_length, size);
        }
    }
    return true;
}

bool gather_on_cpu(const ViewCopyJob *job, Error *err) {
    const Shape shape = {1, {job->count}};
    const View target = view_from_box(&(Box){.shape = shape}, &shape);
    return scatter_on_cpu(job, &target, err);
}

bool array_gather(Array *array, const View *view, Array *out, Error *err) {
    const Device device = array_get_device(array);
    ViewCopyJob job = {.from = array_move_to_device(array, array->dtype, device, err),
                       .view = *view,
                       .count = array_get_element_count(out),
                       .size = dtype_get_size(out->dtype)};
    array_set_buffer(out, nullptr);
    job.to = job.from ? array_alloc_on(out, device, err) : nullptr;
    Scratch indices = {};
    bool ok = job.to != nullptr;
    if (ok && view->indexed_axis >= 0) {
        const int64_t bytes = view->size[view->indexed_axis] * (int64_t)sizeof *view->indices;
        job.view.indices = device_upload(device, view->indices, bytes, &indices, err);
        ok = job.view.indices != nullptr;
    }
    ok = ok && (job.count == 0 || FOR_DEVICE(device, gather_on_cpu, gather_on_gpu)(&job, err));
    scratch_free(&indices);
    if (!ok)
        array_free(out);
    return ok;
}

bool array_rearrange(Array *array, const View *view, Shape shape, Error *err) {
    Array out = *array;
    out.shape = shape;
    if (view_is_consecutive(view) && view->size[0] == array_get_element_count(array)) {
        array->shape = shape;
        return true;
    }
    if (!array_gather(array, view, &out, err))
        return false;
    array_free(array);
    *array = out;
    return true;
}

bool array_transpose(Array *array, const int order[MAX_DIMS], Error *err) {
    const Array original = *array;
    Shape shape = original.shape;
    View view = view_from_offset(0);
    for (int axis = shape.ndim - 1; axis >= 0; axis--) {
        shape.size[axis] = original.shape.size[order[axis]];
        array->axes.items[axis] = original.axes.items[order[axis]];
        if (!view_add_axis(&view, shape.size[axis], shape_get_stride(&original.shape, order[axis]),
                           err))
            return false;
    }
    return array_rearrange(array, &view, shape, err);
}

bool array_move_axis(Array *array, int source_index, int target_index, Error *err) {
    int order[MAX_DIMS];
    for (int axis = 0; axis < MAX_DIMS; axis++) {
        const int remaining_index = axis - (axis > target_index);
        order[axis] = axis == target_index ? source_index
                                           : remaining_index + (remaining_index >= source_index);
    }
    return array_transpose(array, order, err);
}
