#include "core/ops/align/align.h"

#include "core/base/log.h"
#include "pipeline/options/measure.h"
#include "pipeline/options/operator.h"

typedef struct {
    AlignParams core;
    Operands second_operand;
    const char *shifts_path;
} Params;

#define FIELD(name) .offset = offsetof(Params, name)

static const Option options[] = {
    {"with", "FILE", parse_second_operand, FIELD(second_operand),
     .help = SECOND_OPERAND_HELP " Default: the input's own first frame or channel.",
     .keywords = second_operand_keywords, .accepts_file = true},
    BOTH_OPTION(FIELD(second_operand.runs_earlier_stages)),
    {"max-lag", "N", parse_distance, FIELD(core.max_lag),
     .help = "Search only this far along each axis. N may have a unit, such as 5um."},
    {"shifts", "FILE", parse_path, FIELD(shifts_path),
     .help = "Also write each frame's shift to this CSV file."},
    {"crop", nullptr, parse_switch, FIELD(core.crops),
     .help = "Keep only the part that every frame covers."},
    {0},
};

static const char *const description[] = {
    "Steadies the frames of a movie, or lines up the channels of a recording. Each is moved onto "
    "B, by the shift at which their correlation coefficient peaks, to a fraction of a sample. The "
    "edges continue into what is uncovered.",
    "With --with next, the shifts from frame to frame add up, so all of a stack ends up on its "
    "last frame. That suits a scene that changes slowly. The colours of a frame move together.",
    "The shifts are the table frame,dy,dx,value,valid, with the sign of xcorr --peak. A frame with "
    "no credible match stays where it is, and is not valid.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Steady a directory of frames",
     "gsig align frames/ --with first --shifts shifts.csv -o steady/"},
    {"Move one photograph onto another", "gsig align moved.png photo.png --crop -o aligned.png"},
    {"Take the delay out of a stereo recording",
     "gsig align stereo.wav --max-lag 50ms -o together.wav"},
    {0},
};

static AlignParams make_core_params(const Params *params, const OperandState *operands) {
    AlignParams core = params->core;
    core.reference = operands->loaded;
    core.follows_next =
        !core.reference && operands_get_origin(&params->second_operand) == ORIGIN_NEXT;
    return core;
}

static Cost estimate_cost(const void *untyped_params, const OperandState *operands,
                          const Dataset *dataset, const Context *context) {
    const AlignParams params = make_core_params(untyped_params, operands);
    return align_estimate_cost(&params, dataset, context);
}

static bool run_operator(const void *untyped_params, const OperandState *operands, Dataset *dataset,
                         const Context *context, Error *err) {
    const AlignParams params = make_core_params(untyped_params, operands);
    if (params.reference &&
        operands_get_origin(&((const Params *)untyped_params)->second_operand) == ORIGIN_NEXT)
        log_warning_on(context->subject,
                       "it is moved onto the next input alone; --with first steadies them all");
    return align_run(&params, dataset, context, err);
}

static const char *get_side_table(const void *params) {
    return ((const Params *)params)->shifts_path;
}

const Operator align_operator = {
    .name = "align",
    .summary = "steady a movie, or line up channels, to a fraction of a sample",
    .operands =
        &(const OperandRule){OPERAND_SECOND_INPUT, &options[0], offsetof(Params, second_operand),
                             ALIGN_MAX_DIMS, .iterates_frames = true},
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(Params),
    .input = {.axes = WORKING_AXES_FRAMES},
    .result = {.get_side_table = get_side_table},
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
