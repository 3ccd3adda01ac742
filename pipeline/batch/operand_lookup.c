#include "pipeline/batch/operand_lookup.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "io/file/path.h"
#include "io/formats.h"

// Probing each extension is faster than listing a large directory for each input.
static int count_files_with_stem(const char *stem, Path *found) {
    int count = 0;
    for (const Format *const *format = formats; *format; format++)
        for (const char *const *extension = (*format)->extensions; (*format)->read && *extension;
             extension++)
            for (int is_uppercase = 0; is_uppercase < 2; is_uppercase++) {
                Path candidate;
                const int length = snprintf(candidate.text, PATH_MAX, "%s.%s", stem, *extension);
                for (int i = (int)strlen(stem); is_uppercase && i < length && i < PATH_MAX; i++)
                    candidate.text[i] = (char)toupper((unsigned char)candidate.text[i]);
                // A file system may ignore case.
                if (length < PATH_MAX && access(candidate.text, F_OK) == 0) {
                    *found = candidate, count++;
                    break;
                }
            }
    return count;
}

bool find_operand_in_directory(const char *directory, const InputList *inputs, int64_t index,
                               Path *path, Error *err) {
    int length = 0;
    const char *name = inputs_get_stem(inputs, index, &length);
    const char *slash = directory[strlen(directory) - 1] == '/' ? "" : "/";
    if (is_standard_stream(name))
        return fail(err, "it has no name to look for in %s; name a file there", directory);
    if (snprintf(path->text, PATH_MAX, "%s%s%s", directory, slash, name) >= PATH_MAX)
        return fail(err, "its name is too long to look for in %.200s", directory);
    if (access(path->text, F_OK) == 0)
        return true;
    Path stem = *path;
    stem.text[strlen(directory) + strlen(slash) + length] = '\0';
    const int count = count_files_with_stem(stem.text, path);
    return count == 1 || fail(err,
                              count ? "several files could be its partner, %.800s.*; keep one"
                                    : "it has no partner: there is no %.800s.*",
                              stem.text);
}
