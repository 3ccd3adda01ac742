#include "pipeline/plan/destination.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "core/base/runtime.h"
#include "io/file/path.h"
#include "io/tables.h"

static const char stem_placeholder[] = "{}", shard_placeholder[] = "{shard}",
                  segment_placeholder[] = "{segment}", label_placeholder[] = "{label}";

static bool ends_in_table(const Pipeline *pipeline) {
    return stage_produces_table(&pipeline->stages[pipeline->stage_count - 1]);
}

// Returns whether the pipeline ends in a reduction, whose result may be a few numbers.
static bool ends_in_reduction(const Pipeline *pipeline) {
    for (int i = pipeline->stage_count - 1; i >= 0; i--) {
        const Operator *op = pipeline->stages[i].op;
        if (op->result.form == RESULT_STATISTICS)
            return true;
        if (op->input.axes != WORKING_AXES_NAMED && op->result.form != RESULT_COPY)
            break;
    }
    return false;
}

bool output_names_segments(const char *output) {
    return output && (strstr(output, segment_placeholder) || strstr(output, label_placeholder));
}

static bool check_format(const Pipeline *pipeline, const Destination *self, Error *err) {
    const char *name = self->format->name;
    const WriteOptions *write = &pipeline->settings.write;
    const bool is_png = strcmp(name, "png") == 0;
    if (ends_in_table(pipeline) && self->format->table == TABLE_UNSUPPORTED)
        return table_fail_format(self->format, err);
    if (pipeline->last_option[GROUP_FIGURE] && !is_png)
        return fail_usage(err, "--%s is for a picture, and the output is %s; use -o FILE.png",
                          pipeline->last_option[GROUP_FIGURE]->name, name);
    const bool is_tiff = strcmp(name, "tiff") == 0;
    if (is_tiff && write->bits == 24)
        return fail_usage(err, "TIFF holds 8, 16, 32 or 64 bits, not 24");
    if ((write->bits || write->rescale) && !is_png && !is_tiff && strcmp(name, "wav") != 0 &&
        strcmp(name, "flac") != 0)
        return fail_usage(
            err,
            "--%s is for audio and images, and the output is %s; use -o FILE.wav or -o FILE.png",
            write->bits ? "bits" : "rescale", name);
    if (is_png && write->bits > 16)
        return fail_usage(err, "PNG holds 8 or 16 bits, not %d", write->bits);
    if (is_standard_stream(self->output.text) && !self->format->is_text && !self->may_print &&
        isatty(runtime_get_settings()->output_descriptor))
        return fail_usage(err, "not writing %s to a terminal; use -o FILE, a pipe or --to csv",
                          name);
    return true;
}

typedef struct {
    const char *placeholder;
    const char *value;
    int value_length;
} Substitution;

// Expands `pattern` in a single pass, so that no inserted value is expanded in turn.
static bool expand_pattern(Path *path, const char *pattern, const Substitution *substitutions,
                           int count, Error *err) {
    size_t path_length = 0;
    for (const char *rest = pattern; *rest;) {
        const char *text = rest;
        size_t length = 1;
        size_t consumed_length = 1;
        for (int i = 0; *rest == '{' && i < count; i++) {
            const Substitution *substitution = &substitutions[i];
            if (strncmp(rest, substitution->placeholder, strlen(substitution->placeholder)) != 0)
                continue;
            text = substitution->value;
            length = substitution->value_length;
            consumed_length = strlen(substitution->placeholder);
        }
        if (path_length + length >= PATH_MAX)
            return fail(err, "%.200s: %s", pattern, strerror(ENAMETOOLONG));
        memcpy(path->text + path_length, text, length);
        path_length += length;
        rest += consumed_length;
    }
    path->text[path_length] = '\0';
    return true;
}

static bool expand_shard_placeholder(Path *path, const char *pattern, const Shard *shard,
                                     Error *err) {
    char number[24];
    const int length = snprintf(number, sizeof number, "%" PRId64, shard->index + 1);
    return expand_pattern(path, pattern, &(Substitution){shard_placeholder, number, length}, 1,
                          err);
}

static bool require_shard_placeholder(const char *description, const char *path, const Shard *shard,
                                      Error *err) {
    struct stat status;
    const bool is_stream =
        is_standard_stream(path) || (stat(path, &status) == 0 && S_ISCHR(status.st_mode));
    return shard->count <= 1 || is_stream || strstr(path, shard_placeholder) ||
           fail_usage(err, "%s: every shard would write this %s; put {shard} in its name", path,
                      description);
}

static bool choose_format(Destination *self, const Pipeline *pipeline, bool is_directory,
                          Error *err) {
    const char *path = self->output.text, *dot = is_directory ? "" : path_get_extension(path);
    const bool joins_inputs = pipeline_is_batch(pipeline) && self->joining_stage < 0 &&
                              !is_directory && !strstr(path, stem_placeholder);
    const char *default_format =
        ends_in_table(pipeline) || (joins_inputs && ends_in_reduction(pipeline)) ? "csv" : "npz";
    self->may_print =
        !pipeline->settings.format && is_standard_stream(path) && ends_in_reduction(pipeline);
    self->format = pipeline->settings.format;
    if (!self->format)
        self->format = find_format_by_name(*dot ? dot + 1 : default_format, true, err);
    if (!self->format)
        error_add_location(err, "%s", path);
    return self->format != nullptr;
}

static bool choose_output(Destination *self, const Pipeline *pipeline, const char *requested_path,
                          Error *err) {
    char *path = self->output.text;
    if (!expand_shard_placeholder(&self->output, requested_path, &pipeline->settings.shard, err))
        return false;
    const size_t length = strlen(path);
    const bool is_directory = path[length - 1] == '/' || is_directory_path(path);
    if (!choose_format(self, pipeline, is_directory, err))
        return false;
    if (is_directory &&
        length + snprintf(path + length, PATH_MAX - length, "%s{}.%s",
                          path[length - 1] == '/' ? "" : "/", self->format->extensions[0]) >=
            PATH_MAX)
        return fail(err, "%.200s: %s", requested_path, strerror(ENAMETOOLONG));
    const char *placeholder = strstr(path, stem_placeholder);
    const char *slash = placeholder ? memrchr(path, '/', placeholder - path) : nullptr;
    // A directory name may contain {label}.
    const char *brace =
        self->splitting_stage >= 0 && slash ? memchr(path, '{', slash - path) : nullptr;
    slash = brace ? memrchr(path, '/', brace - path) : slash;
    snprintf(self->directory.text, PATH_MAX, "%.*s", slash ? (int)(slash + 1 - path) : 0, path);
    self->kind = placeholder                                              ? DESTINATION_PER_INPUT
                 : pipeline_is_batch(pipeline) && self->joining_stage < 0 ? DESTINATION_JOINED
                                                                          : DESTINATION_SINGLE;
    return true;
}

static bool check_kind(const Destination *self, const Pipeline *pipeline,
                       const char *requested_path, Error *err) {
    const Settings *settings = &pipeline->settings;
    if (self->kind == DESTINATION_PER_INPUT && self->joining_stage >= 0)
        return fail_usage(err, "%s: a reduction over file has one result; name one file with -o",
                          requested_path);
    if (self->kind == DESTINATION_JOINED && self->splitting_stage >= 0)
        return fail_usage(
            err, "%s: the segments of several inputs would share names; add {} for each input's",
            requested_path);
    if (self->kind == DESTINATION_PER_INPUT)
        return pipeline_is_batch(pipeline) ||
               (!pipeline->input_dataset && pipeline->input_count &&
                !is_standard_stream(pipeline->inputs[0])) ||
               fail_usage(err, "%s: %s has no name to give an output; name a file", requested_path,
                          pipeline->input_dataset ? "an array" : "standard input");
    const bool reduces_to_table = ends_in_reduction(pipeline) && self->format->use == USE_TEXT;
    if (self->kind == DESTINATION_JOINED && !ends_in_table(pipeline) && !reduces_to_table)
        return fail_usage(err, "several inputs need an output each: -o DIR/ or -o 'DIR/{}.%s'%s",
                          self->format->extensions[0],
                          settings->output || pipeline->input_count < 2 ? ""
                                                                        : "; an output follows -o");
    if (self->kind == DESTINATION_JOINED && self->format != &csv_format)
        return fail_usage(err, "tables join only as CSV; for %s use -o DIR/ or -o 'DIR/{}.%s'",
                          self->format->name, self->format->extensions[0]);
    if (settings->resume && is_standard_stream(requested_path))
        return fail_usage(err, "--resume looks for finished files; name them with -o");
    return self->kind == DESTINATION_SINGLE ||
           require_shard_placeholder("table", requested_path, &settings->shard, err);
}

static bool choose_report(Destination *self, const Settings *settings, Error *err) {
    return !settings->report ||
           (require_shard_placeholder("report", settings->report, &settings->shard, err) &&
            expand_shard_placeholder(&self->report, settings->report, &settings->shard, err) &&
            (strcmp(self->report.text, self->output.text) != 0 ||
             fail_usage(err, "the report and the output are both %s; give each its own name",
                        is_standard_stream(self->report.text) ? "standard output"
                                                              : self->report.text)));
}

static bool choose_side_table(Destination *self, const Pipeline *pipeline, Error *err) {
    const Settings *settings = &pipeline->settings;
    self->side_stage = -1;
    for (int i = 0; i < pipeline->stage_count; i++) {
        const Stage *stage = &pipeline->stages[i];
        const char *path = stage->op->result.get_side_table
                               ? stage->op->result.get_side_table(stage->params)
                               : nullptr;
        if (!path)
            continue;
        const Format *format = format_find_by_extension(path);
        if (format && format != &csv_format)
            return fail_usage(err, "%s: this table is written as CSV; end its name in .csv", path);
        if (self->side_stage >= 0 || (self->splitting_stage >= 0 && self->splitting_stage < i))
            return fail_usage(err, "%s: a run writes one such table, of whole inputs", path);
        if (settings->resume)
            return fail_usage(
                err, "%s would lack the inputs that --resume skips; leave one of them out", path);
        self->side_stage = i;
        self->joins_side_table =
            pipeline_is_batch(pipeline) && (self->joining_stage < 0 || i < self->joining_stage);
        if (!require_shard_placeholder("table", path, &settings->shard, err) ||
            !expand_shard_placeholder(&self->side_table, path, &settings->shard, err))
            return false;
    }
    return true;
}

static bool choose_file(Destination *self, const Pipeline *pipeline, Error *err) {
    const char *requested_path = pipeline->settings.output ? pipeline->settings.output : "-";
    if (self->joining_stage >= 0 && self->splitting_stage >= 0)
        return fail_usage(
            err, "%s: segments go to files of their own, or files are reduced; not both at once",
            requested_path);
    if (!choose_output(self, pipeline, requested_path, err))
        return false;
    if (!check_kind(self, pipeline, requested_path, err))
        return false;
    return check_format(pipeline, self, err);
}

static bool choose_memory(Destination *self, const Pipeline *pipeline, Error *err) {
    if (pipeline_is_batch(pipeline) && self->joining_stage < 0)
        return fail_usage(err,
                          "several inputs have several results; write them, or reduce over file");
    self->kind = DESTINATION_SINGLE;
    self->format = &npz_format; // Like a dataset, npz holds every array.
    return true;
}

bool destination_init(Destination *self, const Pipeline *pipeline, Error *err) {
    if (!(self->is_memory ? choose_memory : choose_file)(self, pipeline, err))
        return false;
    if (!choose_report(self, &pipeline->settings, err))
        return false;
    return choose_side_table(self, pipeline, err);
}

bool destination_get_path(const Destination *self, const InputList *inputs, int64_t index,
                          Path *path, Error *err) {
    int length = 0;
    const char *stem = inputs_get_stem(inputs, index, &length);
    return expand_pattern(path, self->output.text, &(Substitution){stem_placeholder, stem, length},
                          1, err);
}

enum { MAX_LABEL_BYTES = 100 };

// Converts `label` to a file name with no slash, control character, or leading dot or dash. Returns
// its length; `name` is not NUL-terminated.
static int sanitize_label(const char *label, char name[MAX_LABEL_BYTES]) {
    int length = (int)strnlen(label, MAX_LABEL_BYTES);
    while (length > 0 && ((unsigned char)label[length] & 0xc0) == 0x80) // UTF-8 continuation byte
        length--;
    for (int i = 0; i < length; i++) {
        name[i] = label[i];
        if (label[i] == '/' || (unsigned char)label[i] < ' ' || (i == 0 && strchr(".-", label[i])))
            name[i] = '_';
    }
    return length;
}

bool destination_expand(const Destination *self, const InputList *inputs, int64_t index,
                        const Segment *segment, Path *path, Error *err) {
    int stem_length = 0;
    const char *stem = inputs_get_stem(inputs, index, &stem_length);
    char number[24];
    const int number_length = snprintf(number, sizeof number, "%" PRId64, segment->number);
    char label[MAX_LABEL_BYTES];
    const int label_length =
        sanitize_label(segment->label ? json_string_value(segment->label) : number, label);
    const Substitution substitutions[] = {{stem_placeholder, stem, stem_length},
                                          {segment_placeholder, number, number_length},
                                          {label_placeholder, label, label_length}};
    return expand_pattern(path, self->output.text, substitutions, COUNT_OF(substitutions), err);
}

bool create_parent_directories(const char *path, Error *err) {
    const char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return true;
    Path directory;
    snprintf(directory.text, PATH_MAX, "%.*s", (int)(slash - path), path);
    if (access(directory.text, F_OK) == 0)
        return true;
    if (!create_parent_directories(directory.text, err))
        return false;
    if (mkdir(directory.text, ACCESSPERMS) == 0 || errno == EEXIST)
        return true;
    error_set(err, ERROR_FAILURE, "cannot make the directory: %s", strerror(errno));
    error_add_location(err, "%s", directory.text);
    return false;
}
