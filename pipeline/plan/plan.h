// The execution plan of a pipeline: every decision that does not require opening an input. It is
// immutable once created, and all workers share it.
#pragma once

#include "pipeline/plan/destination.h"

// The conversions applied to a dataset before a stage. Each does nothing to a dataset that it does
// not apply to.
typedef enum : uint8_t {
    CONVERSION_END,
    CONVERSION_SELECT_COLUMN,
    CONVERSION_REJECT_TABLE,
    CONVERSION_REQUIRE_STATISTICS, // rejects a table that does not hold statistics
    CONVERSION_REJECT_PHASE,
    CONVERSION_REJECT_COEFFICIENTS,
    CONVERSION_ISOLATE_BAND,
    CONVERSION_DROP_SINGLE_SLICE,
    CONVERSION_ARRANGE_AXES,
    CONVERSION_REJECT_MISSING,
    CONVERSION_MARK_MISSING,
    CONVERSION_COLLECT_PIPE,
    CONVERSION_COLLECT_STREAM,
    CONVERSION_CHECK_UNDERFLOW,
    CONVERSION_PACK_LABELS,
    CONVERSION_TO_LUMA,
    CONVERSION_COUNT,
} Conversion;

typedef struct {
    const Stage *stage;
    int index;
    // Each list is in execution order, and ends with CONVERSION_END.
    Conversion conversions[CONVERSION_COUNT];
    Conversion operand_conversions[CONVERSION_COUNT]; // for a B that went through earlier stages
    ResultUsage use;                                  // How the stage's result is consumed.
    unsigned rewrites; // a bit for each row of the table in rewrites.c that applies
    Context context;   // Only the fields that the rewrites set.
} StagePlan;

typedef struct {
    Settings settings;     // The options for reading an input.
    bool reads_labels;     // If set, a palette is not applied.
    bool checks_underflow; // a stage squares values, and --precision is not given
    bool collects_stream;  // The input is opened as a stream only to read its header early.
} InputPlan;

typedef struct {
    Pipeline pipeline; // A shallow copy, with read options adapted to the stages.
    InputPlan input;
    StagePlan *stages; // (pipeline.stage_count); owned
    Destination destination;
} Plan;
