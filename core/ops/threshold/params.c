#include "core/ops/threshold/params.h"

const char *const threshold_rule_names[] = {"universal", "bayes", "sure", "wiener", nullptr};
const char *const shrink_kind_names[] = {"soft", "hard", nullptr};

bool threshold_is_noise_based(const ThresholdParams *params) {
    return params->rule != RULE_NONE || params->level.kind == LEVEL_SIGMAS;
}

bool threshold_is_hard(const ThresholdParams *params) {
    return params->shrink == SHRINK_DEFAULT ? params->keep >= 0 : params->shrink == SHRINK_HARD;
}

static bool compute_level_threshold(Level level, const Population *population, double *threshold,
                                    Error *err) {
    *threshold = level.value;
    if (level.kind == LEVEL_PERCENT)
        return find_quantile_magnitude(population, level.value / 100, threshold, err);
    return true;
}

bool threshold_compute_global(const ThresholdParams *params, const Population *population,
                              double *threshold, Error *err) {
    const int64_t count = population_count_values(population);
    const int64_t dropped_count = count - llround(params->keep * (double)count);
    if (params->keep < 0)
        return compute_level_threshold(params->level, population, threshold, err);
    *threshold = 0;
    if (dropped_count == 0)
        return true;
    const bool ok = find_magnitude_at_rank(population, dropped_count - 1, threshold, err);
    if (threshold_is_hard(params))
        *threshold = nextafter(*threshold, INFINITY);
    return ok;
}
