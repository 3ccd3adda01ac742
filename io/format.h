// The interface of a file format, and the read and write options.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"
#include "core/data/dataset/select.h"
#include "io/file/input.h"
#include "io/file/output.h"
#include "io/plot/options.h"

typedef struct {
    const char *format_name; // format name; nullptr to detect it from the content
    bool has_dtype;          // `dtype` is given
    DType dtype;             // element type of raw input
    Shape shape;             // shape of raw input; ndim 0 means 1-D, sized by the file
    const char *encoding;    // of a text file, as iconv names it; nullptr for UTF-8
    const char *time_column; // CSV column name, 1-based number or "none"; nullptr to detect it
    const char *time_format; // strptime pattern of CSV dates; nullptr to detect it
    double time_scale;       // seconds per count of the time column; 0 to detect it
    bool should_regrid;      // interpolate uneven timestamps onto a uniform grid
    const char *time_unit;   // unit of times with no declared unit; nullptr for seconds
    double grid_rate;        // rate of that grid; 0 derives it from the median step
    bool is_indexed;         // read palette indices instead of colours
    char decimal;            // CSV decimal mark: '.' or ','; 0 to detect it
    char separator; // CSV separator: a space for any blanks, a newline for none, 0 to detect it
    int dims;       // number of axes that are processed together; 0 if not given
    bool is_matrix; // read a CSV or a MAT variable as matrices, as when `dims` is 2
    // Input is a linear system: a CSV column named t is data, and a pandas index is not.
    bool is_linear_system;
    bool accepts_sparse; // the caller accepts a sparse matrix; see core/data/dataset/matrices.h
    bool is_volume;      // a MAT variable is (height, width, depth), as gsig writes a volume
    const char *array;   // name of the main array, or nullptr
    bool is_listing;     // allow several arrays without a main array
    double nodata;       // no-data value that overrides the file's, or NaN
    bool ignores_fill;   // read the file's declared no-data value as data
    // For files whose channels differ in rate: the value of --channel or nullptr, and the function
    // that resolves it against a dataset.
    const char *channels;
    bool (*resolve_channels)(const char *list, const Dataset *dataset, Selection *selection,
                             Error *err);
    bool is_operand;     // An operand may lack `array`, and may have fewer axes than --axes names.
    bool allows_missing; // an empty CSV cell becomes NaN instead of an error
    bool has_missing_policy; // --missing is given, so traces may be padded to a common range
    bool accepts_stream;     // the caller accepts a stream
} ReadOptions;

typedef struct {
    int bits;              // bit depth of audio samples and pixels; 0 keeps the source's
    bool rescale;          // scale to the output range instead of clipping
    int dims;              // 1 if the rows of an array are signals; 0 if not given
    uint64_t command_hash; // recorded with the file for --resume; 0 for none
    FigureOptions figure;
} WriteOptions;

// How a format stores a table.
typedef enum {
    TABLE_UNSUPPORTED,
    TABLE_COLUMNS, // named columns
    TABLE_MATRIX,  // the label array if there is one, or else (rows, columns) of float64
    TABLE_LABELS,  // the label array
    TABLE_PIXELS,  // the label array as an image, or a figure
} TableForm;

typedef struct {
    const char *name;              // for --from, --to and `gsig info`
    const char *const *extensions; // lower case, without the dot, ending in nullptr
    bool is_text;                  // may be written to a terminal
    ResultUsage use;               // which part of a dataset is written
    TableForm table;               // how a table is written
    bool supports_non_finite;      // can store NaN and infinity in any floating-point array
    bool supports_mosaic;          // stores dwt bands as one mosaic instead of the main array
    bool can_list_arrays;          // `gsig info` lists the arrays and shapes if none is selected
    bool requires_flat_names;      // array names cannot contain a path, so / and . become _
    bool can_read_pipe;            // `read` accepts an input that is not yet spooled
    bool can_write_stream;         // `write` accepts a stream of unknown length
    bool (*probe)(const Input *input);
    // Whether a file of this format has the ending of a complete gsig output. nullptr if the format
    // has no structure to check.
    bool (*is_complete)(const Input *input, Error *err);
    bool (*read)(Input *input, const ReadOptions *options, Dataset *dataset, Error *err);
    bool (*write)(Output *output, const WriteOptions *options, Dataset *dataset, Error *err);
} Format;

// The entries of `formats`. Each is defined in the directory of its format.
extern const Format wav_format, flac_format, aiff_format, ogg_format, mp3_format;
extern const Format w64_format, caf_format, au_format;
extern const Format npz_format, npy_format, mat_format, raw_format, csv_format, market_format;
extern const Format edf_format, mseed_format, nifti_format, nifti_gz_format, fits_format,
    netcdf_format, hdf5_format;
extern const Format raven_format, audacity_format;
extern const Format png_format, jpeg_format, bmp_format, pnm_format, tiff_format;
