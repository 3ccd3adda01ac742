// The data that readers, stages and writers exchange: named arrays and their metadata.
#pragma once

#include <jansson.h>

#include "core/data/array/array.h"

typedef struct {
    int count;
    Role roles[MAX_DIMS];
} AxisOrder;

// Metadata of the original input. It survives a transform, so that the inverse can restore it.
typedef struct {
    Axes axes;                // of the transform's input; see dataset_get_source_axes
    Axis frame_time;          // for a frame with no time axis: the rate of its sequence
    AxisOrder declared_order; // empty unless the axes were transposed for a stage: see reorder.h
    int bits;                 // bit depth of a stored audio sample or pixel; else 0
    bool is_floating_point;   // the stored samples were floating point
    bool has_signed_pixels;   // the stored pixels were signed integers
    bool is_fractional;       // a stage produced values that TIFF output must not round
    bool is_filtered;         // a stage may have exceeded the range of `bits`
    // These two are nullptr, or owned by Dataset.labels.
    json_t *events; // a list of {"time", "duration", "label"}, in the unit of the time axis
    json_t *header; // such as {"nifti": ...}: metadata for that format's writer
    // The remaining fields are not serialized.
    json_t *markers;      // table rows to draw on a figure, or nullptr; owned likewise
    bool has_matlab_axes; // the array has the axis order of a MAT variable
    bool has_palette;     // the colours came from a palette
    int orientation;      // the EXIF orientation; 0 or 1 if upright
    bool has_channels;    // the reader has already applied --channel
    bool has_nodata;      // `nodata` marks missing values
    double nodata;
} Source;

typedef struct Dataset Dataset;

// Describes the result of one transform. Each is defined in its operation's directory, and
// core/ops/results.c lists them all. Each function is optional, and must tolerate an edited file.
typedef struct {
    const char *name;
    const char *inverse;      // the inverse command, or nullptr
    bool is_searchable;       // peak and region detection apply to the main array
    bool has_residual;        // has a residual for the inverse, which calc also edits
    bool is_statistics_table; // a table whose values may be used in arithmetic
    // Returns the shape of the transform's input, with no axes if the description is corrupt.
    Shape (*get_source_shape)(const Dataset *dataset);
    // Assigns the arrays' axes, from the source axes and the description.
    void (*assign_axes)(Dataset *dataset);
    // Updates the description after a cut along the channel or time axis.
    void (*update_after_cut)(Dataset *dataset);
    // Packs the subbands into one array, for a format that stores only one.
    bool (*build_mosaic)(Dataset *dataset, Error *err);
    // Required with `build_mosaic`: removes the samples of each subband that only the inverse
    // needs.
    bool (*trim_subbands)(Dataset *dataset, Error *err);
} ResultKind;

struct Dataset {
    Array *arrays; // in the order in which they are written and must be streamed
    int count;
    int column_count;          // number of leading arrays that form a table (see table.h), or 0
    int optional_column_count; // trailing columns that an input with other axes would lack
    int main_index;            // the array that stages process and npy, raw, CSV and WAV store
    bool is_listing;           // no main array is designated, and arrays may have no elements
    bool is_main_explicit;     // the user selected the main array by name
    Source source;
    json_t *transform;      // {"name": "cwt", ...}: the transform's description, or nullptr; owned
    const ResultKind *kind; // the kind of `transform`; nullptr if it is unknown
    json_t *labels;         // owns the JSON values that the axes and `source` point to
};

// Returns an empty result of `kind`. Takes ownership of `description`, which may be nullptr, and
// inserts "name" as its first key.
Dataset dataset_from_kind(const ResultKind *kind, json_t *description);

// Appends an array with no elements. Invalidates pointers to the earlier arrays. Returns nullptr on
// failure.
Array *dataset_add(Dataset *dataset, const char *name, DType dtype, Shape shape, Error *err);
// Like dataset_add, with uninitialised elements on the host.
Array *dataset_alloc(Dataset *dataset, const char *name, DType dtype, Shape shape, Error *err);
// Like dataset_add, but moves the dtype, shape and elements of `source` into the new array.
Array *dataset_adopt(Dataset *dataset, const char *name, Array *source, Error *err);
// Returns nullptr if no array is called `name`.
Array *dataset_find(const Dataset *dataset, const char *name);
Array *dataset_get_main(const Dataset *dataset);

// Returns the main array's axes or, after a transform, the axes of the transform's input.
Axes *dataset_get_source_axes(const Dataset *dataset);
// Takes ownership of `json`, which may be nullptr. Returns it, valid until the dataset is freed.
json_t *dataset_adopt_json(Dataset *dataset, json_t *json);
// Removes all arrays but the main one, the transform, and all source metadata except the events and
// the header.
void dataset_isolate_main(Dataset *dataset);

// The "name" of the transform, or "" for plain data.
const char *dataset_get_transform_name(const Dataset *dataset);

// Fails if the dataset holds a transform's coefficients.
bool dataset_require_plain(const Dataset *dataset, Error *err);
// Sets `dims` to the number of trailing axes that a stage operates on: `requested_dims`, or the
// default of the main array if that is 0. Fails if it exceeds `max_dims`.
bool dataset_resolve_dims(const Dataset *dataset, int requested_dims, int max_dims, int *dims,
                          Error *err);

// Loads the main array if it is a stream, unless its length is known and exceeds the memory.
[[nodiscard]] bool dataset_load_stream(Dataset *dataset, Error *err);

// Consecutive samples of all the channels.
typedef struct {
    const void *data; // (channels, stride)
    int64_t stride;
    int64_t first, count; // along the last axis
} TimeBlock;

typedef bool TimeBlockSink(void *state, const TimeBlock *block, Error *err);

// Passes the main array to `sink` in order of time. The sink may run on another thread, while the
// next block is read.
[[nodiscard]] bool dataset_stream_blocks(Dataset *dataset, TimeBlockSink *sink, void *state,
                                         Error *err);
// Returns the product of the sizes of all but the last axis of the main array.
int64_t dataset_get_row_count(const Dataset *dataset);

// Fills the empty `copy` with references to the buffers of a materialized dataset, and with its own
// copy of the metadata. Does not modify `dataset`, so several threads may call it at once.
[[nodiscard]] bool dataset_shallow_copy(const Dataset *dataset, Dataset *copy, Error *err);

// Replaces the arrays and the transform of `dataset` with those of `result`, which becomes empty.
// Preserves the source metadata, the labels and the segment times.
void dataset_replace(Dataset *dataset, Dataset *result);
// Leaves an empty dataset, which may be freed again.
void dataset_free(Dataset *dataset);
