// Shared libraries that are loaded on first use. A build may omit any of them.
#pragma once

#include "core/base/error.h"

typedef enum {
    LIBRARY_SNDFILE,
    LIBRARY_MPG123,
    LIBRARY_MATIO,
    LIBRARY_HDF5,
    LIBRARY_NETCDF,
    LIBRARY_CFITSIO,
    LIBRARY_NIFTI,
    LIBRARY_MSEED,
    LIBRARY_OPENBLAS,
    // NVIDIA's libraries are in every build that has CUDA.
    LIBRARY_CUFFT,
    LIBRARY_CUBLAS,
    LIBRARY_CUSOLVER,
    FIRST_NVIDIA_LIBRARY = LIBRARY_CUFFT,
} LibraryId;

typedef struct {
    const char *soname; // empty if the build omits the library
    const char *name;
    const char *feature; // what requires the library, for messages
} LibraryInfo;

const LibraryInfo *library_get_info(LibraryId id);

typedef struct {
    const char *name;
    void *pointer; // receives the address: a pointer to a function pointer or to a data pointer
} Symbol;

// For a struct with a member for each function. A header may rename the function by a macro.
#define FUNCTION_MEMBER(name) typeof(name) *(name);
#define SYMBOL_NAME(name) #name
#define FUNCTION_SYMBOL(functions, name) {SYMBOL_NAME(name), &(functions).name},

typedef struct {
    LibraryId id;
    const Symbol *symbols; // terminated by a null name
    void (*prepare)(void); // optional: runs once, after the symbols are resolved
    bool is_loaded;
} Library;

// Loads `library` and resolves its symbols. Thread-safe; after a failure, the next call tries
// again.
[[nodiscard]] bool library_load(Library *library, Error *err);

// Sets `err` to say that the build omits library `id`, and returns false.
bool library_fail_omitted(LibraryId id, Error *err);
