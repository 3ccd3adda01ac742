#include "io/plot/draw/colormap.h"

#include "core/base/names.h"

const Color *colormap_find(const char *name, Error *err) {
    const int index = name_list_find(colormap_names, name);
    if (index >= 0)
        return colormap_tables[index];
    error_set(err, ERROR_USAGE, "there is no colour map '%s'", name);
    return nullptr;
}
