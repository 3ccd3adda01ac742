#include "core/base/library.h"

#include <build_config.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "core/base/nvidia_search.h"
#include "core/base/runtime.h"

static const LibraryInfo library_infos[] = {
    [LIBRARY_SNDFILE] = {SONAME_SNDFILE, "libsndfile", "audio"},
    [LIBRARY_MPG123] = {SONAME_MPG123, "libmpg123", "MP3"},
    [LIBRARY_MATIO] = {SONAME_MATIO, "matio", "MAT"},
    [LIBRARY_HDF5] = {SONAME_HDF5, "libhdf5", "HDF5"},
    [LIBRARY_NETCDF] = {SONAME_NETCDF, "libnetcdf", "NetCDF"},
    [LIBRARY_CFITSIO] = {SONAME_CFITSIO, "CFITSIO", "FITS"},
    [LIBRARY_NIFTI] = {SONAME_NIFTI, "nifti_clib", "NIfTI"},
    [LIBRARY_MSEED] = {SONAME_MSEED, "libmseed 2", "miniSEED"},
    [LIBRARY_OPENBLAS] = {SONAME_OPENBLAS, "OpenBLAS", "linear algebra"},
    [LIBRARY_CUFFT] = {SONAME_CUFFT, "cuFFT", "an FFT on the GPU"},
    [LIBRARY_CUBLAS] = {SONAME_CUBLAS, "cuBLAS", "linear algebra on the GPU"},
    [LIBRARY_CUSOLVER] = {SONAME_CUSOLVER, "cuSOLVER", "linear algebra on the GPU"},
};

const LibraryInfo *library_get_info(LibraryId id) {
    return &library_infos[id];
}

bool library_fail_omitted(LibraryId id, Error *err) {
    const LibraryInfo *info = library_get_info(id);
    return fail(err,
                "%s requires %s, which was left out of this build; install %s and rebuild gsig",
                info->feature, info->name, info->name);
}

static bool resolve_symbols(void *handle, const Symbol *symbols) {
    for (; symbols->name; symbols++) {
        void *address = dlsym(handle, symbols->name);
        if (!address)
            return false;
        memcpy(symbols->pointer, &address, sizeof address); // ISO C has no cast to a function
    }
    return true;
}

static bool open_library(Library *library, Error *err) {
    const LibraryInfo *info = library_get_info(library->id);
    const bool is_nvidia = library->id >= FIRST_NVIDIA_LIBRARY;
    void *handle = dlopen(info->soname, RTLD_LAZY);
    char path[PATH_MAX];
    if (!handle && is_nvidia &&
        nvidia_find_library(info->soname, runtime_get_settings()->library_search_path, path))
        handle = dlopen(path, RTLD_LAZY);
    if (!handle || !resolve_symbols(handle, library->symbols))
        return fail(err, "%s requires %s, which cannot be loaded (%.255s); install it%s",
                    info->feature, info->name, dlerror(), is_nvidia ? " or use --device cpu" : "");
    if (library->prepare)
        library->prepare();
    return true;
}

bool library_load(Library *library, Error *err) {
    // A loaded library belongs to the process, so its symbols and this lock are process-wide.
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!library_get_info(library->id)->soname[0])
        return library_fail_omitted(library->id, err);
    pthread_mutex_lock(&lock);
    const bool ok = library->is_loaded || open_library(library, err);
    if (ok)
        library->is_loaded = true;
    pthread_mutex_unlock(&lock);
    return ok;
}
