// The kernels of cut, reduce, calc and resample.
#include <complex.h>
#include <math.h>
#include <stdlib.h>

#include "core/data/array/gather.h"
#include "core/ops/calc/evaluate.h"
#include "core/ops/reduce/reducer.h"
#include "core/ops/resample/resampler.h"
#include "tests/unit/check.h"

static double get_tolerance(const Backend *backend) {
    return backend->context.precision == PRECISION_SINGLE ? 1e-5 : 1e-11;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Computes `statistic` over the values of `line` that are not NaN. Reorders `line`.
static double compute_statistic(Statistic statistic, double *line, int64_t length) {
    long double sum = 0, sum_squares = 0, moment = 0, time_sum = 0, time_square_sum = 0,
                squared_deviation_sum = 0;
    int64_t count = 0, max_index = -1;
    double max_value = -INFINITY;
    for (int64_t i = 0; i < length; i++) {
        const double value = line[i];
        if (isnan(value))
            continue;
        max_index = value > max_value ? i : max_index, max_value = fmax(max_value, value);
        sum += value, sum_squares += (long double)value * value, moment += (long double)value * i;
        time_sum += i, time_square_sum += (long double)i * i;
        line[count++] = value;
    }
    if (count == 0)
        return statistic == STATISTIC_SUM ? 0 : NAN;
    for (int64_t i = 0; i < count; i++)
        squared_deviation_sum += (line[i] - sum / count) * (line[i] - sum / count);
    if (statistic == STATISTIC_MIN || statistic == STATISTIC_MEDIAN)
        qsort(line, count, sizeof *line, compare_doubles);
    const long double slope = count > 1 ? (moment - sum * time_sum / count) /
                                              (time_square_sum - time_sum * time_sum / count)
                                        : 0;
    const long double results[] = {[STATISTIC_SUM] = sum,
                                   [STATISTIC_RMS] = sqrtl(sum_squares / count),
                                   [STATISTIC_MIN] = line[0],
                                   [STATISTIC_MAX] = max_value,
                                   [STATISTIC_ARGMAX] = max_index,
                                   [STATISTIC_STD] = sqrtl(squared_deviation_sum / count),
                                   [STATISTIC_TREND] = (sum - slope * time_sum) / count,
                                   [STATISTIC_MEAN] = sum / count,
                                   [STATISTIC_MEDIAN] =
                                       (line[(count - 1) / 2] + line[count / 2]) / 2};
    return (double)results[statistic];
}

// Returns whether both arrays have NaNs at the same indices, and replaces those with 0.
static bool match_and_clear_nans(Array *actual, Array *expected) {
    double *a = actual->data, *b = expected->data;
    for (int64_t i = 0; i < array_get_element_count(expected); i++) {
        if (!isnan(a[i]) != !isnan(b[i]))
            return false;
        if (isnan(a[i]))
            a[i] = b[i] = 0;
    }
    return true;
}

static void check_reduction(const Backend *backend, Statistic statistic, Lines lines, int trial) {
    const Shape shape = {3, {lines.outer, lines.length, lines.inner}};
    // Integer values produce ties.
    Array random_input =
        make_random_array(trial % 3 ? DTYPE_F32 : DTYPE_I16, shape, trial % 2 ? 0 : 300, 4);
    Array exact = copy_array_as(&random_input, DTYPE_F64);
    double *values = exact.data;
    for (int64_t i = 0; trial % 4 == 1 && i < array_get_element_count(&exact); i++)
        if (random_uniform() < 0.2 ||
            (i < lines.length * lines.inner && i % lines.inner == 0 && lines.outer > 1))
            values[i] = NAN;
    Array expected = allocate_array(DTYPE_F64, (Shape){1, {lines.outer * lines.inner}}),
          line = allocate_array(DTYPE_F64, (Shape){1, {lines.length}});
    for (int64_t i = 0; i < array_get_element_count(&expected); i++) {
        for (int64_t k = 0; k < lines.length; k++)
            ((double *)line.data)[k] =
                values[(i / lines.inner * lines.length + k) * lines.inner + i % lines.inner];
        ((double *)expected.data)[i] = compute_statistic(statistic, line.data, lines.length);
    }

    Array source = copy_array_as(&exact, precision_get_real_dtype(backend->context.precision));
    Array input = make_sequential_array(&source, trial % 5 ? INT32_MAX : 997);
    Reducer reducer = {.statistic = statistic,
                       .context = backend->context,
                       .is_incremental = trial % 7 == 3 && statistic != STATISTIC_MEDIAN};
    Error err = {};
    const bool ok = reducer_add(&reducer, &input, lines, &err) &&
                    (!reducer.is_incremental || reducer_end(&reducer, &err)) &&
                    array_cast(&reducer.result, DTYPE_F64, &err);
    expect(ok && match_and_clear_nans(&reducer.result, &expected) &&
               compute_relative_error(&reducer.result, &expected, 1) < get_tolerance(backend) / 10,
           "%s: statistic %d of %s, trial %d: %s", backend->name, statistic,
           format_shape(&shape).text, trial, err.message);
    reducer_free(&reducer);
    array_free(&input), array_free(&source), array_free(&line), array_free(&expected),
        array_free(&exact), array_free(&random_input);
}

static void test_reductions_match_definitions(void) {
    // These shapes cover each work partitioning of the kernels.
    static const Lines cases[] = {{1, 1, 1},    {700, 2, 1},    {3, 7, 600},   {90, 13, 2},
                                  {40, 33, 1},  {9, 250, 3},    {5, 1024, 1},  {3, 1025, 5},
                                  {2, 5000, 1}, {1, 150001, 1}, {2, 40000, 2}, {1, 300, 530},
                                  {70, 100, 17}};
    for (int trial = 0; trial < COUNT_OF(cases) * (STATISTIC_MEDIAN + 3); trial++)
        for (Backend backend; next_backend(&backend);)
            check_reduction(&backend, (Statistic)min64(trial / COUNT_OF(cases), STATISTIC_MEDIAN),
                            cases[trial % COUNT_OF(cases)], trial);
}

static void test_gather_matches_view(void) {
    static const DType dtypes[] = {DTYPE_U8, DTYPE_I16, DTYPE_F32, DTYPE_F64, DTYPE_C128};
    for (int trial = 0; trial < 20; trial++)
        for (Backend backend; next_backend(&backend);) {
            const Shape source_shape = {
                3, {5, random_between(2, 9), random_between(3, trial % 2 ? 40 : 1500)}};
            const int64_t plane_indices[] = {4, 0, 4},
                          width = random_between(1, source_shape.size[2] - 1),
                          row_count = source_shape.size[1];
            Array source = make_random_array(dtypes[trial % COUNT_OF(dtypes)], source_shape, 50, 9);
            Array complex_source = copy_array_as(&source, DTYPE_C128),
                  expected = allocate_array(DTYPE_C128, (Shape){3, {3, row_count, width}});
            const bool is_transposed = trial % 3 == 0;
            for (int64_t i = 0; i < array_get_element_count(&expected); i++) {
                const int64_t offset = i % (row_count * width),
                              row = is_transposed ? offset % row_count : offset / width,
                              column = is_transposed ? offset / row_count : offset % width;
                ((double complex *)expected.data)[i] =
                    ((double complex *)complex_source
                         .data)[(plane_indices[i / (row_count * width)] * row_count + row) *
                                    source_shape.size[2] +
                                1 + column];
            }
            Error err = {};
            View view = view_from_offset(1);
            for (int axis = 0; axis < 2; axis++)
                view_add_axis(&view, axis == is_transposed ? width : row_count,
                              axis == is_transposed ? 1 : source_shape.size[2], &err);
            const bool ok =
                view_add_indexed_axis(&view, plane_indices, 3, row_count * source_shape.size[2],
                                      &err) &&
                array_move_to_device(&source, source.dtype, backend.context.device, &err) &&
                array_rearrange(&source, &view, expected.shape, &err) &&
                array_cast(&source, DTYPE_C128, &err);
            expect(ok && compute_relative_error(&source, &expected, 1) == 0, "%s: trial %d: %s",
                   backend.name, trial, err.message);
            array_free(&source), array_free(&complex_source), array_free(&expected);
        }
}

// `a` is complex, `b` is real and is broadcast along each row, and `i` is the column index.
static const char *const expressions[] = {
    "a*b-2",
    "abs(a)/(1+b^2)",
    "where(b>0, conj(a), -a)*exp(1j*i/7)",
    "log(abs(a))+log10(abs(b))+exp(b)",
    "sqrt(a)+sin(b)*cos(real(a))+sign(a)",
    "max(min(real(a), b), imag(a))+(b<=0)+abs(b)^1.5*angle(a)",
    "(a+b)*((a-b)*((a*b)/(a+9)))"};

static double complex evaluate_reference(int expression, double complex a, double b, double i) {
    const double complex values[] = {a * b - 2,
                                     cabs(a) / (1 + b * b),
                                     (b > 0 ? conj(a) : -a) * cexp(I * i / 7),
                                     log(cabs(a)) + log10(fabs(b)) + exp(b),
                                     csqrt(a) + sin(b) * cos(creal(a)) + a / cabs(a),
                                     fmax(fmin(creal(a), b), cimag(a)) + (b <= 0) +
                                         pow(fabs(b), 1.5) * carg(a),
                                     (a + b) * (a - b) * a * b / (a + 9)};
    return values[expression];
}

static void test_expressions_match_complex_arithmetic(void) {
    for (int trial = 0; trial < 3 * COUNT_OF(expressions); trial++)
        for (Backend backend; next_backend(&backend);) {
            const int expression = trial % COUNT_OF(expressions);
            const Shape shape = {2,
                                 {random_between(1, 30), random_between(1, trial % 2 ? 9 : 1200)}},
                        column = {2, {shape.size[0], 1}};
            Array a = make_random_array(precision_get_complex_dtype(backend.context.precision),
                                        shape, 0, 1),
                  expected = copy_array_as(&a, DTYPE_C128);
            Variable variables[] = {
                {.name = "b",
                 .array = make_random_array(trial % 3 ? DTYPE_F32 : DTYPE_F64, column, 0, 1),
                 .view = view_broadcast(&shape, &column)},
                {.name = "i", .view = view_from_axis(&shape, 1), .step = 1}};
            Array b = copy_array_as(&variables->array, DTYPE_F64);
            double complex *values = expected.data;
            for (int64_t i = 0; i < array_get_element_count(&a); i++)
                values[i] =
                    evaluate_reference(expression, values[i], ((double *)b.data)[i / shape.size[1]],
                                       (double)(i % shape.size[1]));
            Error err = {};
            const bool ok =
                array_evaluate(&a,
                               &(Formula){expressions[expression], variables, 2, expression == 2},
                               &backend.context, &err) &&
                array_cast(&a, DTYPE_C128, &err);
            expect(ok && compute_relative_error(&a, &expected, 0) < get_tolerance(&backend) / 5,
                   "%s: %s of %s: %s", backend.name, expressions[expression],
                   format_shape(&shape).text, err.message);
            array_free(&a), array_free(&b), array_free(&expected);
        }
}

// Except near the ends, resampling preserves a tone in the pass band.
static void test_resampling_preserves_tone_phase(void) {
    static const double ratios[] = {160. / 441, 2, 1. / 3, 147. / 160, 1.0007, 1. / 50, 7.5};
    for (int trial = 0; trial < 2 * COUNT_OF(ratios); trial++)
        for (Backend backend; next_backend(&backend);) {
            const double ratio = ratios[trial / 2],
                         frequency = 0.45 * fmin(ratio, 1) * random_uniform();
            const int64_t row_count = trial % 2 ? 3 : 1,
                          length = (int64_t)((trial % 2     ? 700
                                              : ratio < 0.1 ? 3000
                                                            : 50000) /
                                             fmin(ratio, 1) / fmax(ratio / 2, 1));
            Array tones = allocate_array(DTYPE_F64, (Shape){2, {row_count, length}});
            for (int64_t row = 0; row < row_count; row++)
                for (int64_t i = 0; i < length; i++)
                    ((double *)tones.data)[row * length + i] =
                        cos(2 * M_PI * frequency * (double)i + (double)row);
            Error err = {};
            const bool ok = resample_array(polyphase_plan(ratio), tones.shape.ndim - 1, &tones,
                                           &backend.context, &err) &&
                            array_cast(&tones, DTYPE_F64, &err);
            const int64_t count = shape_get_last_size(&tones.shape),
                          margin = (int64_t)(70 * fmax(ratio, 1));
            double max_error = 0;
            for (int64_t row = 0; ok && row < row_count; row++)
                for (int64_t i = 0; i < count; i++) {
                    const double error =
                        fabs(((double *)tones.data)[row * count + i] -
                             cos(2 * M_PI * frequency * (double)i / ratio + (double)row));
                    max_error = isnan(error) ? INFINITY
                                             : fmax(max_error, i < margin || i >= count - margin
                                                                   ? error * 1e-5
                                                                   : error);
                }
            expect(ok && count == (int64_t)ceil((double)length * ratio - 1e-9) && max_error < 3e-5,
                   "%s: by %g, off by %g: %s", backend.name, ratio, max_error, err.message);
            array_free(&tones);
        }
}

const Check shaping_checks[] = {
    {"shaping: reductions equal their definitions", test_reductions_match_definitions},
    {"shaping: gathers take what a view names", test_gather_matches_view},
    {"shaping: expressions equal complex arithmetic", test_expressions_match_complex_arithmetic},
    {"shaping: resampled tones keep their phase", test_resampling_preserves_tone_phase},
    {0},
};
