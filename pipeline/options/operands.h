// The operands that an operator takes in addition to its input, as its options request them.
// pipeline/input/operands.h loads and matches them.
#pragma once

#include "core/data/dataset/operand.h"
#include "core/ops/kernels/named.h"
#include "io/format.h"
#include "pipeline/options/option.h"

typedef enum {
    ORIGIN_SELF, // the input, or channels of it
    ORIGIN_FILE,
    ORIGIN_NAMED,     // a kernel such as gauss:2
    ORIGIN_DIRECTORY, // The file in a directory that has the input's name.
    // The rest are another input of the batch, after the earlier stages, or another index of a
    // single input's leading axis.
    ORIGIN_NEXT,
    ORIGIN_PAIRS, // Inputs 1 and 2, 3 and 4, and so on.
    ORIGIN_FIRST,
} Origin;

#define SECOND_OPERAND_HELP                                                                        \
    "The second operand, B: a file, or DIR/ for the file there that has the input's name. next, "  \
    "first and pairs (1 with 2, 3 with 4) take B from the inputs of a batch, or from the frames "  \
    "or channels of one input."
// Option table rows for the operators that take a second operand, B.
#define BOTH_OPTION(field)                                                                         \
    {"both", nullptr, parse_switch, field,                                                         \
     .help = "Put B through the earlier commands of the chain too."}
#define WITH_CHANNEL_OPTION(field)                                                                 \
    {"with-channel", "LIST", parse_second_operand_channels, field,                                 \
     .help = "The channels of B. If no file is named for B, they are the input's own. "            \
             "Default: those of --channel."}

typedef struct {
    Origin origin;
    const char *text; // The option's value.
    NamedKernel named;
    // Borrowed, or nullptr. It replaces the file, and `text` is only its name.
    const Dataset *dataset;
} OperandRequest;

// An operand that is cached between inputs.
typedef struct {
    Dataset dataset; // empty until it is loaded
    const Format *format;
    char name[256];        // for messages
    Array converted;       // The elements, if matching converted or cropped them.
    bool is_overflow_safe; // A full search found no value that may overflow.
    // The cache key: the properties of the input that the operand was loaded for.
    int dims;
    bool matlab_axes;
    Axes axes;
    Axis time_axis;
} CachedOperand;

// A field of the command's parameters.
typedef struct {
    OperandRequest *requests; // (count); owned
    int count;
    const char *channels;     // Overrides --channel for B; or nullptr.
    const char *array;        // Overrides --array for B; or nullptr.
    bool is_template;         // --start and --duration do not apply to B.
    bool runs_earlier_stages; // B goes through the earlier stages too
    bool crops_to_overlap;    // Both operands are cropped to their common coordinates.
    bool pairs_windows;       // Each window of the input pairs with B's at the same position.
    bool masks_transparency;  // transparent pixels are missing
    const char *mask_path;    // A file that is 0 at the excluded elements; or nullptr.
    bool normalizes_sum;      // each channel of each kernel is scaled to sum to 1

} Operands;

// The operands that one thread has loaded for one stage. It is zero-initialized, and owns its
// members.
typedef struct {
    int count;
    // `loaded` and `cached` are nullptr if B is the unmodified input.
    Operand *loaded;       // (count), for the current input. They borrow the elements of `cached`.
    CachedOperand *cached; // (count)
    Dataset cached_mask;
    json_t *events; // The current input's events, for OPERAND_EVENTS.
} OperandState;

typedef enum {
    OPERAND_KERNEL,          // Weights, to which the input options do not apply.
    OPERAND_SECOND_INPUT,    // B: data like the input, read with the same options.
    OPERAND_ELEMENTS,        // Any array, combined with the input element by element.
    OPERAND_RIGHT_HAND_SIDE, // Matrices or vectors, which the operator matches itself.
    OPERAND_EVENTS,          // An event table, or the input's events.
} OperandUse;

// An operator's declaration of its operands.
typedef struct {
    OperandUse use;
    const Option *option; // The option that a second positional argument sets; or nullptr.
    size_t offset;        // The offset of the Operands in the parameters.
    int max_dims;
    // Optional. If it returns false, a second positional argument is an input.
    bool (*is_required)(const void *params);
    // Both operands are signals, cropped to their common time range. With no B, they are two
    // channels of the input.
    bool shares_time;
    // The operator finds the first or next frame of a single input itself, and B may have fewer
    // axes.
    bool iterates_frames;
} OperandRule;

// Each fills an Operands. None reads a file.
OptionParser parse_kernel;         // appends a kernel; a usage error for an unknown name
OptionParser parse_second_operand; // any origin but ORIGIN_NAMED
OptionParser parse_second_operand_channels;
OptionParser parse_events; // a file, a directory, or "events"
extern const char *const second_operand_keywords[];
void list_kernel_names(SuggestionSink *sink, void *user_data);

// Makes `dataset` the only operand, or one more if `appends`. Messages call it `name`.
[[nodiscard]] bool operands_bind_dataset(Operands *operands, bool appends, const char *name,
                                         const Dataset *dataset, Error *err);
// If there are no requests, returns one with ORIGIN_SELF.
const OperandRequest *operands_get_request(const Operands *operands, int index);

void operand_state_free(OperandState *state);

static inline bool is_other_input(Origin origin) {
    return origin >= ORIGIN_NEXT;
}

// Returns the origin of the second operand.
static inline Origin operands_get_origin(const Operands *operands) {
    return operands->count ? operands->requests->origin : ORIGIN_SELF;
}
