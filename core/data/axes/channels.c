#include "core/data/axes/channels.h"

bool axes_have_channels(const Axes *axes) {
    return axes->items[0].role != ROLE_TIME &&
           axes->ndim >
               (axes_get_family(axes) == FAMILY_UNNAMED ? 1 : axes_count_operation_dims(axes));
}

json_t *axes_get_channel_names(const Axes *axes) {
    return axes->items[0].labels ? axes->items[0].labels : axes->values.labels;
}

void axes_set_channel_names(Axes *axes, json_t *names) {
    const bool is_single_channel =
        !axes_have_channels(axes) ||
        (json_array_size(names) == 1 && axes->items[0].role != ROLE_CHANNEL);
    axes->items[0].labels = is_single_channel ? nullptr : names;
    axes->values.labels = is_single_channel ? names : nullptr;
}
