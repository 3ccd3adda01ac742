// Dates and times of day as ISO 8601 writes them.
#pragma once

enum { SECONDS_PER_DAY = 86400 };

// Parses a date, a time of day or both into `*seconds` since 1970 UTC. Returns the end of the
// match, or nullptr if there is none. The match stops at `separator`, which may be 0.
const char *iso8601_scan(const char *begin, const char *end, char separator, double *seconds);
