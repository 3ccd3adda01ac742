// Distinguishes the data files in a directory from other files.
#pragma once

// True if the extension or the first bytes of `path` indicate data, or if it cannot be opened. The
// content is not validated. `format_name` is the requested format, or nullptr.
bool io_is_data_file(const char *path, const char *format_name);
