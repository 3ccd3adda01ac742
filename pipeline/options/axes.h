// The values of --axes and --spacing.
#pragma once

#include "core/data/axes/axes.h"
#include "pipeline/options/option.h"

typedef struct {
    int count; // 0 if the option is not given
    Role items[MAX_DIMS];
} RoleList;

typedef struct {
    int count; // 0 if the option is not given
    Measure items[3];
} SpacingList;

OptionParser parse_roles;   // RoleList
OptionParser parse_spacing; // SpacingList
