// Writes the times and frequencies of a table as a Raven selection table or an Audacity label
// track.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/data/axes/time_axis.h"
#include "core/data/dataset/table.h"
#include "io/format.h"

typedef struct {
    const Array *begin, *end, *low, *high, *channel, *label; // nullptr if absent
    double seconds_per_unit, nyquist_frequency;              // the frequency is in Hz
} SelectionColumns;

static const Array *find_column(Dataset *table, const char *name, const char *fallback_name,
                                bool *ok, Error *err) {
    Array *column = dataset_find(table, name);
    column = column || !fallback_name ? column : dataset_find(table, fallback_name);
    *ok = *ok && (!column || array_cast(column, DTYPE_F64, err));
    return column;
}

static bool find_columns(Dataset *table, const char *program, SelectionColumns *columns,
                         Error *err) {
    bool ok = table->column_count ||
              fail(err, "%s takes a table of times; end with regions or peaks", program);
    ok = ok && (!dataset_find(table, "segment") ||
                fail(err,
                     "its times count from each segment, which %s cannot show; search before the "
                     "cut, or use --to csv",
                     program));
    *columns = (SelectionColumns){.begin = find_column(table, "begin", "time", &ok, err),
                                  .end = find_column(table, "end", "time", &ok, err),
                                  .low = find_column(table, "low", "freq", &ok, err),
                                  .high = find_column(table, "high", "freq", &ok, err),
                                  .channel = find_column(table, "channel", nullptr, &ok, err),
                                  .label = find_column(table, "label", nullptr, &ok, err)};
    if (!ok || !columns->begin || !columns->end)
        return ok && fail(err, "its table has no times for %s; use --to csv", program);
    columns->seconds_per_unit = unit_get_ratio(columns->begin->axes.values.unit, "s");
    columns->nyquist_frequency =
        axis_get_rate(dataset_get_time_axis(table)) / columns->seconds_per_unit / 2;
    return columns->seconds_per_unit > 0 ||
           fail(err, "%s takes times in seconds; give a rate with --fs", program);
}

typedef struct {
    double begin, end, low, high;
    int64_t channel, label;
} SelectionRow;

static SelectionRow get_selection_row(const SelectionColumns *columns, int64_t row) {
    const bool has_band = columns->low && columns->high;
    return (SelectionRow){table_get_cell(columns->begin, row) * columns->seconds_per_unit,
                          table_get_cell(columns->end, row) * columns->seconds_per_unit,
                          has_band ? table_get_cell(columns->low, row) / columns->seconds_per_unit
                                   : 0,
                          has_band ? table_get_cell(columns->high, row) / columns->seconds_per_unit
                                   : columns->nyquist_frequency,
                          columns->channel ? (int64_t)table_get_cell(columns->channel, row) : 1,
                          columns->label ? (int64_t)table_get_cell(columns->label, row) : row + 1};
}

// Large enough for four doubles in fixed notation.
enum { LINE_BYTES = 4 * 330 + 128 };

static bool raven_write(Output *output, const WriteOptions *options, Dataset *table, Error *err) {
    (void)options;
    static const char header[] = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\t"
                                 "Low Freq (Hz)\tHigh Freq (Hz)\tAnnotation\n";
    SelectionColumns columns;
    bool ok = find_columns(table, "Raven", &columns, err) &&
              output_write(output, header, sizeof header - 1, err);
    for (int64_t row = 0; ok && row < table_get_row_count(table); row++) {
        const SelectionRow selection = get_selection_row(&columns, row);
        char line[LINE_BYTES];
        const int length = snprintf(line, sizeof line,
                                    "%" PRId64 "\tSpectrogram 1\t%" PRId64
                                    "\t%.9f\t%.9f\t%.6f\t%.6f\t%" PRId64 "\n",
                                    row + 1, selection.channel, selection.begin, selection.end,
                                    selection.low, selection.high, selection.label);
        ok = output_write(output, line, length, err);
    }
    return ok;
}

static bool audacity_write(Output *output, const WriteOptions *options, Dataset *table,
                           Error *err) {
    (void)options;
    SelectionColumns columns;
    bool ok = find_columns(table, "Audacity", &columns, err);
    for (int64_t row = 0; ok && row < table_get_row_count(table); row++) {
        const SelectionRow selection = get_selection_row(&columns, row);
        char line[LINE_BYTES];
        int length = sprintf(line, "%.9f\t%.9f\t", selection.begin, selection.end);
        if (columns.channel)
            length += sprintf(line + length, "ch%" PRId64 "-", selection.channel);
        length += sprintf(line + length, "%" PRId64 "\n", selection.label);
        if (columns.low)
            length += sprintf(line + length, "\\\t%.6f\t%.6f\n", selection.low, selection.high);
        ok = output_write(output, line, length, err);
    }
    return ok;
}

const Format raven_format = {
    .name = "raven",
    .extensions = (const char *const[]){"txt", nullptr},
    .is_text = true,
    .use = USE_TEXT,
    .table = TABLE_COLUMNS,
    .write = raven_write,
};

const Format audacity_format = {
    .name = "audacity",
    .extensions = (const char *const[]){"txt", nullptr},
    .is_text = true,
    .use = USE_TEXT,
    .table = TABLE_COLUMNS,
    .write = audacity_write,
};
