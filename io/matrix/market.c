// Matrix MarketReader: a banner, comments, the sizes, and then an entry on each line.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/dataset/matrices.h"
#include "io/csv/numbers/parse.h"
#include "io/format.h"

enum { MAX_NUMBERS_PER_LINE = 4 };
enum { FIELD_PATTERN, FIELD_REAL, FIELD_COMPLEX, FIELD_INTEGER, FIELD_DOUBLE };
enum { GENERAL, SYMMETRIC, HERMITIAN, SKEW_SYMMETRIC };

typedef struct {
    const char *cursor, *end;
    int64_t line_number;
    bool is_dense;
    int component_count; // per value: 0 for a pattern, 2 if complex
    int symmetry;
    int64_t row_count, column_count, entry_count;
} MarketReader;

static bool is_matrix_market(const Input *input) {
    return strncasecmp((const char *)input->head, "%%MatrixMarket", 14) == 0;
}

static int find_word(const char *word, const char *const *words) {
    for (int i = 0; words[i]; i++)
        if (strcasecmp(word, words[i]) == 0)
            return i;
    return -1;
}

static bool read_banner(MarketReader *self, const Input *input, Error *err) {
    static const char *const layouts[] = {"coordinate", "array", nullptr},
                             *const fields[] = {"pattern", "real",   "complex",
                                                "integer", "double", nullptr},
                             *const symmetries[] = {"general", "symmetric", "hermitian",
                                                    "skew-symmetric", nullptr};
    char banner[128], words[4][16] = {""};
    snprintf(banner, sizeof banner, "%.*s", (int)sizeof banner - 1, (const char *)input->head);
    banner[strcspn(banner, "\n")] = '\0';
    sscanf(banner, "%*s %15s %15s %15s %15s", words[0], words[1], words[2], words[3]);
    const int layout = find_word(words[1], layouts), field = find_word(words[2], fields);
    self->is_dense = layout == 1, self->symmetry = find_word(words[3], symmetries);
    self->component_count = field > FIELD_COMPLEX ? 1 : field;
    return (strcasecmp(words[0], "matrix") == 0 && layout >= 0 && field >= self->is_dense &&
            self->symmetry >= 0) ||
           fail(err,
                "its first line names no kind of matrix, as 'matrix coordinate real general' does");
}

static bool is_blank(char character) {
    return character == ' ' || character == '\t' || character == '\r';
}

// Skips blank lines and comments. Returns false at the end of the text.
static bool skip_to_entry(MarketReader *self) {
    for (bool is_in_comment = false; self->cursor < self->end; self->cursor++) {
        is_in_comment = *self->cursor == '%' || (is_in_comment && *self->cursor != '\n');
        self->line_number += *self->cursor == '\n';
        if (!is_in_comment && *self->cursor != '\n' && !is_blank(*self->cursor))
            return true;
    }
    return false;
}

static bool read_line(MarketReader *self, int count, double *numbers, Error *err) {
    if (!skip_to_entry(self))
        return fail(err, "is truncated: it ends at line %" PRId64 ", before its last entry",
                    self->line_number);
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        const char *number_end = number_scan(self->cursor, self->end, '.', &numbers[i]);
        ok = number_end && isfinite(numbers[i]) &&
             (number_end == self->end || is_blank(*number_end) || *number_end == '\n');
        for (self->cursor = ok ? number_end : self->cursor;
             self->cursor < self->end && is_blank(*self->cursor);)
            self->cursor++;
    }
    return (ok && (self->cursor == self->end || *self->cursor == '\n')) ||
           fail(err, "line %" PRId64 " is not %d finite number%s", self->line_number, count,
                count == 1 ? "" : "s");
}

static bool is_integer_in_range(double value, double min, double max) {
    return value >= min && value <= max && value == floor(value);
}

static bool read_sizes(MarketReader *self, Error *err) {
    double sizes[3] = {};
    if (!read_line(self, self->is_dense ? 2 : 3, sizes, err))
        return false;
    if (!is_integer_in_range(sizes[0], 1, INT32_MAX) ||
        !is_integer_in_range(sizes[1], 1, INT32_MAX) || !is_integer_in_range(sizes[2], 0, 1e18) ||
        (self->symmetry != GENERAL && sizes[0] != sizes[1]))
        return fail(err, "line %" PRId64 " does not give the sizes of such a matrix",
                    self->line_number);
    self->row_count = (int64_t)sizes[0], self->column_count = (int64_t)sizes[1];
    self->entry_count =
        !self->is_dense ? (int64_t)sizes[2]
        : self->symmetry == GENERAL
            ? self->row_count * self->column_count
            : self->row_count * (self->row_count + (self->symmetry == SKEW_SYMMETRIC ? -1 : 1)) / 2;
    return self->entry_count <= (self->end - self->cursor) / 2 ||
           fail(err, "is truncated: it is too short for its %" PRId64 " entries",
                self->entry_count);
}

// Stores `value`, or its counterpart across the diagonal if `is_mirrored`.
static void store_value(const MarketReader *self, Array *values, int64_t index, const double *value,
                        bool is_mirrored) {
    const double sign = is_mirrored && self->symmetry == SKEW_SYMMETRIC ? -1 : 1;
    double *out = (double *)values->data + index * max64(self->component_count, 1);
    out[0] = sign * (self->component_count ? value[0] : 1);
    if (self->component_count == 2)
        out[1] = (is_mirrored && self->symmetry == HERMITIAN ? -1 : sign) * value[1];
}

// Entries are column-major, and cover only the lower triangle if there is a symmetry.
static bool read_dense(MarketReader *self, DType dtype, Dataset *dataset, Error *err) {
    Array *array =
        dataset_add(dataset, "data", dtype, (Shape){2, {self->row_count, self->column_count}}, err);
    if (!array || !array_alloc(array, err))
        return false;
    memset(array->data, 0, array_get_byte_count(array));
    for (int64_t column = 0; column < self->column_count; column++)
        for (int64_t row = self->symmetry == GENERAL ? 0
                                                     : column + (self->symmetry == SKEW_SYMMETRIC);
             row < self->row_count; row++) {
            double value[2] = {};
            if (!read_line(self, self->component_count, value, err))
                return false;
            if (self->symmetry != GENERAL)
                store_value(self, array, column * self->column_count + row, value, true);
            store_value(self, array, row * self->column_count + column, value, false);
        }
    return true;
}

static bool read_entries(MarketReader *self, const SparseParts *parts, Error *err) {
    int32_t *rows = parts->indices[0]->data, *columns = parts->indices[1]->data;
    int64_t count = 0;
    bool has_triangle[2] = {false};
    for (int64_t entry = 0; entry < self->entry_count; entry++) {
        double numbers[MAX_NUMBERS_PER_LINE] = {};
        if (!read_line(self, 2 + self->component_count, numbers, err))
            return false;
        if (!is_integer_in_range(numbers[0], 1, (double)self->row_count) ||
            !is_integer_in_range(numbers[1], 1, (double)self->column_count))
            return fail(
                err, "line %" PRId64 " is outside the matrix, whose rows and columns count from 1",
                self->line_number);
        const bool is_mirrored = self->symmetry != GENERAL && numbers[0] != numbers[1];
        has_triangle[numbers[0] < numbers[1]] |= is_mirrored;
        if (has_triangle[0] && has_triangle[1])
            return fail(err,
                        "line %" PRId64 " is across the diagonal from earlier ones, and a "
                        "symmetric file holds one triangle",
                        self->line_number);
        for (int copy_index = 0; copy_index <= is_mirrored; copy_index++, count++) {
            rows[count] = (int32_t)numbers[copy_index] - 1,
            columns[count] = (int32_t)numbers[1 - copy_index] - 1;
            store_value(self, parts->values, count, numbers + 2, copy_index);
        }
    }
    parts->values->shape.size[0] = count;
    return true;
}

static bool read_sparse(MarketReader *self, DType dtype, Dataset *dataset, Error *err) {
    const Shape max_shape = {1, {self->entry_count * (self->symmetry == GENERAL ? 1 : 2)}};
    Array values = {.dtype = dtype, .shape = max_shape},
          rows = {.dtype = DTYPE_I32, .shape = max_shape}, columns = rows;
    const SparseParts parts = {
        {self->row_count, self->column_count}, &values, {&rows, &columns}, -1};
    const bool ok = array_alloc(&values, err) && array_alloc(&rows, err) &&
                    array_alloc(&columns, err) && read_entries(self, &parts, err) &&
                    sparse_assemble(&parts, dataset, err);
    array_free(&values), array_free(&rows), array_free(&columns);
    return ok;
}

static bool market_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    (void)options;
    char *text = input_load(input, err);
    if (!text)
        return false;

    MarketReader self = {text, text + input->size, .line_number = 1};
    const bool ok =
        read_banner(&self, input, err) && read_sizes(&self, err) &&
        (self.is_dense ? read_dense : read_sparse)(
            &self, self.component_count == 2 ? DTYPE_C128 : DTYPE_F64, dataset, err) &&
        (!skip_to_entry(&self) ||
         fail(err, "line %" PRId64 " is one entry more than it declares", self.line_number));
    memory_free(text);
    return ok;
}

const Format market_format = {
    .name = "mtx",
    .extensions = (const char *const[]){"mtx", nullptr},
    .probe = is_matrix_market,
    .read = market_read,
};
