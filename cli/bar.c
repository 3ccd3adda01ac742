#include "cli/bar.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MIN_CELL_COUNT = 8, MAX_CELL_COUNT = 30, MAX_HOURS = 9999 };

typedef struct {
    char text[48];
} Field;

// Formats `number` with three significant digits and an SI prefix, such as "1.25M".
static Field format_si_number(double number) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", nullptr};
    int prefix_index = 0;
    for (; number >= 999.5 && prefixes[prefix_index + 1]; prefix_index++)
        number /= 1000;
    Field field;
    snprintf(field.text, sizeof field.text, "%.3g%s", number, prefixes[prefix_index]);
    return field;
}

static Field format_count(const GsigProgress *progress) {
    Field field;
    if (progress->total < 0)
        snprintf(field.text, sizeof field.text, "%.8s %s", format_si_number(progress->done).text,
                 progress->unit);
    else if (progress->total < 1e6)
        snprintf(field.text, sizeof field.text, " %.0f/%.0f", progress->done, progress->total);
    else
        snprintf(field.text, sizeof field.text, " %.8s/%.8s", format_si_number(progress->done).text,
                 format_si_number(progress->total).text);
    return field;
}

static Field format_rate(const GsigProgress *progress) {
    Field field = {""};
    if (progress->rate > 0)
        snprintf(field.text, sizeof field.text, "  %.8s %s/s",
                 format_si_number(progress->rate).text, progress->unit);
    return field;
}

static Field format_remaining_time(const GsigProgress *progress) {
    Field field = {""};
    if (progress->rate <= 0)
        return field;
    const double remaining_seconds = fmax(0, progress->total - progress->done) / progress->rate;
    const int seconds = (int)ceil(fmin(remaining_seconds, MAX_HOURS * 3600.0));
    if (seconds < 3600)
        snprintf(field.text, sizeof field.text, "  %d:%02d left", seconds / 60, seconds % 60);
    else
        snprintf(field.text, sizeof field.text, "  %d:%02d:%02d left", seconds / 3600,
                 seconds / 60 % 60, seconds % 60);
    return field;
}

static Field format_cells(double fraction, int free_column_count) {
    const int cell_count = (int)fmin(MAX_CELL_COUNT, free_column_count - (int)strlen(" []"));
    Field field = {""};
    if (cell_count < MIN_CELL_COUNT)
        return field;
    snprintf(field.text, sizeof field.text, " [%*s]", cell_count, "");
    memset(field.text + 2, '-', cell_count);
    memset(field.text + 2, '#', (size_t)(fraction * cell_count));
    return field;
}

// Subtracts the length of `field` from `*free_column_count`. Returns an empty field if it does not
// fit.
static Field fit_field(Field field, int *free_column_count) {
    const int length = (int)strlen(field.text);
    if (length > *free_column_count)
        return (Field){""};
    *free_column_count -= length;
    return field;
}

ProgressBarText format_progress_bar(const GsigProgress *progress, int column_count) {
    ProgressBarText bar;
    int free_column_count = column_count;
    if (progress->total < 0) {
        const Field count = fit_field(format_count(progress), &free_column_count);
        snprintf(bar.text, sizeof bar.text, "%s%s", count.text,
                 fit_field(format_rate(progress), &free_column_count).text);
        return bar;
    }
    const double fraction = fmin(1, progress->done / progress->total);
    Field percent;
    snprintf(percent.text, sizeof percent.text, "%3d%%", (int)(100 * fraction));
    // Fields are fitted in order of priority, so a narrow terminal drops the last ones.
    percent = fit_field(percent, &free_column_count);
    const Field time = fit_field(format_remaining_time(progress), &free_column_count);
    const Field rate = fit_field(format_rate(progress), &free_column_count);
    const Field count = fit_field(format_count(progress), &free_column_count);
    snprintf(bar.text, sizeof bar.text, "%s%s%s%s%s", percent.text,
             format_cells(fraction, free_column_count).text, count.text, rate.text, time.text);
    return bar;
}
