#include "cli/environment.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Lists the prefixes that may hold NVIDIA's libraries, separated by ':'. The library ignores empty
// and relative ones. Returns text for the caller to free, or nullptr.
static char *format_library_search_path(void) {
    char *text = nullptr;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return nullptr;
    static const struct {
        const char *variable, *suffix;
    } prefixes[] = {{"CONDA_PREFIX", ""}, {"VIRTUAL_ENV", ""}, {"HOME", "/.local"}};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        const char *directory = getenv(prefixes[i].variable);
        if (directory && *directory)
            fprintf(out, "%s%s:", directory, prefixes[i].suffix);
    }
    for (const char *entry = getenv("PATH"); entry && *entry;) {
        const int entry_length = (int)strcspn(entry, ":");
        if (entry_length > 0)
            fprintf(out, "%.*s/..:", entry_length, entry);
        entry += entry_length + (entry[entry_length] == ':');
    }
    fclose(out);
    return text;
}

bool environment_create_context(const GsigCallbacks *callbacks, GsigContext **context,
                                GsigError *error) {
    // Each of CUDA's 8 default work queues adds 12 ms to its initialization.
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);

    // An explicit thread count overrides the CPU quota of the control group.
    char thread_count[16] = "";
    if (getenv("OMP_NUM_THREADS"))
        snprintf(thread_count, sizeof thread_count, "%d", omp_get_max_threads());
    char *search_path = format_library_search_path();
    const GsigOptionValue candidates[] = {{"threads", thread_count},
                                          {"temporary-directory", getenv("TMPDIR")},
                                          {"library-search-path", search_path},
                                          {}};
    GsigOptionValue options[sizeof candidates / sizeof *candidates] = {};
    int option_count = 0;
    for (const GsigOptionValue *option = candidates; option->name; option++)
        if (option->value && *option->value)
            options[option_count++] = *option;
    const GsigStatus status = gsig_context_create(callbacks, options, context, error);
    free(search_path);
    return status == GSIG_OK;
}
