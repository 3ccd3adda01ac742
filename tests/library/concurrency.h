#pragma once

#include "check.h"

// Runs one case, and prints its digest. The concurrency test starts a process that calls this.
void print_case_digest(const TestSettings *settings, int case_index);
