#include "io/plot/layout/channel_labels.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/data/axes/channels.h"
#include "core/ops/pca/pca.h"

const char *channel_get_name(const Dataset *dataset, int64_t index, int64_t count) {
    const json_t *names = axes_get_channel_names(dataset_get_source_axes(dataset));
    if ((int64_t)json_array_size(names) != count)
        return nullptr;
    const char *name = json_string_value(json_array_get(names, index));
    return name && name[0] ? name : nullptr;
}

ChannelLabel channel_format_label(const Dataset *dataset, int64_t index, int64_t count) {
    ChannelLabel label;
    const char *name = channel_get_name(dataset, index, count);
    const Array *variance_ratios = pca_get_variance_ratios(dataset);
    if (name && variance_ratios && array_get_element_count(variance_ratios) == count)
        snprintf(label.text, sizeof label.text, "%s, %.3g%% of the variance", name,
                 100 * ((const double *)variance_ratios->data)[index]);
    else if (name)
        snprintf(label.text, sizeof label.text, "%s", name);
    else
        snprintf(label.text, sizeof label.text, "Channel %" PRId64, index + 1);
    return label;
}
