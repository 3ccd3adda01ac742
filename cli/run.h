#pragma once

#include "cli/parse.h"

// Runs the pipeline, or prints the requested help, version or report.
[[nodiscard]] bool command_line_run(const CommandLine *line, GsigError *error);
