#include "core/ops/dwt/integers.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/numbers.h"

enum { BATCH_SIZE = 1024 };

// Returns the factor from audio in [-1, 1) to its integer samples; 1 for any other source.
static double get_pcm_scale(const Dataset *dataset) {
    const Source *source = &dataset->source;
    const Axes *axes = dataset_get_source_axes(dataset);
    const bool is_pcm =
        axes_get_family(axes) == FAMILY_TIME && source->bits && !source->is_floating_point;
    return is_pcm ? ldexp(1, source->bits - 1) : 1;
}

typedef struct {
    DType from;
    Array to;
    double scale;
    double limit;          // Values must be integers up to this magnitude; 0 disables the check.
    int64_t clipped_count; // values that `to` could not hold
} Conversion;

static bool check_integers(const Conversion *job, const double *values, int64_t count,
                           int64_t first, Error *err) {
    for (int64_t i = 0; i < count; i++) {
        if (fabs(values[i]) > job->limit)
            return fail(err, "element %" PRId64 " is %.17g, beyond the %.17g that cdf53 takes%s",
                        first + i, values[i], job->limit,
                        job->to.dtype == DTYPE_I32 ? "; use --precision double" : "");
        if (values[i] != (double)(int64_t)values[i])
            return fail(err,
                        "cdf53 needs whole numbers, and element %" PRId64
                        " is %g; --wavelet bior2.2 is the same wavelet on fractions",
                        first + i, values[i] / job->scale);
    }
    return true;
}

static bool convert_chunk(void *state, const Chunk *chunk, Error *err) {
    Conversion *job = state;
    for (int64_t done = 0; done < chunk->count; done += BATCH_SIZE) {
        double values[BATCH_SIZE];
        const int64_t count = min64(BATCH_SIZE, chunk->count - done), first = chunk->first + done;
        dtype_convert(values, DTYPE_F64,
                      (const char *)chunk->data + done * dtype_get_size(job->from), job->from,
                      count);
        for (int64_t i = 0; i < count; i++)
            values[i] *= job->scale;
        if (job->limit > 0 && !check_integers(job, values, count, first, err))
            return false;
        job->clipped_count +=
            dtype_convert((char *)job->to.data + first * dtype_get_size(job->to.dtype),
                          job->to.dtype, values, DTYPE_F64, count);
    }
    return true;
}

// Leaves the data as they were if a value would be clipped.
static bool convert_array(Array *data, DType dtype, double scale, double limit, Error *err) {
    if (!array_load(data, err))
        return false;
    Conversion job = {.from = data->dtype, .to = *data, .scale = scale, .limit = limit};
    job.to.dtype = dtype;
    const bool ok = array_alloc(&job.to, err) && array_stream(data, convert_chunk, &job, err);
    array_free(ok && !job.clipped_count ? data : &job.to);
    if (ok && !job.clipped_count)
        *data = job.to;
    return ok;
}

bool integers_from_source(Array *data, const Dataset *source, DType dtype, Error *err) {
    if (data->dtype == DTYPE_U8 || data->dtype == DTYPE_U16)
        return true;
    // Three axes of details grow a value 24 times at most; doubles are exact below 2^53.
    const double limit = dtype == DTYPE_I32 ? 0x1p24 : 0x1p53 - 1;
    return convert_array(data, dtype, dtype_is_integer(data->dtype) ? 1 : get_pcm_scale(source),
                         limit, err);
}

bool integers_to_source(Array *data, const Dataset *source, DType dtype, Error *err) {
    return data->dtype == dtype ||
           convert_array(data, dtype, dtype_is_integer(dtype) ? 1 : 1 / get_pcm_scale(source), 0,
                         err);
}
