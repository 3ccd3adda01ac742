#include "core/ops/detect/cuts.h"

#include "core/base/memory.h"
#include "core/ops/detect/otsu.h"
#include "core/ops/detect/percentile.h"

static bool compute_rank_threshold(Level level, Tiles *tiles, int64_t plane, double *threshold,
                                   Error *err) {
    const bool is_in_sigmas = level.kind == LEVEL_SIGMAS;
    double quantile = 0, deviation = 0;
    tiles->skips_padding = is_in_sigmas;
    if (!compute_plane_quantile(tiles, plane, nullptr, is_in_sigmas ? 0.5 : level.value / 100,
                                &quantile, err))
        return false;
    if (is_in_sigmas && isnan(quantile)) { // the plane is all padding, or all missing
        tiles->skips_padding = false;
        if (!compute_plane_quantile(tiles, plane, nullptr, 0.5, &quantile, err))
            return false;
    }
    if (is_in_sigmas && !compute_plane_quantile(tiles, plane, &quantile, 0.5, &deviation, err))
        return false;
    *threshold = isnan(quantile) ? 0 : quantile + level.value * (deviation / NORMAL_QUARTILE);
    return !is_in_sigmas || deviation != 0 ||
           fail(err, "most of its values are equal, so it has no noise to measure in sigmas; give "
                     "the level as a value or a percentage");
}

static bool choose_plane_cuts(Cuts *cuts, const CutRequest *request, Tiles *tiles, int64_t first,
                              const Context *context, Error *err) {
    const bool is_otsu = request->level.kind == LEVEL_OTSU;
    if (first == 0)
        json_object_set_new(request->transform, "thresholds", json_array());
    for (int64_t i = 0; i < cuts->count; i++) {
        double threshold = 0;
        if (is_otsu
                ? !otsu_compute_threshold(tiles, first + i, request->is_integer, &threshold, err)
                : !compute_rank_threshold(request->level, tiles, first + i, &threshold, err))
            return false;
        cuts->values[i] = cut_from_threshold(threshold, tiles->full_field.precision);
        json_array_append_new(json_object_get(request->transform, "thresholds"),
                              json_real(threshold));
        context_log_method(context, "%s: %.17g", is_otsu ? "Otsu's threshold" : "threshold",
                           threshold);
    }
    return true;
}

bool cuts_choose(Cuts *cuts, const CutRequest *request, Tiles *tiles, int64_t plane,
                 const Context *context, Error *err) {
    const Field *full_field = &tiles->full_field;
    Level level = request->level;
    if (!level_to_value(&level, request->quantity, err) ||
        (!tiles_are_strips(tiles) && !tiles_read(tiles, plane, 0, tiles->column_count, err)))
        return false;
    const bool is_data_dependent = level.kind > LEVEL_VALUE && count_field_words(full_field);
    cuts->count =
        is_data_dependent ? min64(tiles->plane_count, full_field->plane_count - plane) : 1;
    cuts->values = memory_alloc(cuts->count, sizeof(Cut), err);
    if (!cuts->values)
        return false;
    if (is_data_dependent)
        return choose_plane_cuts(cuts, request, tiles, plane, context, err);
    cuts->values[0] = level.kind == LEVEL_VALUE
                          ? cut_from_threshold(level.value, full_field->precision)
                          : request->default_cut;
    return true;
}
