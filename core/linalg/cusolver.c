// cuBLAS and cuSOLVER. Their few calls are declared here, so that a build needs neither.
#include "core/linalg/dense.h"

#ifdef GSIG_CUDA

#include "core/base/library.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/cuda/gpu.h"
#include "core/cuda/transfer.h"
#include "core/device_memory.h"

enum { NO_TRANSPOSE = 0, ADJOINT = 2, LOWER = 0, WITH_VECTORS = 1, THREAD_STREAM = 2 };
// The largest matrix orders for which a batch uses the batched routines.
enum { BATCHED_LU_ORDER = 256, JACOBI_ORDER = 32 };

typedef void *Handle;
typedef const double *ConstDoubles;

// In each array of functions, index 0 is real and index 1 is complex.
static struct {
    int (*create)(Handle *);
    int (*destroy)(Handle);
    int (*set_stream)(Handle, uintptr_t);
    int (*gemm[2])(Handle, int, int, int, int, int, ConstDoubles, ConstDoubles, int, ConstDoubles,
                   int, ConstDoubles, double *, int);
    int (*getrf[2])(Handle, int, double **, int, int *, int *, int);
    int (*getrs[2])(Handle, int, int, int, double **, int, const int *, double **, int, int *, int);
} blas;

static struct {
    int (*create)(Handle *);
    int (*destroy)(Handle);
    int (*set_stream)(Handle, uintptr_t);
    int (*getrf_size[2])(Handle, int, int, double *, int, int *);
    int (*getrf[2])(Handle, int, int, double *, int, double *, int *, int *);
    int (*getrs[2])(Handle, int, int, int, ConstDoubles, int, const int *, double *, int, int *);
    int (*eigen_size[2])(Handle, int, int, int, ConstDoubles, int, ConstDoubles, int *);
    int (*eigen[2])(Handle, int, int, int, double *, int, double *, double *, int, int *);
    int (*create_jacobi)(Handle *);
    int (*destroy_jacobi)(Handle);
    int (*jacobi_size[2])(Handle, int, int, int, ConstDoubles, int, ConstDoubles, int *, Handle,
                          int);
    int (*jacobi[2])(Handle, int, int, int, double *, int, double *, double *, int, int *, Handle,
                     int);
} solver;

#define BLAS_PAIR(name, field)                                                                     \
    {"cublasD" name, &blas.field[0]}, {                                                            \
        "cublasZ" name, &blas.field[1]                                                             \
    }
#define SOLVER_PAIR(name, field)                                                                   \
    {"cusolverDnD" name, &solver.field[0]}, {                                                      \
        "cusolverDnZ" name, &solver.field[1]                                                       \
    }
#define EIGEN_PAIR(name, field)                                                                    \
    {"cusolverDnDsy" name, &solver.field[0]}, {                                                    \
        "cusolverDnZhe" name, &solver.field[1]                                                     \
    }

static const Symbol blas_symbols[] = {{"cublasCreate_v2", &blas.create},
                                      {"cublasDestroy_v2", &blas.destroy},
                                      {"cublasSetStream_v2", &blas.set_stream},
                                      BLAS_PAIR("gemm_v2", gemm),
                                      BLAS_PAIR("getrfBatched", getrf),
                                      BLAS_PAIR("getrsBatched", getrs),
                                      {}};
static const Symbol solver_symbols[] = {{"cusolverDnCreate", &solver.create},
                                        {"cusolverDnDestroy", &solver.destroy},
                                        {"cusolverDnSetStream", &solver.set_stream},
                                        {"cusolverDnCreateSyevjInfo", &solver.create_jacobi},
                                        {"cusolverDnDestroySyevjInfo", &solver.destroy_jacobi},
                                        SOLVER_PAIR("getrf_bufferSize", getrf_size),
                                        SOLVER_PAIR("getrf", getrf),
                                        SOLVER_PAIR("getrs", getrs),
                                        EIGEN_PAIR("evd_bufferSize", eigen_size),
                                        EIGEN_PAIR("evd", eigen),
                                        EIGEN_PAIR("evjBatched_bufferSize", jacobi_size),
                                        EIGEN_PAIR("evjBatched", jacobi),
                                        {}};

static Library blas_library = {.id = LIBRARY_CUBLAS, .symbols = blas_symbols};
static Library solver_library = {.id = LIBRARY_CUSOLVER, .symbols = solver_symbols};

typedef struct {
    Handle blas, solver, jacobi;
} Handles;

static void destroy_handles(void *state) {
    const Handles *handles = state;
    if (handles->jacobi)
        solver.destroy_jacobi(handles->jacobi);
    if (handles->solver)
        solver.destroy(handles->solver);
    if (handles->blas)
        blas.destroy(handles->blas);
}

static const StateKind handles_state = {SCOPE_WORKSPACE, sizeof(Handles), destroy_handles};

// Records the failure, so that --device auto falls back to the CPU. Returns false.
static bool record_gpu_failure(void) {
    gpu_record_status(GPU_STATUS_FAILED);
    return false;
}

static bool load_library(Library *library, Error *err) {
    return library_load(library, err) || record_gpu_failure();
}

static bool check_status(int status, Error *err) {
    return status == 0 ||
           fail(err, "cuBLAS or cuSOLVER failed with status %d; try --device cpu", status) ||
           record_gpu_failure();
}

// Stores the new handle only on success.
static bool create_handle(int (*create)(Handle *), Handle *handle, Error *err) {
    Handle created = nullptr;
    if (!check_status(create(&created), err))
        return false;
    *handle = created;
    return true;
}

// Returns this thread's cuBLAS handle, or nullptr on failure.
static Handle open_blas(Error *err) {
    Handles *handles = gpu_get_state(&handles_state, err);
    if (!handles)
        return nullptr;
    if (handles->blas)
        return handles->blas;
    if (!load_library(&blas_library, err) || !create_handle(blas.create, &handles->blas, err))
        return nullptr;
    return check_status(blas.set_stream(handles->blas, THREAD_STREAM), err) ? handles->blas
                                                                            : nullptr;
}

// Returns this thread's handles, with those of cuSOLVER created, or nullptr on failure.
static const Handles *open_solver(Error *err) {
    Handles *handles = gpu_get_state(&handles_state, err);
    if (!handles || handles->jacobi)
        return handles;
    if (!load_library(&solver_library, err))
        return nullptr;
    if (!handles->solver && !create_handle(solver.create, &handles->solver, err))
        return nullptr;
    if (!check_status(solver.set_stream(handles->solver, THREAD_STREAM), err))
        return nullptr;
    return create_handle(solver.create_jacobi, &handles->jacobi, err) ? handles : nullptr;
}

static bool multiply_matrices(const GemmJob *job, Error *err) {
    const int row_count = (int)job->row_count, column_count = (int)job->column_count,
              inner_size = (int)job->inner;
    const alignas(16) double factors[] = {job->scale, 0, job->output_scale, 0};
    Handle blas_handle = open_blas(err);
    // In column-major order each matrix is its transpose, so the factors are swapped.
    return blas_handle &&
           check_status(
               blas.gemm[job->component_count - 1](
                   blas_handle, job->b.is_adjoint ? ADJOINT : NO_TRANSPOSE,
                   job->a.is_adjoint ? ADJOINT : NO_TRANSPOSE, column_count, row_count, inner_size,
                   factors, job->b.data, job->b.is_adjoint ? inner_size : column_count, job->a.data,
                   job->a.is_adjoint ? row_count : inner_size, factors + 2, job->out, column_count),
               err);
}

// The device buffers of one call.
typedef struct {
    Scratch a, b, integers, work;
} Buffers;

static void *reserve_on_gpu(Scratch *scratch, int64_t count, int64_t size, Error *err) {
    return scratch_reserve(scratch, DEVICE_CUDA, max64(count, 1) * size, err);
}

static bool upload_to_gpu(Scratch *scratch, const void *source, int64_t bytes, Error *err) {
    return reserve_on_gpu(scratch, bytes, 1, err) && gpu_write(scratch->data, source, bytes, err);
}

static void free_buffers(Buffers *buffers) {
    scratch_free(&buffers->a), scratch_free(&buffers->b), scratch_free(&buffers->integers),
        scratch_free(&buffers->work);
}

static bool solve_batched(const LinearSystems *job, Buffers *buffers, Error *err) {
    const int order = (int)job->order, plane_count = (int)job->plane_count,
              type_index = job->component_count - 1;
    double **addresses = memory_alloc(2 * job->plane_count, sizeof *addresses, err);
    for (int64_t i = 0; addresses && i < plane_count; i++) {
        addresses[i] = (double *)buffers->a.data + i * order * order * job->component_count;
        addresses[plane_count + i] =
            (double *)buffers->b.data + i * order * job->rhs_count * job->component_count;
    }
    const bool ok =
        addresses && upload_to_gpu(&buffers->work, addresses,
                                   2 * job->plane_count * (int64_t)sizeof *addresses, err);
    memory_free(addresses);
    double **matrices = buffers->work.data;
    int *infos = buffers->integers.data, *pivots = infos + plane_count;
    Handle blas_handle = ok ? open_blas(err) : nullptr;
    return blas_handle &&
           check_status(blas.getrf[type_index](blas_handle, order, matrices, order, pivots, infos,
                                               plane_count),
                        err) &&
           check_status(blas.getrs[type_index](
                            blas_handle, NO_TRANSPOSE, order, (int)job->rhs_count, matrices, order,
                            pivots, matrices + plane_count, order, &(int){0}, plane_count),
                        err);
}

static bool solve_sequentially(const LinearSystems *job, Buffers *buffers, Error *err) {
    const int order = (int)job->order, type_index = job->component_count - 1;
    int *info = buffers->integers.data, *pivots = info + 1, work_count = 0;
    const Handles *handles = open_solver(err);
    bool ok = handles &&
              check_status(solver.getrf_size[type_index](handles->solver, order, order,
                                                         buffers->a.data, order, &work_count),
                           err) &&
              reserve_on_gpu(&buffers->work, work_count,
                             job->component_count * (int64_t)sizeof(double), err);
    for (int64_t i = 0; ok && i < job->plane_count; i++) {
        double *a = (double *)buffers->a.data + i * order * order * job->component_count,
               *b = (double *)buffers->b.data + i * order * job->rhs_count * job->component_count;
        ok = check_status(solver.getrf[type_index](handles->solver, order, order, a, order,
                                                   buffers->work.data, pivots, info),
                          err) &&
             check_status(solver.getrs[type_index](handles->solver, NO_TRANSPOSE, order,
                                                   (int)job->rhs_count, a, order, pivots, b, order,
                                                   info),
                          err);
    }
    return ok;
}

static bool solve_systems(const LinearSystems *job, Error *err) {
    const int64_t column_bytes =
        job->plane_count * job->order * job->component_count * (int64_t)sizeof(double);
    Buffers buffers = {};
    const bool ok =
        upload_to_gpu(&buffers.a, job->a, column_bytes * job->order, err) &&
        upload_to_gpu(&buffers.b, job->b, column_bytes * job->rhs_count, err) &&
        reserve_on_gpu(&buffers.integers, job->plane_count * (job->order + 1), sizeof(int), err) &&
        (job->plane_count > 1 && job->order <= BATCHED_LU_ORDER
             ? solve_batched
             : solve_sequentially)(job, &buffers, err) &&
        gpu_read(job->b, buffers.b.data, column_bytes * job->rhs_count, err);
    free_buffers(&buffers);
    return ok;
}

// Overwrites the `plane_count` matrices in buffer `a` with all their eigenvectors, and writes the
// eigenvalues to buffer `b`.
static bool compute_all_eigenpairs(const Eigenproblem *job, int plane_count, Buffers *buffers,
                                   Error *err) {
    const int order = (int)job->order, type_index = job->component_count - 1;
    double *a = buffers->a.data, *values = buffers->b.data;
    int *infos = buffers->integers.data, work_count = 0;
    const Handles *handles = open_solver(err);
    return handles &&
           check_status(plane_count > 1
                            ? solver.jacobi_size[type_index](handles->solver, WITH_VECTORS, LOWER,
                                                             order, a, order, values, &work_count,
                                                             handles->jacobi, plane_count)
                            : solver.eigen_size[type_index](handles->solver, WITH_VECTORS, LOWER,
                                                            order, a, order, values, &work_count),
                        err) &&
           reserve_on_gpu(&buffers->work, work_count,
                          job->component_count * (int64_t)sizeof(double), err) &&
           check_status(
               plane_count > 1
                   ? solver.jacobi[type_index](handles->solver, WITH_VECTORS, LOWER, order, a,
                                               order, values, buffers->work.data, work_count, infos,
                                               handles->jacobi, plane_count)
                   : solver.eigen[type_index](handles->solver, WITH_VECTORS, LOWER, order, a, order,
                                              values, buffers->work.data, work_count, infos),
               err);
}

// The input matrices' host memory is reused as the buffer of each download.
static bool decompose_group(const Eigenproblem *job, int64_t first, int64_t plane_count,
                            Buffers *buffers, Error *err) {
    const int64_t order = job->order, width = order * job->component_count,
                  double_bytes = sizeof(double);
    double *host_buffer = job->matrices + first * order * width;
    if (!upload_to_gpu(&buffers->a, host_buffer, plane_count * order * width * double_bytes, err) ||
        !reserve_on_gpu(&buffers->b, plane_count * order, double_bytes, err) ||
        !reserve_on_gpu(&buffers->integers, plane_count, sizeof(int), err) ||
        !compute_all_eigenpairs(job, (int)plane_count, buffers, err) ||
        !gpu_read(host_buffer, buffers->integers.data, plane_count * (int64_t)sizeof(int), err))
        return false;
    for (int64_t i = 0; i < plane_count; i++)
        if (((const int *)host_buffer)[i] != 0)
            return fail(err, "its eigenvalues did not converge");
    bool ok = gpu_read(host_buffer, buffers->b.data, plane_count * order * double_bytes, err);
    for (int64_t i = 0; ok && i < plane_count; i++)
        memory_copy(job->values + (first + i) * job->count, host_buffer + i * order + job->first,
                    job->count * double_bytes);
    ok = ok && gpu_read(host_buffer, (double *)buffers->a.data + job->first * width,
                        ((plane_count - 1) * order + job->count) * width * double_bytes, err);
    for (int64_t i = 0; ok && i < plane_count; i++)
        memory_copy(job->adjoints + (first + i) * job->count * width,
                    host_buffer + i * order * width, job->count * width * double_bytes);
    return ok;
}

static bool decompose_matrices(const Eigenproblem *job, Error *err) {
    const int64_t group_size = job->order <= JACOBI_ORDER ? 1 << 14 : 1;
    Buffers buffers = {};
    bool ok = true;
    for (int64_t first = 0; ok && first < job->plane_count; first += group_size)
        ok =
            decompose_group(job, first, min64(group_size, job->plane_count - first), &buffers, err);
    free_buffers(&buffers);
    return ok;
}

const DenseAlgebra cuda_algebra = {multiply_matrices, solve_systems, decompose_matrices};

#endif
