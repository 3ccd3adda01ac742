#include "pipeline/options/settings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/options/channels.h"
#include "pipeline/options/measure.h"
#include "pipeline/options/words.h"

enum { MAX_THREADS = 1024, MAX_IMAGE_SIDE = 16384, MAX_FORMATS = 32 };

const Format *find_format_by_name(const char *name, bool is_output, Error *err) {
    const Format *named_format = format_find_by_name(name);
    const char *supported_names[MAX_FORMATS + 1] = {};
    for (int i = 0, count = 0; formats[i] && count < MAX_FORMATS; i++) {
        if (is_output ? !formats[i]->write : !formats[i]->read)
            continue;
        if (formats[i] == named_format)
            return named_format;
        supported_names[count++] = formats[i]->name;
    }
    if (named_format)
        error_set(err, ERROR_USAGE, "gsig does not %s %s; use %s", is_output ? "write" : "read",
                  named_format->name, format_word_list(supported_names).text);
    else
        fail_unknown(is_output ? "output format" : "input format", name, supported_names, err);
    return nullptr;
}

static bool parse_input_format(const Option *option, const char *text, void *field, Error *err) {
    const Format *format = find_format_by_name(text, false, err);
    return format && parse_text(option, format->name, field, err);
}

static bool parse_output_format(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    const Format **format = field;
    *format = find_format_by_name(text, true, err);
    return *format != nullptr;
}

static void list_readable_formats(SuggestionSink *sink, void *user_data) {
    for (const Format *const *format = formats; *format; format++)
        if ((*format)->read)
            sink(user_data, (*format)->name, nullptr);
}

static void list_writable_formats(SuggestionSink *sink, void *user_data) {
    for (const Format *const *format = formats; *format; format++)
        if ((*format)->write)
            sink(user_data, (*format)->name, nullptr);
}

static bool parse_dtype(const Option *option, const char *text, void *field, Error *err) {
    ReadOptions *read = field;
    read->has_dtype = true;
    return parse_choice(option, text, &read->dtype, err);
}

static bool parse_shape(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    Shape *shape = field;
    *shape = (Shape){};
    const char *cursor = text;
    bool ok = true;
    do {
        ok = shape->ndim < MAX_DIMS && scan_unsigned_integer(&cursor, &shape->size[shape->ndim]);
        shape->ndim += ok;
    } while (ok && scan_character(&cursor, ','));
    return (ok && !*cursor && shape_get_element_count(shape) > 0) ||
           fail_expected("sizes from 1, such as 2,48000", text, err);
}

static bool parse_decimal(const Option *option, const char *text, void *field, Error *err) {
    int index = 0;
    const bool ok = parse_choice(option, text, &index, err);
    *(char *)field = ".,"[ok ? index : 0];
    return ok;
}

static bool parse_separator(const Option *option, const char *text, void *field, Error *err) {
    int index = 0;
    const bool ok = parse_choice(option, text, &index, err);
    *(char *)field = ",;\t |\n"[ok ? index : 0];
    return ok;
}

static bool parse_time_unit(const Option *option, const char *text, void *field, Error *err) {
    // The name is stored in JSON, which requires UTF-8.
    json_t *name = json_string(text);
    const bool ok = name && *text && strlen(text) < MAX_UNIT;
    json_decref(name);
    return ok ? parse_text(option, text, field, err)
              : fail_expected("a short name such as year", text, err);
}

static bool parse_t0(const Option *option, const char *text, void *field, Error *err) {
    Settings *settings = field;
    settings->has_t0 = true;
    return parse_time(option, text, &settings->t0, err);
}

static bool parse_nodata(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    NoData *nodata = field;
    *nodata = (NoData){.is_set = true, .value = NAN};
    const char *cursor = text;
    return strcmp(text, "none") == 0 || (scan_real(&cursor, &nodata->value) && !*cursor) ||
           fail_expected("a number such as -9999, or none", text, err);
}

static bool parse_bits(const Option *option, const char *text, void *field, Error *err) {
    int index = 0;
    return parse_choice(option, text, &index, err) && parse_small_count(option, text, field, err);
}

static bool parse_size(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    const char *cursor = text;
    int64_t width = 0, height = 0;
    if (!scan_unsigned_integer(&cursor, &width) || !scan_character(&cursor, 'x') ||
        !scan_unsigned_integer(&cursor, &height) || *cursor)
        return fail_expected("a width and height such as 1200x700", text, err);
    if (width < 1 || height < 1 || width > MAX_IMAGE_SIDE || height > MAX_IMAGE_SIDE)
        return fail_usage(err, "expected sides from 1 to %d, not '%s'", MAX_IMAGE_SIDE, text);
    FigureOptions *figure = field;
    figure->width = (int)width;
    figure->height = (int)height;
    return true;
}

static bool parse_limits(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    FigureOptions *figure = field;
    figure->has_limits = true;
    const char *cursor = text;
    bool ok = true;
    for (int bound_index = 0; ok && bound_index < 2; bound_index++) {
        double *limit = &figure->limits[bound_index];
        ok = (!bound_index || scan_character(&cursor, ':')) && scan_real(&cursor, limit);
        figure->is_percentile[bound_index] = ok && scan_character(&cursor, '%');
        ok = ok && (!figure->is_percentile[bound_index] || (*limit >= 0 && *limit <= 100));
    }
    return (ok && !*cursor &&
            (figure->is_percentile[0] != figure->is_percentile[1] ||
             figure->limits[0] < figure->limits[1])) ||
           fail_expected("a lower and a higher number such as -60:0 or 1%:99%", text, err);
}

bool parse_optional(const Option *option, const char *text, void *field, Error *err) {
    Optional *optional = field;
    optional->is_set = true;
    return parse_choice(option, text, &optional->value, err);
}

static bool parse_missing(const Option *option, const char *text, void *field, Error *err) {
    Settings *settings = field;
    settings->has_missing = true;
    return parse_choice(option, text, &settings->missing, err);
}

static bool parse_upright(const Option *, const char *, void *field, Error *) {
    *(bool *)field = false;
    return true;
}

static const Option stage_options[] = {
    {"column", "NAME", parse_text, offsetof(StageSettings, column),
     .help = "The command that it follows takes this column of a table, or this array of a result, "
             "as its input."},
    {0},
};

#define FIELD(name) .offset = offsetof(Settings, name)

static const Option input_options[] = {
    {"fs", "HZ", parse_frequency, FIELD(rate),
     "Sample rate, in place of the file's. With no rate anywhere, the units are samples."},
    {"time-unit", "NAME", parse_time_unit, FIELD(time_unit),
     "What the rate and the times are counted in, if not seconds; it converts nothing. Quarterly "
     "data is --fs 4 --time-unit year."},
    {"t0", "T", parse_t0, 0,
     .help = "The time of the first sample or frame, in place of the file's."},
    {"axes", "NAMES", parse_roles, FIELD(axes),
     .help = "What each axis is, such as time,y,x. The names are time, z, y, x, channel, segment, "
             "kernel, file and none. Channels then move to the front."},
    {"spacing", "STEPS", parse_spacing, FIELD(spacing),
     .help = "The size of a pixel along each axis of space, such as 2.2mm,2mm,2mm. One value "
             "serves all."},
    {"time", "COLUMN", parse_text, FIELD(read.time_column),
     "The CSV column that holds time: a name, a number from 1, or none."},
    {"time-format", "PATTERN", parse_text, FIELD(read.time_format),
     .help = "How a CSV writes its dates, for strptime, such as %d/%m/%Y."},
    {"time-scale", "S", parse_positive, FIELD(read.time_scale),
     .help = "The seconds in one count of a CSV's time column: 1e-9 for nanoseconds."},
    {"regrid", nullptr, parse_switch, FIELD(read.should_regrid),
     .help =
         "Interpolate a CSV or NetCDF file whose time is uneven to its median step, or to --fs."},
    {"nodata", "V", parse_nodata, FIELD(nodata),
     .help = "The value that stands for a missing one, or none. Default: what the file says."},
    {"indexed", nullptr, parse_switch, FIELD(read.is_indexed),
     .help = "Read the indices of a PNG or TIFF that has a palette, in place of its colours, and a "
             "TIFF's values without their calibration."},
    {"upright", nullptr, parse_upright, FIELD(ignores_orientation),
     .help = "Turn an image as its orientation tag says. This is the default."},
    {"as-stored", nullptr, parse_switch, FIELD(ignores_orientation),
     .help = "Ignore an image's orientation tag."},
    {"decimal", "MARK", parse_decimal, FIELD(read.decimal),
     "The decimal mark of a CSV, where the file leaves it open. The other mark may group "
     "thousands.",
     .choices = (const char *const[]){"point", "comma", nullptr}},
    {"separator", "NAME", parse_separator, FIELD(read.separator),
     "What separates the columns of a CSV, where the file leaves it open.",
     .choices =
         (const char *const[]){"comma", "semicolon", "tab", "space", "bar", "none", nullptr}},
    {"encoding", "NAME", parse_text, FIELD(read.encoding),
     .help =
         "The encoding of a text file or of EDF labels, such as CP1252 or UTF-16. Default: UTF-8."},
    {"dims", "D", parse_small_count, FIELD(read.dims),
     "How many of the last axes belong together. 2 reads a CSV as a matrix; 1 plots the rows of an "
     "array as signals.",
     .max_value = MAX_DIMS},
    {"array", "NAME", parse_text, FIELD(read.array),
     "The array, variable, dataset, TIFF image or FITS extension to work on, in place of the main "
     "one or the "
     "mosaic of a dwt."},
    {"from", "FORMAT", parse_input_format, FIELD(read.format_name),
     "The input's format. Only raw needs it; the others are known by their content.",
     .list_values = list_readable_formats},
    {"dtype", "TYPE", parse_dtype, FIELD(read), "The element type of raw input, little-endian.",
     .choices = dtype_names},
    {"shape", "A,B", parse_shape, FIELD(read.shape),
     "The shape of raw input, in C order. Default: one axis."},
    {0},
};

static const Option listing_options[] = {
    {"recursive", nullptr, parse_switch, FIELD(is_recursive),
     "Also take the files in the directories below one that is given.", .short_name = 'r'},
    {"files-from", "LIST", parse_path, FIELD(files_from),
     .help = "Take the inputs that this file names, one on each line; - for standard input."},
    {"null", nullptr, parse_switch, FIELD(is_null_separated),
     "The names in that list end in NUL, as from find -print0.", .short_name = '0'},
    {0},
};

static const Option selection_options[] = {
    {"channel", "LIST", parse_channels, FIELD(channels),
     "The channels to keep, in order: numbers from 1, ranges or names, such as 1,3-5 or x,y."},
    {"gray", nullptr, parse_switch, FIELD(gray),
     "Reduce a colour image to its luma, and drop its alpha."},
    {"start", "S", parse_offset, FIELD(start),
     "Skip this many seconds from the first sample; with no rate, this many samples. It may have a "
     "unit, such as 2min."},
    {"duration", "S", parse_duration, FIELD(duration),
     "Keep this many seconds; with no rate, this many samples."},
    {"missing", "ACTION", parse_missing, 0,
     "What to do with NaN, infinity and empty cells. Those that are kept stay NaN. Default: "
     "keep for a GeoTIFF's declared no-data value, and otherwise refuse.",
     .choices = missing_names},
    {0},
};

static const Option output_options[] = {
    {"output", "PATH", parse_path, FIELD(output),
     "Where to write; the extension names the format. DIR/ or 'DIR/{}.png' gives each input a "
     "file, where {} is its name without the extension. Default: standard output.",
     .short_name = 'o'},
    {"to", "FORMAT", parse_output_format, FIELD(format),
     "The output's format, whatever its name. Default, with no extension: npz, or csv for a table.",
     .list_values = list_writable_formats},
    {"bits", "N", parse_bits, FIELD(write.bits),
     "Bits per audio sample or pixel. Between 8 and 16, white stays white; 32 and 64 give a "
     "floating-point TIFF. Default: the source's, or floating point for a filtered WAV or TIFF.",
     .choices = (const char *const[]){"8", "16", "24", "32", "64", nullptr}},
    {"rescale", nullptr, parse_switch, FIELD(write.rescale),
     "Stretch audio or an image to the full range instead of clipping it."},
    {0},
};

static const Option figure_options[] = {
    {"size", "WxH", parse_size, FIELD(write.figure),
     "In pixels. Default: 1200x700, or taller for many bands."},
    {"title", "TEXT", parse_text, FIELD(write.figure.title),
     "Default: made from the input's name. An empty one leaves it out."},
    {"cmap", "NAME", parse_choice_name, FIELD(write.figure.colormap),
     "The colour map. Default: viridis, or coolwarm for values of both signs.",
     .choices = colormap_names},
    {"db", nullptr, parse_switch, FIELD(write.figure.shows_decibels), "Show decibels."},
    {"clim", "LO:HI", parse_limits, FIELD(write.figure),
     "Fix the colour range, so that pictures can be compared; or set it by percentiles, as in "
     "1%:99%."},
    {"period", nullptr, parse_switch, FIELD(write.figure.shows_periods),
     "Label frequencies as periods."},
    {"mark", "TABLE", parse_path, FIELD(marks),
     "Draw a table's points, boxes or ridges over the data. 'events' draws the file's own."},
    {"plain", nullptr, parse_switch, FIELD(write.figure.is_plain),
     "Data pixels only: no axes, text or cone."},
    {"no-coi", nullptr, parse_switch, FIELD(write.figure.no_coi),
     "Do not shade the cone of influence."},
    {0},
};

static const Option batch_options[] = {
    {"resume", nullptr, parse_switch, FIELD(resume),
     .help = "Keep complete outputs that the same command made from unchanged inputs."},
    {"shard", "I/N", parse_shard, FIELD(shard),
     .help = "Take every Nth input, from the Ith on. With auto, I and N come from Slurm or mpirun. "
             "{shard} in an output's name becomes I."},
    {"report", "FILE", parse_path, FIELD(report),
     .help = "Write a line of JSON for each input: its output, status, error and seconds."},
    {0},
};

static const Option compute_options[] = {
    {"precision", "NAME", parse_optional, FIELD(precision),
     "Default: double for float64, 32- and 64-bit integers and text; else single.",
     .choices = (const char *const[]){"single", "double", nullptr}},
    {"device", "NAME", parse_device, FIELD(device),
     "auto, cpu, cuda, or cuda:N for GPU N. Default: GSIG_DEVICE, or else auto, which takes the "
     "GPU when the work repays starting it.",
     .keywords = device_request_names},
    {"threads", "N", parse_small_count, FIELD(thread_count),
     "CPU threads. Default: one for each core.", .short_name = 'j', .max_value = MAX_THREADS},
    {"max-memory", "SIZE", parse_bytes, FIELD(max_memory),
     "A cap on working memory, on the host and on the GPU, such as 500M, 2G or 2GiB."},
    {0},
};

const OptionGroup option_groups[GROUP_COUNT] = {
    [GROUP_STAGE] = {"Options of any command in a chain", stage_options},
    [GROUP_INPUT] = {"Input options", input_options},
    [GROUP_LISTING] = {"Options for several inputs", listing_options},
    [GROUP_SELECTION] = {"Selection options", selection_options},
    [GROUP_OUTPUT] = {"Output options", output_options},
    [GROUP_FIGURE] = {"Figure options", figure_options},
    [GROUP_BATCH] = {"Batch options", batch_options},
    [GROUP_COMPUTE] = {"Compute options", compute_options},
};
