#include "core/ops/coherence/surrogates.h"

#include "core/base/memory.h"
#include "core/base/progress.h"
#include "core/data/statistics/quantile.h"
#include "core/data/statistics/red_noise.h"
#include "core/ops/coherence/smoother.h"

// More than MAX_COLUMNS columns per pair add little, because adjacent columns are correlated.
enum { MAX_COLUMNS = 256, BATCH_SAMPLES = 1 << 22 };

static bool simulate_pairs(const SurrogateRequest *request, int64_t first, int64_t count,
                           int64_t step, const Context *context, float *out, Error *err) {
    Array noises[2] = {{.dtype = DTYPE_F32, .shape = {2, {count, request->sample_count}}}},
          coherence = {};
    noises[1] = noises[0];
    bool ok = array_alloc(&noises[0], err) && array_alloc(&noises[1], err);
#pragma omp parallel for
    for (int64_t i = 0; i < (ok ? 2 * count : 0); i++)
        red_noise_generate(request->lag1[i % 2], (request->seed << 32) + 2 * first + i,
                           (float *)noises[i % 2].data + i / 2 * request->sample_count,
                           request->sample_count);
    ok = ok && smoother_attach(noises, request->rows, step, context, &coherence, nullptr, err) &&
         array_load(&coherence, err);
    if (ok)
        memory_copy(out, coherence.data, array_get_byte_count(&coherence));
    array_free(&noises[0]), array_free(&noises[1]), array_free(&coherence);
    return ok;
}

static double compute_row_quantile(const SurrogateRequest *request, const float *coherences,
                                   int64_t step, int row, double *scratch) {
    const int64_t sample_count = request->sample_count, column_count = ceil_div(sample_count, step);
    const double radius =
        AMOR_PEAK * M_SQRT2 / (2 * M_PI * cwt_get_row_frequency(request->rows, row));
    int64_t count = 0;
    for (int64_t column = 0; column < column_count; column++) {
        const bool is_outside =
            (double)min64(column * step + 1, sample_count - column * step) >= radius;
        for (int64_t pair = 0; (is_outside || column == column_count / 2) && pair < request->count;
             pair++)
            scratch[count++] =
                coherences[(pair * request->rows->count + row) * column_count + column];
    }
    return quantile(scratch, count, request->probability);
}

bool surrogates_measure(const SurrogateRequest *request, const Context *context, double *levels,
                        Error *err) {
    const int64_t step = ceil_div(request->sample_count, MAX_COLUMNS),
                  column_count = ceil_div(request->sample_count, step);
    const int64_t plane_size = request->rows->count * column_count,
                  batch_size = max64(1, BATCH_SAMPLES / request->sample_count);
    Context single_context = *context;
    single_context.precision = PRECISION_SINGLE;
    float *coherences =
        memory_alloc(multiply_sizes(request->count, plane_size), sizeof *coherences, err);
    const int thread_count = context_get_thread_count(context);
    double *scratch = coherences ? memory_alloc(thread_count * request->count * column_count,
                                                sizeof *scratch, err)
                                 : nullptr;
    bool ok = scratch != nullptr;
    ProgressCounter *progress = progress_open(request->count, "surrogates");
    for (int64_t done = 0, count = 0; ok && done < request->count;
         done += count, progress_add(progress, count)) {
        count = min64(batch_size, request->count - done);
        ok = progress_check(err) && simulate_pairs(request, done, count, step, &single_context,
                                                   coherences + done * plane_size, err);
    }
    progress_close(progress);
#pragma omp parallel for
    for (int thread = 0; thread < (ok ? thread_count : 0); thread++)
        for (int row = thread; row < request->rows->count; row += thread_count)
            levels[row] = compute_row_quantile(request, coherences, step, row,
                                               scratch + thread * request->count * column_count);
    memory_free(coherences), memory_free(scratch);
    return ok;
}
