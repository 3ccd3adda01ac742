// Rejects incompatible combinations of options and commands.
#pragma once

#include "pipeline/options/pipeline.h"

// Reports every usage error that can be detected without opening files.
bool pipeline_validate(const Pipeline *pipeline, Error *err);
