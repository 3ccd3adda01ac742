#include "pipeline/input/nodata.h"

#include <math.h>

#include "io/image/image.h"

bool apply_nodata(const Settings *settings, Dataset *dataset, Error *err) {
    Source *source = &dataset->source;
    if (settings->nodata.is_set) {
        source->has_nodata = true;
        source->nodata = settings->nodata.value;
    }
    const bool is_disabled = settings->nodata.is_set && isnan(source->nodata);
    source->has_nodata &= !is_disabled && !dataset->column_count;
    if (!source->has_nodata || isnan(source->nodata))
        return true;
    return missing_replace_nodata(dataset, source->nodata, image_has_colors(dataset), err);
}
