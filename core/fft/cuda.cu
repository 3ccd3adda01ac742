// cuFFT's few calls are declared here, so that a build does not require the library.
#include "core/fft/cuda.cuh"

#include <stdlib.h>
#include <utility>

extern "C" {
#include "core/base/library.h"
}

enum CufftStatus : int { CUFFT_SUCCESS = 0, CUFFT_ALLOC_FAILED = 2 };
enum CufftType : int {
    CUFFT_C2C = 0x29,
    CUFFT_R2C = 0x2a,
    CUFFT_C2R = 0x2c,
    CUFFT_Z2Z = 0x69,
    CUFFT_D2Z = 0x6a,
    CUFFT_Z2D = 0x6c,
};

static struct {
    CufftStatus (*create)(int *plan);
    CufftStatus (*set_auto_allocation)(int plan, int enabled);
    CufftStatus (*make_plan)(int plan, int rank, long long *size, long long *input_layout,
                             long long input_stride, long long input_distance,
                             long long *output_layout, long long output_stride,
                             long long output_distance, CufftType type, long long batch,
                             size_t *work_bytes);
    CufftStatus (*set_work_area)(int plan, void *work);
    CufftStatus (*set_stream)(int plan, cudaStream_t stream);
    CufftStatus (*run_c2c)(int plan, float2 *in, float2 *out, int direction);
    CufftStatus (*run_z2z)(int plan, double2 *in, double2 *out, int direction);
    CufftStatus (*run_r2c)(int plan, float *in, float2 *out);
    CufftStatus (*run_d2z)(int plan, double *in, double2 *out);
    CufftStatus (*run_c2r)(int plan, float2 *in, float *out);
    CufftStatus (*run_z2d)(int plan, double2 *in, double *out);
    CufftStatus (*destroy)(int plan);
} cufft;

static const Symbol symbols[] = {{"cufftCreate", &cufft.create},
                                 {"cufftSetAutoAllocation", &cufft.set_auto_allocation},
                                 {"cufftMakePlanMany64", &cufft.make_plan},
                                 {"cufftSetWorkArea", &cufft.set_work_area},
                                 {"cufftSetStream", &cufft.set_stream},
                                 {"cufftExecC2C", &cufft.run_c2c},
                                 {"cufftExecZ2Z", &cufft.run_z2z},
                                 {"cufftExecR2C", &cufft.run_r2c},
                                 {"cufftExecD2Z", &cufft.run_d2z},
                                 {"cufftExecC2R", &cufft.run_c2r},
                                 {"cufftExecZ2D", &cufft.run_z2d},
                                 {"cufftDestroy", &cufft.destroy},
                                 {}};

static bool load_cufft(Error *err) {
    static Library library = {LIBRARY_CUFFT, symbols, nullptr, false};
    if (library_load(&library, err))
        return true;
    gpu_record_status(GPU_STATUS_FAILED);
    return false;
}

static bool check_cufft_status(CufftStatus status, Error *err) {
    if (status != CUFFT_SUCCESS)
        gpu_record_status(status == CUFFT_ALLOC_FAILED ? GPU_STATUS_OUT_OF_MEMORY
                                                       : GPU_STATUS_FAILED);
    if (status == CUFFT_ALLOC_FAILED)
        return fail_memory(err, "not enough GPU memory for an FFT");
    return status == CUFFT_SUCCESS || fail(err, "cuFFT failed with error %d", (int)status);
}

static void reset_plan(GpuFft *fft) {
    if (fft->shape.rank)
        cufft.destroy(fft->handle);
    fft->shape = {};
}

static bool has_shape(const void *plan, const void *requested) {
    const GpuFft *existing = (const GpuFft *)plan, *other = (const GpuFft *)requested;
    const FftShape *a = &existing->shape, *b = &other->shape;
    return existing->type == other->type && !memcmp(a->size, b->size, sizeof a->size) &&
           a->is_interleaved == b->is_interleaved && a->batch == b->batch;
}

static void destroy_plan(void *plan) {
    reset_plan((GpuFft *)plan);
    gpu_release(&((GpuFft *)plan)->work);
    free(plan);
}

static const CacheKind cached_plan = {has_shape, destroy_plan, PLAN_MAX_AGE};

// gsig allocates the work area, so that it counts against --max-memory.
static bool make_plan(GpuFft *fft, const GpuFft *requested, Error *err) {
    const FftShape shape = requested->shape;
    reset_plan(fft);
    if (GpuFft *cached = (GpuFft *)cache_take(&cached_plan, 0, requested)) {
        std::swap(*fft, *cached);
        destroy_plan(cached);
        return true;
    }
    if (!load_cufft(err) || !check_cufft_status(cufft.create(&fft->handle), err))
        return false;
    fft->shape = shape, fft->type = requested->type;
    long long size[3] = {shape.size[0], shape.size[1], shape.size[2]};
    long long *layout = shape.is_interleaved ? size : nullptr;
    size_t work_bytes = 0;
    const CufftType type = (CufftType)requested->type;
    if (check_cufft_status(cufft.set_auto_allocation(fft->handle, 0), err) &&
        check_cufft_status(cufft.make_plan(fft->handle, shape.rank, size, layout, shape.batch, 1,
                                           layout, shape.batch, 1, type, shape.batch, &work_bytes),
                           err) &&
        gpu_reserve(&fft->work, (int64_t)work_bytes + 1, err) &&
        check_cufft_status(cufft.set_work_area(fft->handle, fft->work.data), err))
        return true;
    reset_plan(fft);
    return false;
}

static CufftType get_cufft_type(const FftShape &shape, FftDirection direction) {
    const bool is_single = shape.precision == PRECISION_SINGLE;
    if (!shape.is_real)
        return is_single ? CUFFT_C2C : CUFFT_Z2Z;
    if (direction == FFT_FORWARD)
        return is_single ? CUFFT_R2C : CUFFT_D2Z;
    return is_single ? CUFFT_C2R : CUFFT_Z2D;
}

static CufftStatus execute_plan(const GpuFft *fft, FftDirection direction, void *in, void *out) {
    switch (fft->type) {
    case CUFFT_C2C:
        return cufft.run_c2c(fft->handle, (float2 *)in, (float2 *)out, direction);
    case CUFFT_Z2Z:
        return cufft.run_z2z(fft->handle, (double2 *)in, (double2 *)out, direction);
    case CUFFT_R2C:
        return cufft.run_r2c(fft->handle, (float *)in, (float2 *)out);
    case CUFFT_D2Z:
        return cufft.run_d2z(fft->handle, (double *)in, (double2 *)out);
    case CUFFT_C2R:
        return cufft.run_c2r(fft->handle, (float2 *)in, (float *)out);
    default:
        return cufft.run_z2d(fft->handle, (double2 *)in, (double *)out);
    }
}

static bool run_transform(GpuFft *fft, FftShape shape, FftDirection direction, void *in, void *out,
                          cudaStream_t stream, Error *err) {
    const GpuFft requested = {shape, get_cufft_type(shape, direction), 0, {}};
    return (has_shape(fft, &requested) || make_plan(fft, &requested, err)) &&
           check_cufft_status(cufft.set_stream(fft->handle, stream ? stream : cudaStreamPerThread),
                              err) &&
           check_cufft_status(execute_plan(fft, direction, in, out), err);
}

bool gpu_fft_run(GpuFft *fft, FftShape shape, FftDirection direction, void *data,
                 cudaStream_t stream, Error *err) {
    return run_transform(fft, shape, direction, data, data, stream, err);
}

void gpu_fft_release(GpuFft *fft) {
    GpuFft *cached = fft->shape.rank ? (GpuFft *)calloc(1, sizeof *fft) : nullptr;
    if (cached) {
        cufft.set_stream(fft->handle, cudaStreamPerThread); // it may outlive its last stream
        std::swap(*fft, *cached);
        cache_put(&cached_plan, 0, cached);
    }
    reset_plan(fft);
    gpu_release(&fft->work);
}

struct Batch {
    Fft fft;
    FftShape shape;
    FftDirection direction;
    GpuFft plan;
};

static bool run_batch(Fft *self, void *in, void *out, Error *err) {
    Batch *batch = (Batch *)self;
    return run_transform(&batch->plan, batch->shape, batch->direction, in, out, 0, err);
}

static void destroy_batch(Fft *self) {
    gpu_fft_release(&((Batch *)self)->plan);
    memory_free(self);
}

Fft *fft_plan_cuda(const FftShape *shape, FftDirection direction, Error *err) {
    Batch *batch = (Batch *)memory_alloc(1, sizeof *batch, err);
    if (batch)
        *batch = {{run_batch, destroy_batch}, *shape, direction, {}};
    return (Fft *)batch;
}
