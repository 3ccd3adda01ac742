// Events from a channel that samples the lines of a digital trigger port, such as BioSemi's Status.
#pragma once

#include "io/recording/edf.h"

// Appends an event, labelled with the trigger code, wherever a line of `signal` becomes active.
[[nodiscard]] bool edf_read_triggers(const Edf *edf, const Input *input, const EdfSignal *signal,
                                     json_t *events, Error *err);
