// NetCDF through libnetcdf, by the CF conventions. The library reads only in a worker process
// (catalog.c), and writes between hdf5_lock and hdf5_unlock.
#pragma once

#include <netcdf.h>

#include "io/hdf5/format.h"
#include "io/hdf5/library.h"
#include "io/hdf5/packing.h"
#include "io/hdf5/remote.h"
#include "io/netcdf/format.h"

// clang-format off
#define NETCDF_FUNCTIONS(X) \
    X(nc_open) X(nc_create) X(nc_close) X(nc_set_fill) X(nc_strerror) X(nc_inq) X(nc_inq_grps) \
    X(nc_inq_grpname) X(nc_inq_dim) X(nc_inq_var) X(nc_inq_varid) X(nc_inq_var_fill) \
    X(nc_inq_var_chunking) X(nc_inq_att) X(nc_inq_attname) X(nc_inq_compound) \
    X(nc_inq_compound_field) X(nc_get_att_text) X(nc_get_att_string) X(nc_get_att_double) \
    X(nc_get_var_string) X(nc_get_var_text) X(nc_free_string) \
    X(nc_get_vara) X(nc_get_vara_float) X(nc_get_vara_double) X(nc_def_dim) X(nc_def_var) \
    X(nc_put_att_text) X(nc_put_att_double) X(nc_put_vara) X(nc_put_var1_string)
// clang-format on

typedef struct {
    NETCDF_FUNCTIONS(FUNCTION_MEMBER)
} Netcdf;

extern Netcdf netcdf;

// The global attribute with the JSON of an npz's `meta`.
#define NETCDF_META "gsig_meta"
// The suffix of the label variable of a dimension that also has coordinates.
#define NETCDF_LABELS "_label"

[[nodiscard]] bool netcdf_load(Error *err);

// Returns DTYPE_COUNT for a nonnumeric `type`.
DType netcdf_type_to_dtype(nc_type type);
nc_type netcdf_type_from_dtype(DType dtype);

// Fails if a version 3 file is shorter than its header declares.
[[nodiscard]] bool netcdf_check_classic(const Input *input, Error *err);

// catalog.c: the variables of an open file.

typedef struct {
    char group[MAX_NAME]; // empty, or a path that ends in a slash
    char name[NC_MAX_NAME + 1];
    nc_type type;
    int dimensions[MAX_DIMS + 1];
    char dimension_names[MAX_DIMS][NC_MAX_NAME + 1];
    Shape shape;            // without the trailing complex dimension
    RemoteVariable storage; // dtype is DTYPE_COUNT unless numeric, with at most MAX_DIMS axes
    double default_fill;    // of unwritten values, or NaN
    json_t *attributes;     // as in packing.h
} NetcdfVariable;

typedef struct {
    RemoteFile *file;
    NetcdfVariable *variables;
    int variable_count;
    json_t *globals;
    json_t *json; // owns the attributes
} NetcdfCatalog;

// The caller must call netcdf_close, even after a failure.
[[nodiscard]] bool netcdf_open(NetcdfCatalog *catalog, const Input *input, Error *err);
void netcdf_close(NetcdfCatalog *catalog);

// Returns the variable `name` in the group of `origin` or its nearest ancestor, or nullptr.
const NetcdfVariable *netcdf_find_variable(const NetcdfCatalog *catalog,
                                           const NetcdfVariable *origin, const char *name);
// Gives `array` the type, shape and unpacked elements of a numeric variable.
[[nodiscard]] bool netcdf_attach_array(const NetcdfCatalog *catalog, const Input *input,
                                       const NetcdfVariable *variable, bool ignores_fill,
                                       Array *array, Error *err);
// Returns a new JSON array of the strings along the first axis of a text variable.
[[nodiscard]] json_t *netcdf_read_labels(const NetcdfCatalog *catalog,
                                         const NetcdfVariable *variable, Error *err);

// axes.c and time.c: conversion between dimensions and axes.

// How to resample arrays along time, if their times descend or are to be interpolated.
typedef struct {
    int axis_index;
    int64_t count;
    double *source_indices; // (count), from memory_alloc; nullptr if the arrays stay as they are
    bool interpolates;      // the indices may be fractional
} TimeResampling;

typedef struct {
    const NetcdfCatalog *catalog;
    const Input *input;
    const ReadOptions *options;
    Dataset *dataset;
    bool accepts_nonuniform_time; // gsig wrote the file with nonuniform times
    TimeResampling resampling;
} AxisReader;

typedef struct {
    char name[MAX_UNIT];   // empty for none, or for one that is too long
    double ticks_per_unit; // the file's units per unit `name`
} AxisUnit;

// Time units from picoseconds to hours are converted to seconds, as for a CSV.
AxisUnit netcdf_parse_unit(Role role, const char *units);
bool netcdf_is_uniform(const double *values, int64_t count, nc_type type);
// Sets the unit, start and step of `axis` from uniformly spaced `values`.
void netcdf_set_uniform_axis(Axis *axis, const double *values, int64_t count, nc_type type);
// Stores the coordinates in axis->dimension.
void netcdf_list_coordinates(Axis *axis, const double *values, int64_t count);

// Gives `array` the axes of a variable's dimensions.
[[nodiscard]] bool netcdf_read_axes(AxisReader *reader, const NetcdfVariable *variable,
                                    Array *array, Error *err);
// Sets a time axis from two or more `values`, which it may reorder.
[[nodiscard]] bool netcdf_set_time_axis(AxisReader *reader, Axis *axis, double *values,
                                        int64_t count, nc_type type, Error *err);
[[nodiscard]] bool netcdf_resample_time(const TimeResampling *resampling, Array *array, Error *err);

// Fills `coordinates` in the source file's units, and returns that file's attributes. Returns
// nullptr if the axis no longer has the source's unit or lies outside its coordinates.
json_t *netcdf_restore_axis(const Axis *axis, int64_t count, double *coordinates);
// Whether an axis of `count` elements has the coordinates that it was read with.
bool netcdf_is_axis_unchanged(const Axis *axis, int64_t count);

// attributes.c: the source file's attributes, and which of them remain valid for a result.

// Returns a new object for the "netcdf" key of Source.header.
json_t *netcdf_describe_source(const NetcdfCatalog *catalog, const NetcdfVariable *variable);

typedef enum {
    CHANGED_GRID = 1,     // an axis was cut, resampled or removed
    CHANGED_VALUES = 2,   // a stage computed new values
    CHANGED_QUANTITY = 4, // the values have another unit or quantity
} NetcdfChange;

// Returns the NetcdfChange flags of `array`, relative to the source in the dataset's header.
unsigned netcdf_find_changes(const Dataset *dataset, const Array *array);
// Writes the attributes that remain valid after `changes`. Returns a NetCDF status.
int netcdf_write_attributes(int file, int id, json_t *attributes, unsigned changes);

// Names of variables, separated by spaces.
typedef struct {
    char text[1024];
} NameList;

// Copies the next name of a list such as "lat lon" or "crs: x y". Returns false at its end.
bool netcdf_parse_next_name(const char **cursor, char name[NC_MAX_NAME + 1]);
void netcdf_append_name(NameList *list, const char *name);

// Writes the source's projection and scalar coordinates. Variable `id` refers to those, and to the
// auxiliary coordinates in `coordinates`. Returns a status.
int netcdf_write_scalar_variables(int file, int id, const Dataset *dataset, const Array *array,
                                  NameList coordinates);

// auxiliary.c

typedef struct {
    int file;
    const Dataset *dataset;
    const Array *array;
    const int *dimensions; // of `array`, in `file`
    NameList names;        // receives the coordinates that were copied
    int status;            // receives the NetCDF status of the write
} AuxiliaryTarget;

// Returns whether `coordinate`, named by a `coordinates` attribute, is auxiliary. Accepts nullptr.
bool netcdf_is_auxiliary(const NetcdfVariable *coordinate);
// Records the path of the file or, if it has none, embeds the coordinates of `variable`.
[[nodiscard]] bool netcdf_retain_auxiliary_coordinates(const NetcdfCatalog *catalog,
                                                       const Input *input,
                                                       const NetcdfVariable *variable,
                                                       Dataset *dataset, Error *err);
// Copies the auxiliary coordinates whose axes are unchanged or cropped. Fails only if the source
// cannot be read.
[[nodiscard]] bool netcdf_copy_auxiliary_coordinates(AuxiliaryTarget *target, Error *err);

// embedded.c

// The key of the embedded coordinates in the description of the source.
#define NETCDF_EMBEDDED "auxiliary"

// Adds to `source` the auxiliary coordinates that it names, as found from the group of `origin`.
[[nodiscard]] bool netcdf_embed_coordinates(const NetcdfCatalog *catalog, const Input *input,
                                            const NetcdfVariable *origin, json_t *source,
                                            Error *err);
// `array` must be empty, and the caller frees it with array_free. `coordinate` borrows from
// `encoded`.
[[nodiscard]] bool netcdf_decode_coordinate(const char *name, const json_t *encoded,
                                            NetcdfVariable *coordinate, Array *array, Error *err);
