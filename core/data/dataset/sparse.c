// Builds sparse matrices from the arrays that files store.
#include <inttypes.h>

#include "core/base/numbers.h"
#include "core/data/dataset/matrices.h"

enum { PARALLEL_ENTRIES = 1 << 16 };

// No file is written with this kind, so core/ops/results.c leaves it out.
static const ResultKind sparse_kind = {.name = "sparse"};

bool dataset_is_sparse(const Dataset *dataset) {
    return dataset->kind == &sparse_kind;
}

Shape sparse_get_shape(const Dataset *dataset) {
    return (Shape){2,
                   {json_integer_value(json_object_get(dataset->transform, "rows")),
                    json_integer_value(json_object_get(dataset->transform, "columns"))}};
}

static bool fail_corrupt(Error *err) {
    return fail(err,
                "is damaged: the indices of its sparse matrix do not fit its shape and its values");
}

// Replaces the offsets of `line_count` compressed rows or columns with the line index of each
// entry. There may be at most `max_count` entries.
static bool expand_offsets(Array *array, int64_t line_count, int64_t max_count, Error *err) {
    if (!array_cast(array, DTYPE_I64, err))
        return false;
    const int64_t *offsets = array->data;
    bool ok = array_get_element_count(array) == line_count + 1 && offsets[0] == 0 &&
              offsets[line_count] <= max_count;
    for (int64_t line = 0; ok && line < line_count; line++)
        ok = offsets[line] <= offsets[line + 1];
    if (!ok)
        return fail_corrupt(err);
    Array expanded = {.dtype = DTYPE_I32, .shape = {1, {offsets[line_count]}}};
    if (!array_alloc(&expanded, err))
        return false;
#pragma omp parallel for if (line_count > PARALLEL_ENTRIES)
    for (int64_t line = 0; line < line_count; line++)
        for (int64_t entry = offsets[line]; entry < offsets[line + 1]; entry++)
            ((int32_t *)expanded.data)[entry] = (int32_t)line;
    array_move_elements(array, &expanded);
    return true;
}

// The cast clips an index that int32 cannot hold, so it fails the check too.
static bool check_indices(Array *array, int64_t count, int64_t size, Error *err) {
    if (!array_cast(array, DTYPE_I32, err))
        return false;
    const int32_t *indices = array->data;
    if (array_get_element_count(array) < count)
        return fail_corrupt(err);
    uint32_t max_index = 0; // unsigned, so that a negative index is out of range
#pragma omp parallel for reduction(max : max_index) if (count > PARALLEL_ENTRIES)
    for (int64_t i = 0; i < count; i++)
        max_index = (uint32_t)indices[i] > max_index ? (uint32_t)indices[i] : max_index;
    return max_index < size || fail_corrupt(err);
}

bool sparse_assemble(const SparseParts *parts, Dataset *dataset, Error *err) {
    static const char *const names[] = {"data", "row", "column"};
    Array *arrays[] = {parts->values, parts->indices[0], parts->indices[1]};
    for (int axis = 0; axis < 2; axis++) {
        if (parts->size[axis] < 1 || parts->size[axis] >= INT32_MAX)
            return fail(err, "a sparse matrix has from 1 to %d rows and columns, not %" PRId64,
                        INT32_MAX - 1, parts->size[axis]);
        if (!dtype_is_integer(parts->indices[axis]->dtype))
            return fail_corrupt(err);
    }
    Array *offsets = parts->compressed_axis < 0 ? nullptr : parts->indices[parts->compressed_axis];
    if (offsets && !expand_offsets(offsets, parts->size[parts->compressed_axis],
                                   array_get_element_count(parts->values), err))
        return false;
    const int64_t count = array_get_element_count(offsets ? offsets : parts->values);
    Dataset matrix =
        dataset_from_kind(&sparse_kind, json_pack("{sIsI}", "rows", (json_int_t)parts->size[0],
                                                  "columns", (json_int_t)parts->size[1]));
    bool ok = array_load(parts->values, err) &&
              check_indices(parts->indices[0], count, parts->size[0], err) &&
              check_indices(parts->indices[1], count, parts->size[1], err);
    for (int i = 0; ok && i < COUNT_OF(names); i++) {
        arrays[i]->shape = (Shape){1, {count}};
        ok = dataset_adopt(&matrix, names[i], arrays[i], err);
    }
    dataset_free(ok ? dataset : &matrix);
    if (ok)
        *dataset = matrix;
    return ok;
}
