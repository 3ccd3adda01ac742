#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/nvidia_search.h"
#include "tests/unit/check.h"

static const char soname[] = "libcuexample.so.12";

// Creates an empty file and its parent directories.
static void create_file(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    expect(file != nullptr, "cannot create %s", path);
    if (file)
        fclose(file);
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *) {
    return remove(path);
}

// Expects that a library in `subdirectory` of a prefix is found only once the search path has it.
static void expect_found(const char *entry_suffix, const char *subdirectory) {
    char prefix[] = "/tmp/gsig [*]{a,b}-XXXXXX";
    if (!expect(mkdtemp(prefix) != nullptr, "cannot create %s", prefix))
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/bin/python", prefix);
    create_file(path);
    snprintf(path, sizeof path, "%s/%s/%s", prefix, subdirectory, soname);
    create_file(path);
    char found[PATH_MAX];
    expect(!nvidia_find_library(soname, nullptr, found), "found %s without a search path", path);

    char search_path[PATH_MAX];
    snprintf(search_path, sizeof search_path, ":.:/none:%s%s", prefix, entry_suffix);
    expect(nvidia_find_library(soname, search_path, found) && remove(found) == 0,
           "%s does not find %s", search_path, path);
    nftw(prefix, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void check_layouts(void) {
    expect_found("", "lib");
    expect_found("", "lib/python3.13/site-packages/nvidia/cu13/lib");
    expect_found("", "lib64/python3.12/site-packages/nvidia/cufft/lib");
    expect_found("/.local", ".local/lib/python3.12/site-packages/nvidia/cu13/lib");
    expect_found("/bin/..", "lib/python3.12/dist-packages/nvidia/cufft/lib");
    expect_found("/bin//..", "lib64");
}

const Check nvidia_search_checks[] = {
    {"NVIDIA's libraries are found in conda's and pip's directories", check_layouts}, {}};
