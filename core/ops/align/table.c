#include "core/ops/align/table.h"

#include "core/base/memory.h"
#include "core/data/axes/time_axis.h"
#include "core/data/dataset/table.h"
#include "core/ops/xcorr/results.h"

bool shifts_tabulate(const Shift *shifts, int64_t count, bool has_channel_rows, int dims,
                     const Dataset *source, Dataset *table, Error *err) {
    SurfacePeak *peaks = memory_alloc(count, sizeof *peaks, err);
    for (int64_t i = 0; peaks && i < count; i++)
        peaks[i] = (SurfacePeak){{shifts[i].lag[2], shifts[i].lag[1], shifts[i].lag[0]},
                                 .value = shifts[i].value};
    const XcorrProblem problem = {.dims = dims, .pairs.plane_count = count};
    int64_t *valid =
        peaks && xcorr_add_peaks(table, &problem, peaks, dataset_get_sample_axis(source), err)
            ? table_add_column(table, "valid", DTYPE_I64, count, err)
            : nullptr;
    memory_free(peaks);
    if (!valid)
        return false;
    for (int64_t i = 0; i < count; i++)
        valid[i] = shifts[i].is_valid;
    if (count > 1 && !has_channel_rows) {
        snprintf(table->arrays->name, MAX_NAME, "frame");
        for (int64_t i = 0; i < count; i++)
            ((int64_t *)table->arrays->data)[i] = i;
    }
    return xcorr_add_lengths(table, &dataset_get_main(source)->axes, dims, err);
}
