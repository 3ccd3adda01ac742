// An open MAT file of any version, from which variables are fetched one at a time.
#pragma once

#include "io/mat/listing.h"
#include "io/mat/order.h"

typedef struct {
    const Input *input;
    Listing listing;
    struct RemoteFile *hdf5; // nullptr before version 7.3
    bool has_fields;
} MatFile;

// The caller must call mat_close, even after a failure.
bool mat_open(MatFile *file, const Input *input, Error *err);
void mat_close(MatFile *file);

// Adds the fields of each struct to the listing, which invalidates pointers to its variables.
// Before version 7.3, this inflates the structs.
bool mat_list_fields(MatFile *file, Error *err);

// Fails if the file is too short for the shape of `variable`, even at the maximum compression
// ratio.
bool mat_check_size(const MatFile *file, const Variable *variable, Error *err);

// The values of a numeric or char variable, in MATLAB's order.
typedef struct {
    void *components[2]; // the second is nullptr unless they are complex
    DType dtype;         // of each component; for text, of its code units
    int64_t count;
    void *block;    // from memory_alloc
    matvar_t *info; // from matio, or nullptr
} MatValues;

// `variable` must not be empty. The caller must call mat_release_values, even after a failure.
bool mat_fetch_values(const MatFile *file, const Variable *variable, MatValues *values, Error *err);
void mat_release_values(MatValues *values);

// The arrays of a sparse variable, in the order of the file.
enum { MEMBER_ROWS, MEMBER_STARTS, MEMBER_VALUES, MEMBER_IMAGINARY, MEMBER_COUNT };

// Version 7.3, which is HDF5.
bool mat_list_hdf5(MatFile *file, Error *err);
void mat_close_hdf5(MatFile *file);
bool mat_fetch_hdf5(const MatFile *file, const Variable *variable, MatValues *values, Error *err);
// Allocates `members`, and sets the two elements of `size`.
bool mat_fetch_sparse_hdf5(const MatFile *file, const Variable *variable, Array *members,
                           int64_t *size, Error *err);
