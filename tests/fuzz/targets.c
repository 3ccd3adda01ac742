// libFuzzer's entry points. $FUZZ_TARGET selects one element of `targets`.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "pipeline/api/context.h"
#include "tests/fuzz/fuzz.h"

// The memory limit is small, so that a large declared size is rejected instead of running slowly.
enum { MEMORY_BYTES = 8 << 20 };

#define COMMAND_LINES(...) ((const char *const[]){__VA_ARGS__, nullptr})

static const Target targets[] = {
    {"csv", "csv", write_raw_bytes,
     .command_lines =
         COMMAND_LINES("info --json", "convert --to csv --missing interpolate", "info --dims 2",
                       "info --time 2", "convert --to npz --time none")},
    {"arrays", "npy npz mat", build_numpy,
     .command_lines = COMMAND_LINES("info", "convert --to npz", "convert --to raw --array data")},
    {"meta", "npz", build_npz,
     .command_lines = COMMAND_LINES(
         "info", "info --json", "icwt --to wav", "icwt --fmin 100 --to npz", "idwt --to tiff",
         "idwt --drop-levels 1 --to npz", "threshold --rule bayes --to npy", "peaks --to csv",
         "regions --above 0 --to csv", "convert --to csv", "convert --to flac",
         "convert --channel 1 --start 0.001 --to npz", "convert --gray --to tiff",
         "cut --where 0=0:2 --to npz", "cut --at events --span 0:2 --to csv",
         "reduce --median -1 --to csv", "normalize --zscore then calc -e a*time --to npz",
         "resample --rate 700 --to npy", "istft --to npy", "ridges --to csv",
         "pca --count 1 --to npz")},
    {"figure", "npz", build_npz,
     .command_lines = COMMAND_LINES("info", "convert --to png --size 320x240",
                                    "convert --to png --plain --size 16x16",
                                    "reduce --max -1 --to png --size 320x240",
                                    "calc -e abs(a) --clim 1%:99% --to png --size 320x240")},
    {"audio", "wav flac aiff w64 caf au ogg mp3", write_raw_bytes,
     .command_lines = COMMAND_LINES("convert --to npy")},
    {"image", "png jpeg bmp pnm", build_image, .command_lines = COMMAND_LINES("convert --to raw")},
    {"tiff", "tiff", write_raw_bytes, .command_lines = COMMAND_LINES("convert --to npz")},
    {"fields", "edf mseed nifti netcdf", write_raw_bytes,
     .command_lines =
         COMMAND_LINES("convert --missing zero --to nii", "convert --channel 1 --to fits", "info")},
    {"matrices", "mtx npz mat", build_numpy,
     .command_lines = COMMAND_LINES("info", "eigs --count 1 --iterations 20 --to npz",
                                    "eigs --clusters 2 --iterations 20", "solve --to npy")},
    {.name = "options"},
    {.name = "expression", .fuzz_bytes = fuzz_expression},
    {.name = "events", .fuzz_bytes = fuzz_events},
};

static const Target *target;
static GsigContext *context;

// NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer's signature
int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc;
    (void)argv;
    const char *name = getenv("FUZZ_TARGET");
    for (int i = 0; name && i < COUNT_OF(targets); i++)
        if (strcmp(name, targets[i].name) == 0)
            target = &targets[i];
    if (!target) {
        fputs("Set FUZZ_TARGET to one of:", stderr);
        for (int i = 0; i < COUNT_OF(targets); i++)
            fprintf(stderr, " %s", targets[i].name);
        fputc('\n', stderr);
        exit(2);
    }
    char max_memory[16];
    snprintf(max_memory, sizeof max_memory, "%d", MEMORY_BYTES);
    const GsigOptionValue options[] = {{"threads", "1"}, {"max-memory", max_memory}, {}};
    GsigError error;
    require(gsig_context_create(nullptr, options, &context, &error) == GSIG_OK, error.message);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const uint64_t initial_fd_mask = get_open_fd_mask();
    Call call;
    Error err;
    require(context_enter(context, &call, &err), err.message);
    if (target->build)
        fuzz_file(context, target, (Bytes){bytes, size});
    else if (target->fuzz_bytes)
        target->fuzz_bytes((Bytes){bytes, size});
    else
        fuzz_arguments(context, (Bytes){bytes, size});
    gsig_context_clear_cache(context);
    require(memory_get_available_bytes() == MEMORY_BYTES, "memory is left allocated");
    runtime_leave(&call);
    require(get_open_fd_mask() == initial_fd_mask, "a file is left open");
    return 0;
}
