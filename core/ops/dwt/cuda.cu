// A discrete transform on the GPU: chooses the kernel for each pass.
#include "core/ops/dwt/cuda.cuh"

enum { MAX_SIDE_LENGTH = 1 << 27 }; // the 2-D kernels count a row's bytes in 32 bits

// Runs a two-axis pass as three one-axis passes, through the two halves of the y pass.
static bool launch_by_axes(const DwtPlan *plan, const DwtPass *pass, Error *err) {
    const int64_t size = dtype_get_size(plan->dtype),
                  row_bytes = pass->plane_count * pass->width * size;
    char *halves =
        (char *)gpu_get_scratch((pass->band_height[0] + pass->band_height[1]) * row_bytes, err);
    if (!halves)
        return false;
    DwtPass parts[3] = {*pass, *pass, *pass};
    parts[0].filters_x = false;
    for (int high = 0; high < 2; high++) {
        DwtPass *rows = &parts[1 + high];
        rows->filters_y = false;
        rows->plane_count *= pass->band_height[high];
        rows->image = parts[0].bands[2 * high] = halves + high * pass->band_height[0] * row_bytes;
        rows->image_dtype = plan->dtype;
        rows->bands[0] = pass->bands[2 * high], rows->bands[1] = pass->bands[2 * high + 1];
    }
    for (int i = 0; i < 3; i++) {
        const DwtPass *part = &parts[plan->rule.inverse ? 2 - i : i];
        if (part->plane_count && !dwt_launch_axis(plan, part, err))
            return false;
    }
    return true;
}

static bool is_2d_pass(const DwtPass *pass) {
    return pass->filters_y && pass->filters_x && min64(pass->height, pass->width) > 1 &&
           max64(pass->height, pass->width) <= MAX_SIDE_LENGTH;
}

// A warp of the 2-D kernels spans at least 64 columns, so one-axis passes are faster for many short
// rows.
static bool is_narrow(const DwtPlan *plan) {
    enum { NARROW_COLUMNS = 52, MANY_ROWS = 4096 };
    const DwtPass *finest = &plan->passes[plan->rule.inverse ? plan->pass_count - 1 : 0];
    return finest->width < NARROW_COLUMNS && finest->plane_count * finest->height >= MANY_ROWS;
}

bool dwt_run_cuda(const DwtPlan *plan, Error *err) {
    const bool is_lifted = plan->rule.scheme != SCHEME_FILTERS;
    const bool uses_2d_kernels = plan->pass_count && !is_narrow(plan);
    bool ok = true;
    for (int i = 0, count = 1; ok && i < plan->pass_count; i += count) {
        const DwtPass *pass = &plan->passes[i];
        count = 1;
        if (uses_2d_kernels && is_lifted && is_2d_pass(pass)) {
            while (i + count < plan->pass_count && is_2d_pass(pass + count))
                count++;
            ok = dwt_launch_lifted(plan, pass, count, err);
        } else if (uses_2d_kernels && is_2d_pass(pass) && dwt_bank_is_supported(&plan->rule)) {
            ok = dwt_launch_bank(plan, pass, err);
        } else if (pass->filters_y && pass->filters_x) {
            ok = launch_by_axes(plan, pass, err);
        } else {
            ok = dwt_launch_axis(plan, pass, err);
        }
    }
    return ok;
}
