// A text file as a table: the location of its rows, and the kind of each column.
#pragma once

#include "core/data/dataset/dataset.h"
#include "io/csv/syntax/lines.h"
#include "io/csv/time/timestamps.h"
#include "io/format.h"

enum { SAMPLE_ROW_COUNT = 64 }; // rows at each end from which the layout is inferred
enum { NO_SEPARATOR = '\n' };

typedef struct {
    CellKind kind;              // inferred from the sampled rows; values take priority over text
    double *values;             // (row_count); nullptr unless the kind is number or timestamp
    bool is_axis;               // time or a row index, so not data
    char unit_symbol[MAX_UNIT]; // unit suffix of every cell, as in "40%"; usually empty
} Column;

static inline bool column_is_data(const Column *column) {
    return column->values && !column->is_axis;
}

typedef struct {
    const char *name; // file name
    char *mapped;     // the file's bytes
    int64_t mapped_size;
    char *decoded; // the bytes as UTF-8, if they have another encoding; owned
    Text text;
    const ReadOptions *options;
    char separator; // a space for any run of blanks, or NO_SEPARATOR
    NumberFormat number_format;
    Span tail[SAMPLE_ROW_COUNT]; // the last rows, in reverse order
    int tail_count;
    Span first_row, last_row; // first and last data rows
    int64_t row_count;        // valid after the rows are read
    bool has_empty_cells;     // some value cells were empty, and became NaN
    bool has_skipped_lines;   // blank lines or comments occur between the rows
    Column *columns;          // (column_count)
    int64_t column_count;
    Row names, units;      // column names and units; either may have no cells
    Span ambiguous_header; // last line above the data that is not clearly a header, or empty
    double *dates;         // (row_count): values of a text column that was parsed as dates; owned
    double *times_of_day;  // (row_count): likewise for times such as 9:30 PM; owned
    bool is_transposed;    // the text was rewritten, so that a line is a column of the file
    bool has_events;       // the rows are events, with arbitrary labels
    bool is_reversed;      // the file is newest first, and the values were reversed
    Span coordinate_name;  // name of a non-time axis column, such as depth; or empty
    const double *uneven_times; // (row_count): times in axis units, if regridding is needed
    Row row;                    // scratch
} Table;

static inline bool table_is_matrix(const Table *table) {
    return table->options->is_matrix || table->options->dims == 2;
}

bool input_has_utf16_mark(const Input *input);
// Loads the text, decoded by options->encoding. table_close must follow, even after a failure.
[[nodiscard]] bool table_open(Table *table, const Input *input, const ReadOptions *options,
                              Error *err);
void table_close(Table *table);
// Replaces the line breaks inside quoted cells by spaces. table_open calls it.
[[nodiscard]] bool table_join_quoted_lines(Table *table, Error *err);

// Finds the dialect, and removes a footer and any empty rows from the end of the text.
[[nodiscard]] bool table_find_rows(Table *table, Error *err);
// Whether `cell` names a total or a statistic. `is_label_column` restricts it to totals and means.
bool is_summary_label(Span cell, bool is_label_column);
// Removes a last row that holds the sums or the means of the columns. The rows must have been read.
void table_drop_totals(Table *table);
// Declares that the first column holds labels, which may begin with # or %, from `begin` on.
[[nodiscard]] bool table_accept_comment_like_labels(Table *table, const char *begin, char separator,
                                                    Error *err);
// Calls table_accept_comment_like_labels if the last rows begin with text. Call table_find_rows
// first.
[[nodiscard]] bool table_find_comment_like_labels(Table *table, Error *err);
// Skips rows of empty cells if a time column would reveal a lost sample. The layout must be known.
void table_skip_empty_rows(Table *table);
// Makes the blank lines of a single column its empty cells. Returns whether there are any; the rows
// must then be read again.
bool table_keep_blank_cells(Table *table);

bool table_find_dialect(Table *table, Error *err);
// Fails if the decimal mark or the separator is ambiguous. The layout must be known.
bool table_check_number_format(Table *table, Error *err);

// Finds the header, the data rows and the column kinds from the rows at either end.
bool table_find_layout(Table *table, Error *err);
// Corrects the names and units that table_find_layout took from the two lines above the data.
[[nodiscard]] bool table_refine_header(Table *table, Error *err);
// Infers the column kinds from every row instead of a sample.
bool table_infer_kinds_from_all_rows(Table *table, Error *err);

// If each row is a signal, transposes the text and finds the layout again. Otherwise does nothing.
[[nodiscard]] bool table_transpose_signal_rows(Table *table, Error *err);

// Allocates `array` with one row per value column, and parses the values into it.
bool table_read_rows(Table *table, Array *array, Error *err);
// Reads the cells of the first row as one signal.
bool table_read_long_row(Table *table, Array *array, Error *err);

// Whether the rows that were read are records, such as peaks, and not samples.
bool table_has_records(const Table *table);
// Copies the columns into an empty dataset, as a table.
[[nodiscard]] bool table_read_records(Table *table, Dataset *dataset, Error *err);

// Replaces sentinels such as -9999 by NaN, or fails if missing values are not allowed. `values` are
// those of `column`, or of the first row if `column` is negative.
[[nodiscard]] bool table_replace_sentinels(const Table *table, int64_t column, double *values,
                                           int64_t count, Error *err);

// Returns the line of the 0-based data `row`. Takes linear time, so it is meant for messages.
Span table_get_row_line(const Table *table, int64_t row);

// Marks the time and index columns, sets the rate, start and unit of `time` from them or from the
// header, and logs the result. `requested_column` is ReadOptions.time_column. Without
// `allows_inference`, only a column's name can make it time.
bool table_find_time(Table *table, const char *requested_column, bool allows_inference, Axis *time,
                     Error *err);

// Sets `time` from `column`. Fails if its values are unevenly spaced.
[[nodiscard]] bool table_read_time_axis(Table *table, int64_t column, Axis *time, Error *err);

// Applies `timing` to `time`, and logs that it came from `column`.
void table_set_timing(const Table *table, int64_t column, Timing timing, Axis *time);

// Reports an uneven step between `row` - 1 and `row`, and returns false. `subject` begins the
// message, and `advice` ends it.
bool table_fail_uneven(Table *table, const char *subject, int64_t column, int64_t row,
                       const char *advice, Error *err);

// Converts the text of `column` to timestamps, by --time-format or else the best matching common
// pattern. Does nothing if none matches. `times_of_day`, if not nullptr, is added to each date.
bool table_read_dates(Table *table, int64_t column, const double *times_of_day, Error *err);

// Converts a text column of times of day, or of minutes and seconds, to timestamps. "10:30" is
// accepted only if `follows_date`. Does nothing for any other column.
[[nodiscard]] bool table_read_times_of_day(Table *table, int64_t column, bool follows_date,
                                           Error *err);

// Converts a column of hhmmss numbers, such as 235959, to timestamps. Fails if they could equally
// be seconds. Does nothing for any other column.
[[nodiscard]] bool table_read_hhmmss(Table *table, int64_t column, Error *err);

// Merges adjacent year, month and day columns, and any hour, minute and second columns, into one
// timestamp column. Does nothing if there are none.
void table_join_date_parts(Table *table);

// Whether `cell` matches any of the common date patterns.
bool cell_may_be_date(Span cell);

// Sets `*rate` to the rate in Hz that the lines above the data declare, or to 0. Fails if two
// disagree, unless --fs is given.
[[nodiscard]] bool table_find_declared_rate(const Table *table, double *rate, Error *err);

// Interpolates the `channel_count` data columns from `table->uneven_times` onto `time`, as the rows
// of `array`. This invalidates the `values` of the columns.
bool table_regrid(Table *table, int64_t channel_count, const Axis *time, Array *array, Error *err);

// Returns the unit that the file declares for `column`, or an empty span.
Span table_get_declared_unit(const Table *table, int64_t column);
// Sets the channel names and the value unit of `axes`. `dataset` owns the names.
[[nodiscard]] bool table_describe_channels(const Table *table, Dataset *dataset, Axes *axes,
                                           Error *err);

// Prefixes the error message with the file name and line number, and returns false.
bool table_locate(const Table *table, Span line, Error *err);

// Reports that the text in `column` is not UTF-8, and returns false.
bool table_fail_encoding(int64_t column, Error *err);

typedef struct {
    char text[80];
} ColumnLabel;

// Returns a label such as "column 2 (CH1)", for messages.
ColumnLabel format_column_label(const Table *table, int64_t column);
