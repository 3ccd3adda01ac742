// The options that commands share.
#pragma once

#include "core/data/missing/missing.h"
#include "io/io.h"
#include "pipeline/options/axes.h"
#include "pipeline/options/option.h"
#include "pipeline/options/shard.h"
#include "pipeline/run/device.h"

// An enum value whose default depends on the input.
typedef struct {
    int value;
    bool is_set;
} Optional;

OptionParser parse_optional;

typedef struct {
    bool is_set;
    double value; // NaN disables the file's no-data value.
} NoData;

// A zeroed struct holds the defaults.
typedef struct {
    ReadOptions read;
    RoleList axes;
    SpacingList spacing;
    Measure rate, t0;
    bool has_t0;
    const char *time_unit;

    const char *channels;
    const char *column; // The first stage's --column, while the input is read.
    bool gray;
    Measure start, duration;
    MissingPolicy missing;
    bool has_missing; // whether --missing is given
    NoData nodata;
    bool ignores_orientation;

    const char *output;
    const Format *format;
    WriteOptions write;
    const char *marks; // a table, or "events"

    bool is_recursive, is_null_separated, resume;
    const char *files_from, *report;
    Shard shard;

    Optional precision;
    DeviceRequest device;
    int thread_count;
    int64_t max_memory;
} Settings;

// The options that any stage may have. A zeroed struct holds the defaults.
typedef struct {
    const char *column;
} StageSettings;

typedef enum {
    GROUP_STAGE,
    GROUP_INPUT,
    GROUP_LISTING,
    GROUP_SELECTION,
    GROUP_OUTPUT,
    GROUP_FIGURE,
    GROUP_BATCH,
    GROUP_COMPUTE,
    GROUP_COUNT,
} Group;

typedef struct {
    const char *title;
    const Option *options; // they fill a Settings, or in GROUP_STAGE a StageSettings
} OptionGroup;

extern const OptionGroup option_groups[GROUP_COUNT];

// Returns the format `name` if it is writable (`is_output`) or readable (otherwise). Fails with a
// usage error if not.
const Format *find_format_by_name(const char *name, bool is_output, Error *err);
