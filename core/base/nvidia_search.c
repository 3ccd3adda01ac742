#include "core/base/nvidia_search.h"

#include <build_config.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

// Searches `directory`, of `length` bytes, for the glob pattern `subdirectory` and then `soname`.
static bool search_directory(const char *directory, size_t length, const char *subdirectory,
                             const char *soname, char path[PATH_MAX]) {
    // A relative directory would load code from wherever gsig happens to run.
    if (length == 0 || length >= PATH_MAX || directory[0] != '/')
        return false;
    char pattern[3 * PATH_MAX];
    size_t pattern_length = 0;
    for (size_t i = 0; i < length; i++) {
        if (strchr("*?[{},\\", directory[i]))
            pattern[pattern_length++] = '\\';
        pattern[pattern_length++] = directory[i];
    }
    snprintf(pattern + pattern_length, PATH_MAX, "%s/%s", subdirectory, soname);
    glob_t matches;
    if (glob(pattern, GLOB_BRACE, nullptr, &matches) != 0)
        return false;
    snprintf(path, PATH_MAX, "%s", matches.gl_pathv[0]);
    globfree(&matches);
    return true;
}

// A toolkit's or conda's library directory, then that of each of pip's nvidia-* packages.
#define PREFIX_LAYOUTS "/{lib,lib64}{,/python3*/*-packages/nvidia/*/lib}"

bool nvidia_find_library(const char *soname, const char *search_path, char path[PATH_MAX]) {
    if (search_directory(CUDA_LIBRARY_DIRECTORY, strlen(CUDA_LIBRARY_DIRECTORY), "", soname, path))
        return true;
    for (const char *entry = search_path; entry && *entry;) {
        const size_t length = strcspn(entry, ":");
        if (search_directory(entry, length, PREFIX_LAYOUTS, soname, path))
            return true;
        entry += length + (entry[length] == ':');
    }
    return false;
}
