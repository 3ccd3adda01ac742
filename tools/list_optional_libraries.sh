#!/bin/sh
# Prints the soname of each library that a build loads on first use, other than NVIDIA's.
# Usage: list_optional_libraries.sh BUILD_DIRECTORY
sed -n '/^#define SONAME_CU/d; s/^#define SONAME_.* "\(..*\)"/\1/p' "$1/include/build_config.h"
