#include "pipeline/batch/inputs.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/base/runtime.h"
#include "io/file/path.h"
#include "io/sniff.h"

typedef struct {
    InputList *list;
    const Settings *settings;
    const char *output_directory;
    int64_t skipped_file_count, skipped_directory_count;
    uint32_t directory; // The offset of the last directory added to the list's text.
} InputCollector;

static bool reserve_capacity(void **block, int64_t *capacity, int64_t required_count,
                             size_t element_size, Error *err) {
    if (required_count <= *capacity)
        return true;
    void *resized = required_count < INT32_MAX
                        ? reallocarray(*block, 2 * required_count, element_size)
                        : nullptr;
    if (!resized)
        return fail(err, "too many inputs to list; give them in several runs");
    *block = resized, *capacity = 2 * required_count;
    return true;
}

static bool add_text(InputList *list, const char *text, size_t length, uint32_t *offset,
                     Error *err) {
    if (!reserve_capacity((void **)&list->text, &list->text_capacity,
                          list->text_length + (int64_t)length + 1, 1, err))
        return false;
    *offset = (uint32_t)list->text_length;
    *(char *)mempcpy(list->text + *offset, text, length) = '\0';
    list->text_length += (int64_t)length + 1;
    return true;
}

// The first `directory_length` bytes of `path` are its directory.
static bool add_entry(InputCollector *self, const char *path, size_t directory_length,
                      bool is_from_directory, Error *err) {
    InputList *list = self->list;
    const bool is_same_directory =
        list->count && strlen(list->text + self->directory) == directory_length &&
        strncmp(list->text + self->directory, path, directory_length) == 0;
    uint32_t name = 0;
    if ((!is_same_directory && !add_text(list, path, directory_length, &self->directory, err)) ||
        !add_text(list, path + directory_length, strlen(path + directory_length), &name, err) ||
        !reserve_capacity((void **)&list->entries, &list->capacity, list->count + 1,
                          sizeof(InputEntry), err))
        return false;
    list->entries[list->count++] = (InputEntry){self->directory, name, is_from_directory};
    return true;
}

static bool walk_directory(InputCollector *self, Path *path, size_t root_length, Error *err);

// `path` is the full path of the directory entry, and `type` its d_type.
static bool add_directory_entry(InputCollector *self, Path *path, size_t root_length,
                                unsigned char type, Error *err) {
    struct stat status;
    const bool is_link = type == DT_LNK || (type == DT_UNKNOWN && lstat(path->text, &status) == 0 &&
                                            S_ISLNK(status.st_mode));
    // A broken link is treated as a file, so that it is reported.
    if (type == DT_REG || stat(path->text, &status) != 0 || S_ISREG(status.st_mode)) {
        if (io_is_data_file(path->text, self->settings->read.format_name))
            return add_entry(self, path->text, root_length, true, err);
    } else if (S_ISDIR(status.st_mode)) {
        struct stat output; // Queried for each entry: another shard may have just created it.
        if (self->output_directory && stat(self->output_directory, &output) == 0 &&
            status.st_ino == output.st_ino && status.st_dev == output.st_dev)
            return true;
        if (self->settings->is_recursive && !is_link)
            return walk_directory(self, path, root_length, err);
        self->skipped_directory_count++;
        return true;
    }
    self->skipped_file_count++;
    return true;
}

// `root_length` is the length of the prefix of `path` that the user gave; 0 at the top level.
static bool walk_directory(InputCollector *self, Path *path, size_t root_length, Error *err) {
    DIR *directory = opendir(path->text);
    if (!directory) // A subdirectory is added as an input, so that only its job fails.
        return root_length ? add_entry(self, path->text, root_length, true, err)
                           : fail(err, "%s: %s", path->text, strerror(errno));
    size_t length = strlen(path->text);
    if (path->text[length - 1] != '/')
        path->text[length++] = '/';
    bool ok = true;
    for (const struct dirent *entry; ok && (errno = 0, entry = readdir(directory));) {
        const char *name = entry->d_name;
        if (name[0] == '.')
            self->skipped_file_count += strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
        else if ((size_t)snprintf(path->text + length, PATH_MAX - length, "%s", name) + length + 2 >
                 PATH_MAX)
            ok = fail(err, "%s: %s", name, strerror(ENAMETOOLONG));
        else
            ok = add_directory_entry(self, path, root_length ? root_length : length, entry->d_type,
                                     err);
    }
    ok = ok && (!errno || fail(err, "%.*s: %s", (int)length, path->text, strerror(errno)));
    closedir(directory);
    return ok;
}

bool is_directory_path(const char *path) {
    struct stat status;
    return !is_standard_stream(path) && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool add_named_input(InputCollector *self, const char *name, Error *err) {
    Path path;
    if ((size_t)snprintf(path.text, PATH_MAX, "%s", name) + 2 > PATH_MAX)
        return fail(err, "%.60s...: %s", name, strerror(ENAMETOOLONG));
    if (self->list->is_batch && is_standard_stream(name))
        return fail_usage(err, "standard input cannot be one of several inputs");
    if (self->list->is_batch && is_directory_path(name))
        return walk_directory(self, &path, 0, err);
    const char *slash = strrchr(name, '/');
    return add_entry(self, name, slash ? slash + 1 - name : 0, false, err);
}

static FILE *open_list(const char *path) {
    if (!is_standard_stream(path))
        return fopen(path, "re");
    const int descriptor = fcntl(runtime_get_settings()->input_descriptor, F_DUPFD_CLOEXEC, 0);
    FILE *file = descriptor >= 0 ? fdopen(descriptor, "r") : nullptr;
    if (!file && descriptor >= 0)
        close(descriptor);
    return file;
}

static bool add_listed_inputs(InputCollector *self, const char *list_path, Error *err) {
    FILE *file = open_list(list_path);
    if (!file)
        return fail(err, "%s: %s", list_path, strerror(errno));
    const char delimiter = self->settings->is_null_separated ? '\0' : '\n';
    char *line = nullptr;
    size_t capacity = 0;
    bool ok = true;
    for (ssize_t length; ok && (length = getdelim(&line, &capacity, delimiter, file)) > 0;) {
        length -= line[length - 1] == delimiter;
        length -= delimiter && length && line[length - 1] == '\r';
        line[length] = '\0';
        if ((ssize_t)strlen(line) < length)
            ok = fail(err, "%s: its names end in NUL; add -0", get_input_display_name(list_path));
        else if (length)
            ok = add_named_input(self, line, err);
    }
    ok = ok &&
         (!ferror(file) || fail(err, "%s: %s", get_input_display_name(list_path), strerror(errno)));
    free(line);
    fclose(file);
    return ok;
}

static void join_path(const InputList *list, const InputEntry *entry, Path *path) {
    snprintf(path->text, PATH_MAX, "%s%s", list->text + entry->directory, list->text + entry->name);
}

// Natural order: integers compare by value, ignoring leading zeros, and fractional parts by their
// digits, so 0.05 precedes 0.1.
static int compare_names(const char *first, const char *second) {
    const char *a = first, *b = second;
    while (*a && *b) {
        const bool is_fraction = a - first > 1 && a[-1] == '.' && isdigit((unsigned char)a[-2]) &&
                                 (*a == '0' || *b == '0');
        if (!isdigit((unsigned char)*a) || !isdigit((unsigned char)*b) ||
            (is_fraction && *a != *b)) {
            if (*a != *b)
                break;
            a++, b++;
            continue;
        }
        const size_t zero_counts[] = {strspn(a, "0"), strspn(b, "0")};
        if (is_fraction && zero_counts[0] != zero_counts[1])
            return zero_counts[0] > zero_counts[1] ? -1 : 1;
        a += zero_counts[0], b += zero_counts[1];
        const size_t digit_count = strspn(a, "0123456789"),
                     other_digit_count = strspn(b, "0123456789");
        const int order = digit_count != other_digit_count
                              ? (digit_count < other_digit_count ? -1 : 1)
                              : memcmp(a, b, digit_count);
        if (order)
            return order;
        a += digit_count, b += digit_count;
    }
    return *a != *b ? (unsigned char)*a - (unsigned char)*b : strcmp(first, second);
}

static int compare_entries(const void *first, const void *second, void *state) {
    const InputList *list = state;
    const InputEntry *a = first, *b = second;
    if (a->directory == b->directory)
        return compare_names(list->text + a->name, list->text + b->name);
    Path paths[2];
    join_path(list, a, &paths[0]), join_path(list, b, &paths[1]);
    return compare_names(paths[0].text, paths[1].text);
}

static bool report_skipped(const InputCollector *self, const Pipeline *pipeline, Error *err) {
    char file_text[96] = "", directory_text[96] = "";
    const int64_t file_count = self->skipped_file_count,
                  directory_count = self->skipped_directory_count;
    if (file_count)
        snprintf(file_text, sizeof file_text, "%" PRId64 " %s hidden or not data", file_count,
                 file_count == 1 ? "file that is" : "files that are");
    if (directory_count)
        snprintf(directory_text, sizeof directory_text, "%s%" PRId64 " %s%s",
                 file_count ? ", and " : "", directory_count,
                 directory_count == 1 ? "directory" : "directories",
                 self->settings->is_recursive ? " behind a link" : " (-r enters them)");
    if (self->list->count == 0)
        return fail(err, "%s: holds no input%s%s%s",
                    get_input_display_name(pipeline->input_count ? pipeline->inputs[0]
                                                                 : self->settings->files_from),
                    file_count || directory_count ? "; skipped " : "", file_text, directory_text);
    if (file_count || directory_count)
        log_warning("skipped %s%s", file_text, directory_text);
    return true;
}

bool pipeline_is_batch(const Pipeline *pipeline) {
    if (pipeline->input_dataset)
        return false;
    return pipeline->input_count > 1 || pipeline->settings.files_from ||
           (pipeline->input_count && is_directory_path(pipeline->inputs[0]));
}

bool inputs_collect(InputList *list, const Pipeline *pipeline, const char *output_directory,
                    Error *err) {
    InputCollector self = {
        .list = list, .settings = &pipeline->settings, .output_directory = output_directory};
    if (pipeline->input_dataset)
        return add_entry(&self, "array", 0, false, err);
    list->is_batch = pipeline_is_batch(pipeline);
    bool ok = self.settings->files_from ? add_listed_inputs(&self, self.settings->files_from, err)
                                        : pipeline->input_count || add_named_input(&self, "-", err);
    for (int i = 0; ok && i < pipeline->input_count; i++)
        ok = add_named_input(&self, pipeline->inputs[i], err);
    if (!ok || !report_skipped(&self, pipeline, err))
        return false;
    qsort_r(list->entries, list->count, sizeof *list->entries, compare_entries, list);
    return true;
}

void inputs_free(InputList *list) {
    free(list->entries);
    free(list->text);
    *list = (InputList){};
}

Path inputs_get_path(const InputList *list, int64_t index) {
    Path path;
    join_path(list, &list->entries[index], &path);
    return path;
}

const char *inputs_get_stem(const InputList *list, int64_t index, int *length) {
    const char *name = list->text + list->entries[index].name, *last = basename(name);
    const char *dot = path_get_extension(last);
    *length = (int)(dot > last ? (size_t)(dot - name) : strlen(name));
    return name;
}

int64_t inputs_get_next(const InputList *list, int64_t index) {
    const Path path = inputs_get_path(list, index);
    const size_t directory_length = basename(path.text) - path.text;
    for (int64_t next = index + 1; next < list->count; next++) {
        if (!list->entries[index].is_from_directory || !list->entries[next].is_from_directory)
            return next;
        const Path other = inputs_get_path(list, next);
        if (strncmp(path.text, other.text, directory_length) != 0)
            break;
        if (!strchr(other.text + directory_length, '/'))
            return next;
    }
    return -1;
}
