// Finds NVIDIA's libraries in directories that the dynamic loader does not search.
#pragma once

#include <limits.h>

// Writes the path of the first file named `soname` to `path`, or returns false. It searches the
// toolkit that built gsig, then each absolute prefix in `search_path`, in conda's layout and in
// pip's. `search_path` is separated by ':', and may be nullptr.
[[nodiscard]] bool nvidia_find_library(const char *soname, const char *search_path,
                                       char path[PATH_MAX]);
