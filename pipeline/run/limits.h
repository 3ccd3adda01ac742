// The memory and CPU limits of this process's control groups, as a container or a scheduler sets
// them.
#pragma once

// A field is infinite if there is no limit.
typedef struct {
    double bytes, cores;
} Limits;

Limits limits_find(void);
