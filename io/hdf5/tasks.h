// Requests about an HDF5 file, which a worker process answers.
#pragma once

#include "io/hdf5/format.h"
#include "io/hdf5/number_type.h"
#include "io/hdf5/remote.h"

typedef struct {
    bool exists;
    bool is_broken_link; // an external link whose target cannot be opened
    bool is_numeric;     // a numeric dataset with at most MAX_DIMS axes
    Hdf5NumericInfo numeric_info;
    char matlab_class[32];
    bool is_matlab_sparse;
    bool is_matlab_empty;
} Hdf5Object;

typedef struct {
    Hdf5Object object;
    RemoteVariable variable; // valid until the file's next hdf5_select
    json_t *attributes;      // those that gsig interprets, as in packing.h; owned
} Hdf5Selection;

// The caller releases the result with remote_release.
[[nodiscard]] RemoteFile *hdf5_open(const Input *input, Error *err);

// Calls `visit` with each group and dataset, and its path, until that fails. External links are
// followed, and soft links are not. The MATLAB fields are set only if `is_matlab`.
typedef bool Hdf5Visitor(void *state, const char *path, const Hdf5Object *object, Error *err);
[[nodiscard]] bool hdf5_visit(RemoteFile *file, bool is_matlab, Hdf5Visitor *visit, void *state,
                              Error *err);

// Opens the object at `path`, if there is one. Fails if it needs a file that is missing.
[[nodiscard]] bool hdf5_select(RemoteFile *file, const char *path, Hdf5Selection *selection,
                               Error *err);
