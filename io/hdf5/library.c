#include "io/hdf5/library.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SYMBOL(name) FUNCTION_SYMBOL(hdf5, name)

Hdf5 hdf5;

// The library is not reentrant, so the lock is process-wide.
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

// Disable HDF5's atexit handler: it prints or crashes after a damaged file or a full disk, and it
// has nothing to flush.
static void initialize_library(void) {
    hdf5.H5dont_atexit();
    hdf5.H5open();
    hdf5_register_lzf();
}

static Library library = {
    .id = LIBRARY_HDF5,
    .symbols = (const Symbol[]){HDF5_FUNCTIONS(SYMBOL){"H5T_NATIVE_FLOAT_g", &hdf5.native_float},
                                {"H5T_NATIVE_DOUBLE_g", &hdf5.native_double},
                                {0}},
    .prepare = initialize_library};

bool hdf5_load(Error *err) {
    return library_load(&library, err);
}

void hdf5_lock(void) {
    pthread_mutex_lock(&lock);
    hdf5.H5Eset_auto2(H5E_DEFAULT, nullptr,
                      nullptr); // the handler is per thread, and the default one prints
}

void hdf5_unlock(void) {
    hdf5.H5Eclear2(H5E_DEFAULT); // otherwise the error stack leaks when the thread exits
    pthread_mutex_unlock(&lock);
}

hid_t hdf5_open_file(const char *path) {
    const unsigned read_only = 0; // the macro H5F_ACC_RDONLY calls into the library
    return hdf5.H5Fopen(path, read_only, H5P_DEFAULT);
}

// Used only in a worker, which has its own working directory.
static int original_directory = -1;

// After a failure, the caller's next lookup finds no file, and reports that.
void hdf5_enter_directory(const char *path) {
    if (original_directory < 0)
        original_directory = open(".", O_PATH);
    [[maybe_unused]] const int status = chdir(path);
}

void hdf5_restore_directory(void) {
    if (original_directory < 0)
        return;
    [[maybe_unused]] const int status = fchdir(original_directory);
    close(original_directory);
    original_directory = -1;
}

void hdf5_close(hid_t id) {
    if (id >= 0)
        hdf5.H5Idec_ref(id);
}

bool hdf5_has_attribute(hid_t parent, const char *path, const char *name) {
    if (strcmp(path, ".") == 0)
        return hdf5.H5Aexists(parent, name) > 0;
    return hdf5.H5Aexists_by_name(parent, path, name, H5P_DEFAULT) > 0;
}

// Reads with the attribute's stored type, so that HDF5 does not truncate the text to add a NUL.
void hdf5_read_text_attribute(hid_t object, const char *name, char *text, size_t size) {
    memset(text, 0, size);
    if (!hdf5_has_attribute(object, ".", name))
        return;
    const hid_t attribute = hdf5.H5Aopen(object, name, H5P_DEFAULT);
    const hid_t type = hdf5.H5Aget_type(attribute);
    const hid_t space = hdf5.H5Aget_space(attribute);
    char *variable_text = nullptr;
    if (hdf5.H5Tget_class(type) == H5T_STRING && hdf5.H5Sget_simple_extent_npoints(space) == 1) {
        if (hdf5.H5Tis_variable_str(type) > 0)
            hdf5.H5Aread(attribute, type, (void *)&variable_text);
        else if (hdf5.H5Tget_size(type) < size)
            hdf5.H5Aread(attribute, type, text);
    }
    if (variable_text && strlen(variable_text) < size)
        snprintf(text, size, "%s", variable_text);
    if (variable_text)
        hdf5.H5free_memory(variable_text);
    hdf5_close(space), hdf5_close(type), hdf5_close(attribute);
}
