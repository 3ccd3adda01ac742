#include "core/ops/eigs/rows.h"

#include <string.h>

#include "core/base/memory.h"
#include "core/data/dataset/matrices.h"

enum { MIN_PARALLEL_ENTRIES = 1 << 16 };

static bool rows_alloc(SparseRows *rows, int64_t order, int64_t entry_count, int part_count,
                       Error *err) {
    *rows = (SparseRows){.order = order, .part_count = part_count};
    rows->starts = memory_alloc_zeroed(order + 2, sizeof *rows->starts, err);
    rows->columns = rows->starts ? memory_alloc(entry_count, sizeof *rows->columns, err) : nullptr;
    rows->values =
        rows->columns ? memory_alloc(entry_count * part_count, sizeof *rows->values, err) : nullptr;
    return rows->values != nullptr;
}

void rows_free(SparseRows *rows) {
    memory_free(rows->starts), memory_free(rows->columns), memory_free(rows->values);
    *rows = (SparseRows){};
}

static void set_entry(SparseRows *rows, int64_t entry, int32_t column, const double *value) {
    rows->columns[entry] = column;
    for (int part = 0; part < rows->part_count; part++)
        rows->values[entry * rows->part_count + part] = value[part];
}

// Uses Shellsort, because nearly every row is short or already sorted.
static void sort_row(SparseRows *rows, int64_t first, int64_t end) {
    const int64_t part_count = rows->part_count;
    int64_t gap = 1;
    while (gap < (end - first) / 9)
        gap = 3 * gap + 1;
    for (; gap; gap /= 3)
        for (int64_t entry = first + gap; entry < end; entry++) {
            const int32_t column = rows->columns[entry];
            const double value[2] = {rows->values[entry * part_count],
                                     rows->values[entry * part_count + part_count - 1]};
            int64_t position = entry;
            for (; position - gap >= first && rows->columns[position - gap] > column;
                 position -= gap)
                set_entry(rows, position, rows->columns[position - gap],
                          rows->values + (position - gap) * part_count);
            set_entry(rows, position, column, value);
        }
}

static void sum_duplicates(SparseRows *rows) {
    int64_t unique_count = 0;
    for (int64_t row = 0, entry = 0; row < rows->order; rows->starts[++row] = unique_count)
        for (; entry < rows->starts[row + 1]; entry++) {
            const double *value = rows->values + entry * rows->part_count;
            if (unique_count == rows->starts[row] ||
                rows->columns[unique_count - 1] != rows->columns[entry])
                set_entry(rows, unique_count++, rows->columns[entry], value);
            else
                for (int part = 0; part < rows->part_count; part++)
                    rows->values[(unique_count - 1) * rows->part_count + part] += value[part];
        }
}

static bool is_sorted(const int32_t *values, int64_t count) {
    int has_descent = 0;
#pragma omp parallel for reduction(| : has_descent) if (count > MIN_PARALLEL_ENTRIES)
    for (int64_t i = 1; i < count; i++)
        has_descent |= values[i] < values[i - 1];
    return !has_descent;
}

// Requires the entries to be sorted by row.
static void copy_entries(const int32_t *row_indices, const int32_t *column_indices,
                         const double *values, int64_t entry_count, SparseRows *rows) {
    memory_copy(rows->columns, column_indices, entry_count * (int64_t)sizeof *column_indices);
    memory_copy(rows->values, values, entry_count * rows->part_count * (int64_t)sizeof *values);
#pragma omp parallel for if (entry_count > MIN_PARALLEL_ENTRIES)
    for (int64_t entry = 0; entry <= entry_count; entry++) {
        const int64_t last = entry < entry_count ? row_indices[entry] : rows->order;
        for (int64_t row = entry ? row_indices[entry - 1] + 1 : 0; row <= last; row++)
            rows->starts[row] = entry;
    }
}

static void sort_entries(const int32_t *row_indices, const int32_t *column_indices,
                         const double *values, int64_t entry_count, SparseRows *rows) {
    // A counting sort. Row r's cursor is starts[r + 1], which ends up as the start of the next row.
    for (int64_t entry = 0; entry < entry_count; entry++)
        rows->starts[row_indices[entry] + 2L]++;
    for (int64_t row = 2; row <= rows->order; row++)
        rows->starts[row] += rows->starts[row - 1];
    for (int64_t entry = 0; entry < entry_count; entry++)
        set_entry(rows, rows->starts[row_indices[entry] + 1]++, column_indices[entry],
                  values + entry * rows->part_count);
}

bool rows_compress(Dataset *dataset, SparseRows *rows, Error *err) {
    Array *values = &dataset->arrays[SPARSE_VALUES];
    const int32_t *row_indices = dataset->arrays[SPARSE_ROWS].data,
                  *column_indices = dataset->arrays[SPARSE_COLUMNS].data;
    const int64_t entry_count = array_get_element_count(values);
    const int part_count = dtype_get_component_count(values->dtype);
    if (!rows_alloc(rows, sparse_get_shape(dataset).size[0], entry_count, part_count, err) ||
        !array_cast(values, part_count == 2 ? DTYPE_C128 : DTYPE_F64, err))
        return false;
    (is_sorted(row_indices, entry_count) ? copy_entries : sort_entries)(
        row_indices, column_indices, values->data, entry_count, rows);
    for (int i = 0; i < dataset->count; i++)
        array_free(&dataset->arrays[i]);
    int has_duplicates = 0;
#pragma omp parallel for schedule(dynamic, 4096)                                                   \
    reduction(| : has_duplicates) if (entry_count > MIN_PARALLEL_ENTRIES)
    for (int64_t row = 0; row < rows->order; row++) {
        sort_row(rows, rows->starts[row], rows->starts[row + 1]);
        for (int64_t entry = rows->starts[row] + 1; entry < rows->starts[row + 1]; entry++)
            has_duplicates |= rows->columns[entry] == rows->columns[entry - 1];
    }
    if (has_duplicates)
        sum_duplicates(rows);
    return true;
}

int64_t rows_find_entry(const SparseRows *rows, int64_t row, int64_t column) {
    int64_t low = rows->starts[row], high = rows->starts[row + 1];
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (rows->columns[middle] < column)
            low = middle + 1;
        else
            high = middle;
    }
    return low < rows->starts[row + 1] && rows->columns[low] == column ? low : -1;
}

int32_t *rows_reorder_breadth_first(SparseRows *rows, Error *err) {
    const int64_t order = rows->order;
    SparseRows reordered = {};
    int32_t *new_indices = memory_alloc(2 * order, sizeof *new_indices, err);
    if (!new_indices || !rows_alloc(&reordered, order, rows->starts[order], rows->part_count, err))
        return rows_free(&reordered), memory_free(new_indices), nullptr;
    memset(new_indices, -1, order * sizeof *new_indices);
    int32_t *queue = new_indices + order, queued_count = 0, root = 0;
    for (int64_t position = 0, entry_count = 0; position < order;
         reordered.starts[++position] = entry_count) {
        for (; position == queued_count; root++)
            if (new_indices[root] < 0)
                queue[queued_count] = root, new_indices[root] = queued_count++;
        for (int64_t entry = rows->starts[queue[position]];
             entry < rows->starts[queue[position] + 1]; entry++) {
            const int32_t column = rows->columns[entry];
            if (new_indices[column] < 0)
                queue[queued_count] = column, new_indices[column] = queued_count++;
            set_entry(&reordered, entry_count++, new_indices[column],
                      rows->values + entry * rows->part_count);
        }
    }
    rows_free(rows);
    *rows = reordered;
    return new_indices;
}
