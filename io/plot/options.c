#include "io/plot/options.h"

#include "core/base/numbers.h"

bool figure_validate_options(const FigureOptions *options, int supported_flags,
                             const char *figure_name, Error *err) {
    const struct {
        const char *name;
        bool is_unsupported;
    } flags[] = {
        {"size", options->width && !(supported_flags & FIGURE_SIZE)},
        {"title", options->title && !(supported_flags & FIGURE_TITLE)},
        {"cmap", options->colormap && !(supported_flags & FIGURE_CMAP)},
        {"clim", options->has_limits && !(supported_flags & FIGURE_CLIM)},
        {"plain", options->is_plain && !(supported_flags & FIGURE_PLAIN)},
        {"db", options->shows_decibels},
        {"no-coi", options->no_coi},
        {"period", options->shows_periods},
        {"mark", options->marks && !(supported_flags & FIGURE_MARK)},
    };
    for (int i = 0; i < COUNT_OF(flags); i++)
        if (flags[i].is_unsupported)
            return fail_usage(err, "--%s does not apply to %s", flags[i].name, figure_name);
    return true;
}
