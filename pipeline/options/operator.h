// An operator's descriptor. Parsing, help, the planner and the stage runner read it, and refer to
// no operator by name.
#pragma once

#include <gsig.h>

#include "core/context.h"
#include "core/data/dataset/segments.h"
#include "pipeline/options/operands.h"
#include "pipeline/options/settings.h"

// The kinds of input that an operator accepts in addition to a plain array.
typedef enum {
    ACCEPTS_BANDS = 1 << 0,         // all the bands of a result, even if --array names one
    ACCEPTS_TABLES = 1 << 1,        // any table
    ACCEPTS_STATISTICS = 1 << 2,    // a table whose kind holds statistics
    ACCEPTS_MATRICES = 1 << 3,      // a CSV or a MAT variable is then read as matrices
    ACCEPTS_SPARSE = 1 << 4,        // a sparse matrix, in the first stage
    ACCEPTS_COLUMN_VECTOR = 1 << 5, // unnamed axes of shape (N, 1), as a signal
} AcceptedKinds;

typedef enum {
    WORKING_AXES_AS_STORED, // the axes in their stored order
    WORKING_AXES_NAMED,     // named axes of any array, at any position
    WORKING_AXES_TIME,      // the time axis, which is moved last
    WORKING_AXES_LAST_DIMS, // the last --dims axes: a signal, an image or a volume
    WORKING_AXES_FRAMES, // the last --dims axes, for each index of a leading frame or channel axis
} WorkingAxes;

typedef enum {
    MISSING_VALUES_REJECTED,
    MISSING_VALUES_SKIPPED,    // the kernel must know whether there are any, and they must be NaN
    MISSING_VALUES_PROPAGATED, // NaN and infinity propagate
} MissingValueHandling;

typedef enum {
    COLOR_AS_CHANNELS,
    COLOR_WITHOUT_ALPHA, // the alpha channel is saved before the stage, and restored after it
    COLOR_AS_LUMA,
} ColorHandling;

typedef enum {
    ACCESS_ARRAY,  // a stream is loaded first, unless it is too large
    ACCESS_STREAM, // a stream stays lazy, and its length may be unknown
} InputAccess;

// The planner inserts the conversions that satisfy these requirements.
typedef struct {
    unsigned kinds; // AcceptedKinds
    WorkingAxes axes;
    MissingValueHandling missing_values;
    ColorHandling color;
    InputAccess access;
    bool is_squared; // Values are squared, so tiny ones need double precision.
    bool (*holds_labels)(const void *params); // optional: pixel values are labels, not intensities
} InputRequirements;

typedef enum {
    RESULT_COMPUTED,    // any new array
    RESULT_COPY,        // the input's values and shape
    RESULT_SUBSET,      // some of the input's values
    RESULT_ELEMENTWISE, // one value for each of the input's
    RESULT_DETECTIONS,  // a few of the input's positions
    RESULT_STATISTICS,  // a few numbers, or an array with fewer axes
} ResultForm;

// An operator's effect on the invertibility of a transform's coefficients.
typedef enum {
    INVERSE_LOST,
    INVERSE_PRESERVED,
    INVERSE_APPROXIMATED, // inverts the transform, and requires every auxiliary array
    INVERSE_EXACT,        // inverts the transform from only the bands
} InverseRole;

typedef struct {
    ResultForm form;
    InverseRole inverse;
    bool (*is_table)(const void *params); // Optional. A table is written as CSV by default.
    // Optional: returns the file that Context.side_table is written to, or nullptr.
    const char *(*get_side_table)(const void *params);
} ResultProperties;

typedef enum {
    COST_COMPUTE_BOUND,
    // Nanoseconds per value, so a small batch cannot amortize GPU initialization.
    COST_MEMORY_BOUND,
} CostClass;

// Combines all the inputs of a batch into one result. `state` has `state_size` bytes, and is
// zero-initialized.
typedef struct {
    bool (*is_requested)(const void *params);
    size_t state_size;
    // Called for each input, on its job's thread.
    bool (*prepare)(const void *params, Dataset *dataset, const Context *context, Error *err);
    // Called for each prepared input, in order. A failure of `match` rejects only that input. `add`
    // moves the contents of `dataset`; `input_index` also counts the inputs that failed.
    bool (*match)(const void *state, const Settings *settings, Dataset *dataset, Error *err);
    bool (*add)(const void *params, void *state, Dataset *dataset, int64_t input_index, Error *err);
    // Once an input has been added: `combine` fills an empty dataset, and `finish` completes the
    // stage.
    bool (*combine)(void *state, Dataset *result, Error *err);
    bool (*finish)(const void *params, Dataset *result, const Context *context, Error *err);
    void (*free_state)(void *state);
} JoinHooks;

// Splits one input into several results, which go through the later stages separately.
typedef struct {
    bool (*is_requested)(const void *params);
    // The caller frees segments->of, also after a failure.
    bool (*find)(const void *params, const OperandState *operands, Dataset *dataset,
                 const Context *context, Segments *segments, Error *err);
    bool (*extract)(const Segments *segments, int64_t index, Dataset *dataset, Dataset *segment,
                    Error *err);
} SplitHooks;

// Zero is a valid value for each field after `examples`, except `run`.
typedef struct {
    const char *name;
    const char *summary;            // lower case, no full stop
    const char *const *description; // paragraphs, ending in nullptr
    const GsigExample *examples;    // ending in an empty one

    const Option *options; // The options that set the parameters.
    size_t params_size;
    const void *defaults;        // The initial parameters.
    const OperandRule *operands; // The operands in addition to the input.

    InputRequirements input;
    ResultProperties result;
    CostClass cost_class;

    // Reports the usage errors that can be detected without an input.
    bool (*validate_params)(const void *params, const Settings *settings, Error *err);
    // If this is nullptr, the operator never causes a GPU to be selected.
    Cost (*estimate_cost)(const void *params, const OperandState *operands, const Dataset *dataset,
                          const Context *context);
    // Replaces `dataset` with the result.
    bool (*run)(const void *params, const OperandState *operands, Dataset *dataset,
                const Context *context, Error *err);
    const JoinHooks *join;
    const SplitHooks *split;
} Operator;

// The registry, ending in nullptr.
extern const Operator *const operators[];

// Returns nullptr if `name` is unknown, with a usage error that suggests the closest name.
const Operator *operator_find(const char *name, Error *err);
// Returns the option that a second positional argument sets, or nullptr.
const Option *operator_get_operand_option(const Operator *op);

// For ResultProperties.is_table.
static inline bool is_always_table(const void *) {
    return true;
}
