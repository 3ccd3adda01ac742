// The user's options for a figure.
#pragma once

#include "core/base/error.h"

// The list is terminated by nullptr.
extern const char *const colormap_names[];

typedef struct {
    int width, height;    // 0 for the default, 1200x700
    const char *title;    // nullptr for one made from `subject`; "" for none
    const char *subject;  // the input's file name, or nullptr
    const char *colormap; // one of colormap_names; nullptr for the default
    bool shows_decibels;
    bool has_limits;
    double limits[2];      // of the colour scale, in display units
    bool is_percentile[2]; // the corresponding limit is a percentile of the values
    bool shows_periods;    // label the frequency axis with periods
    struct json_t *marks;  // rows of a table, as annotations.h has them; or nullptr
    bool is_plain;         // data pixels only
    bool no_coi;
} FigureOptions;

enum {
    FIGURE_SIZE = 1,
    FIGURE_TITLE = 2,
    FIGURE_CMAP = 4,
    FIGURE_CLIM = 8,
    FIGURE_PLAIN = 16,
    FIGURE_MARK = 32
};

// Fails with a usage error if an option is set that is not in `supported_flags`. `figure_name` is
// used in the message.
bool figure_validate_options(const FigureOptions *options, int supported_flags,
                             const char *figure_name, Error *err);
