#include "pipeline/run/limits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/file/system.h"

// Returns field `index` of the control group's file `name`; infinity for "max", -1 or a missing
// file.
static double read_cgroup_value(const char *hierarchy, const char *group, const char *name,
                                int index) {
    char text[64], *cursor = text;
    read_system_file(text, sizeof text, "/sys/fs/cgroup/%s%s/%s", hierarchy, group, name);
    double value = 0;
    for (int i = 0; i <= index; i++)
        value = strtod(cursor, &cursor);
    return value > 0 ? value : INFINITY;
}

// cgroup v2 has one hierarchy, with an empty name. The limits of every ancestor group also apply.
static void apply_hierarchy_limits(const char *hierarchy, char *group, Limits *limits) {
    const bool has_cpu = strcmp(hierarchy, "cpu") == 0 || strncmp(hierarchy, "cpu,", 4) == 0;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        if (!*hierarchy || strcmp(hierarchy, "memory") == 0)
            limits->bytes =
                fmin(limits->bytes,
                     read_cgroup_value(hierarchy, group,
                                       *hierarchy ? "memory.limit_in_bytes" : "memory.max", 0));
        const double quota = !*hierarchy || has_cpu
                                 ? read_cgroup_value(hierarchy, group,
                                                     *hierarchy ? "cpu.cfs_quota_us" : "cpu.max", 0)
                                 : INFINITY;
        if (isfinite(quota))
            limits->cores =
                fmin(limits->cores,
                     quota / read_cgroup_value(hierarchy, group,
                                               *hierarchy ? "cpu.cfs_period_us" : "cpu.max",
                                               !*hierarchy));
    }
}

// Each line is number:controllers:path.
Limits limits_find(void) {
    Limits limits = {INFINITY, INFINITY};
    char text[4096], *rest = text;
    read_system_file(text, sizeof text, "/proc/self/cgroup");
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *hierarchy = strsep(&line, ":");
        if (line)
            apply_hierarchy_limits(hierarchy, line, &limits);
    }
    return limits;
}
