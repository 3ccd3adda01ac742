// OpenBLAS, through its Fortran interface: every argument is a pointer, and string lengths follow.
#include <omp.h>
#include <pthread.h>
#include <string.h>

#include "core/base/library.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/linalg/dense.h"

enum {
    PANEL_WIDTH = 64,         // columns in one LAPACK block
    MIN_THREADED_ORDER = 200, // a smaller matrix is faster on one thread
    MAX_THREAD_COUNT = 64,
};

typedef const char *FortranString;
typedef const int *FortranInt;
typedef const double *ConstDoubles;

// In each array of functions, index 0 is real and index 1 is complex.
static struct {
    void (*set_threads)(int);
    void (*gemm[2])(FortranString, FortranString, FortranInt, FortranInt, FortranInt, ConstDoubles,
                    ConstDoubles, FortranInt, ConstDoubles, FortranInt, ConstDoubles, double *,
                    FortranInt, size_t, size_t);
    void (*getrf[2])(FortranInt, FortranInt, double *, FortranInt, int *, int *);
    void (*getrs[2])(FortranString, FortranInt, FortranInt, ConstDoubles, FortranInt, FortranInt,
                     double *, FortranInt, int *, size_t);
    void (*gels[2])(FortranString, FortranInt, FortranInt, FortranInt, double *, FortranInt,
                    double *, FortranInt, double *, FortranInt, int *, size_t);
    void (*trsv[2])(FortranString, FortranString, FortranString, FortranInt, ConstDoubles,
                    FortranInt, double *, FortranInt, size_t, size_t, size_t);
    void (*syevr)(FortranString, FortranString, FortranString, FortranInt, double *, FortranInt,
                  ConstDoubles, ConstDoubles, FortranInt, FortranInt, ConstDoubles, int *, double *,
                  double *, FortranInt, int *, double *, FortranInt, int *, FortranInt, int *,
                  size_t, size_t, size_t);
    void (*heevr)(FortranString, FortranString, FortranString, FortranInt, double *, FortranInt,
                  ConstDoubles, ConstDoubles, FortranInt, FortranInt, ConstDoubles, int *, double *,
                  double *, FortranInt, int *, double *, FortranInt, double *, FortranInt, int *,
                  FortranInt, int *, size_t, size_t, size_t);
} blas;

#define SYMBOL_PAIR(name)                                                                          \
    {"d" #name "_", &blas.name[0]}, {                                                              \
        "z" #name "_", &blas.name[1]                                                               \
    }

static const Symbol symbols[] = {{"openblas_set_num_threads", &blas.set_threads},
                                 {"dsyevr_", &blas.syevr},
                                 {"zheevr_", &blas.heevr},
                                 SYMBOL_PAIR(gemm),
                                 SYMBOL_PAIR(getrf),
                                 SYMBOL_PAIR(getrs),
                                 SYMBOL_PAIR(gels),
                                 SYMBOL_PAIR(trsv),
                                 {}};
static Library library = {.id = LIBRARY_OPENBLAS, .symbols = symbols};
static pthread_rwlock_t thread_count_lock = PTHREAD_RWLOCK_INITIALIZER;

// OpenBLAS has one thread count for the process, so this state is process-wide too. The count must
// not change while another thread is in the library.
static bool acquire_blas(int thread_count, Error *err) {
    static int current_thread_count;
    if (!library_load(&library, err))
        return false;
    for (pthread_rwlock_rdlock(&thread_count_lock); current_thread_count != thread_count;
         pthread_rwlock_rdlock(&thread_count_lock)) {
        pthread_rwlock_unlock(&thread_count_lock);
        pthread_rwlock_wrlock(&thread_count_lock);
        blas.set_threads(current_thread_count = thread_count);
        pthread_rwlock_unlock(&thread_count_lock);
    }
    return true;
}

static void release_blas(void) {
    pthread_rwlock_unlock(&thread_count_lock);
}

static int get_max_thread_count(void) {
    return (int)min64(omp_get_max_threads(), MAX_THREAD_COUNT);
}

static bool multiply_matrices(const GemmJob *job, Error *err) {
    const int row_count = (int)job->row_count, column_count = (int)job->column_count,
              inner_size = (int)job->inner;
    if (!acquire_blas(get_max_thread_count(), err))
        return false;
    // In column-major order each matrix is its transpose, so the factors are swapped.
    blas.gemm[job->component_count - 1](
        job->b.is_adjoint ? "C" : "N", job->a.is_adjoint ? "C" : "N", &column_count, &row_count,
        &inner_size, (double[2]){job->scale}, job->b.data,
        job->b.is_adjoint ? &inner_size : &column_count, job->a.data,
        job->a.is_adjoint ? &row_count : &inner_size, (double[2]){job->output_scale}, job->out,
        &column_count, 1, 1);
    release_blas();
    return true;
}

// Processes one matrix. Returns false if the algorithm did not converge.
typedef bool PlaneFunction(const void *job, int64_t plane, double *scratch);

// Runs one matrix per thread if there are enough of them; otherwise OpenBLAS parallelises each one.
static bool run_for_each_plane(PlaneFunction *function, const void *job, int64_t plane_count,
                               int64_t order, int64_t scratch_count, Error *err) {
    const bool uses_blas_threads =
        order >= MIN_THREADED_ORDER && plane_count < get_max_thread_count();
    const int team_size = uses_blas_threads ? 1 : (int)min64(get_max_thread_count(), plane_count);
    double *scratch = memory_alloc(scratch_count, team_size * (int64_t)sizeof *scratch, err);
    if (!scratch || !acquire_blas(uses_blas_threads ? get_max_thread_count() : 1, err))
        return memory_free(scratch), false;
    bool has_converged = true;
#pragma omp parallel for num_threads(team_size) reduction(&& : has_converged)
    for (int64_t plane = 0; plane < plane_count; plane++)
        has_converged =
            function(job, plane, scratch + omp_get_thread_num() * scratch_count) && has_converged;
    release_blas();
    memory_free(scratch);
    return has_converged || fail(err, "its eigenvalues did not converge");
}

static bool solve_plane(const void *state, int64_t plane, double *scratch) {
    const LinearSystems *job = state;
    const int order = (int)job->order, rhs_count = (int)job->rhs_count;
    double *a = job->a + plane * order * order * job->component_count;
    int *pivots = (int *)scratch, info = 0;
    blas.getrf[job->component_count - 1](&order, &order, a, &order, pivots, &info);
    blas.getrs[job->component_count - 1]("N", &order, &rhs_count, a, &order, pivots,
                                         job->b + plane * rhs_count * order * job->component_count,
                                         &order, &info, 1);
    return true;
}

static bool solve_systems(const LinearSystems *job, Error *err) {
    return run_for_each_plane(solve_plane, job, job->plane_count, job->order, job->order, err);
}

typedef struct {
    LinearSystems systems;
    int row_count, work_count;
} LeastSquaresJob;

static bool fit_plane(const void *state, int64_t plane, double *scratch) {
    const LeastSquaresJob *least_squares = state;
    const LinearSystems *job = &least_squares->systems;
    const int order = (int)job->order, rhs_count = (int)job->rhs_count - 1;
    const int64_t column = (int64_t)least_squares->row_count * job->component_count;
    double *a = job->a + plane * order * column, *b = job->b + plane * job->rhs_count * column;
    int info = 0;
    blas.gels[job->component_count - 1]("N", &least_squares->row_count, &order, &rhs_count, a,
                                        &least_squares->row_count, b, &least_squares->row_count,
                                        scratch, &least_squares->work_count, &info, 1);
    blas.trsv[job->component_count - 1]("U", "N", "N", &order, a, &least_squares->row_count,
                                        b + rhs_count * column, &(int){1}, 1, 1, 1);
    return true;
}

bool dense_solve_least_squares(const LinearSystems *job, int64_t row_count, Error *err) {
    const LeastSquaresJob least_squares = {
        *job, (int)row_count,
        (int)(job->order + PANEL_WIDTH * (job->order + PANEL_WIDTH) + job->rhs_count)};
    return run_for_each_plane(fit_plane, &least_squares, job->plane_count, job->order,
                              (int64_t)least_squares.work_count * job->component_count, err);
}

// The elements of each LAPACK workspace array, per matrix row.
enum { WORK = PANEL_WIDTH + 26, REAL_WORK = 24, INTEGER_WORK = 10, SUPPORT = 2 };
enum { EIGEN_SCRATCH_PER_ROW = 1 + 2 * WORK + REAL_WORK + (INTEGER_WORK + SUPPORT) / 2 };

static bool decompose_plane(const void *state, int64_t plane, double *scratch) {
    const Eigenproblem *job = state;
    const int64_t n = job->order;
    const int order = (int)n, first_index = (int)job->first + 1,
              last_index = (int)(job->first + job->count),
              sizes[] = {WORK * order, REAL_WORK * order, INTEGER_WORK * order};
    const double zero = 0;
    double *a = job->matrices + plane * n * n * job->component_count,
           *vectors = job->adjoints + plane * job->count * n * job->component_count,
           *work = scratch + n, *real_work = work + n * 2 * WORK;
    int *support = (int *)(real_work + n * REAL_WORK), *integer_work = support + n * SUPPORT,
        found_count = 0, info = 0;
    if (job->component_count == 1)
        blas.syevr("V", "I", "L", &order, a, &order, &zero, &zero, &first_index, &last_index, &zero,
                   &found_count, scratch, vectors, &order, support, work, sizes, integer_work,
                   sizes + 2, &info, 1, 1, 1);
    else
        blas.heevr("V", "I", "L", &order, a, &order, &zero, &zero, &first_index, &last_index, &zero,
                   &found_count, scratch, vectors, &order, support, work, sizes, real_work,
                   sizes + 1, integer_work, sizes + 2, &info, 1, 1, 1);
    memcpy(job->values + plane * job->count, scratch, job->count * sizeof *scratch);
    return info == 0 && found_count == job->count;
}

static bool decompose_matrices(const Eigenproblem *job, Error *err) {
    return run_for_each_plane(decompose_plane, job, job->plane_count, job->order,
                              job->order * EIGEN_SCRATCH_PER_ROW, err);
}

const DenseAlgebra cpu_algebra = {multiply_matrices, solve_systems, decompose_matrices};
