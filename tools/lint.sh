#!/bin/bash
# Checks the format of every source, and runs the static analysers.
# Usage: lint.sh BUILD_DIRECTORY, once that is configured
set -euo pipefail

find_sources() {
    find cli core include io pipeline tests -regextype posix-extended -regex ".*\.($1)" | sort
}

find_sources 'c|h|cu|cuh' | xargs clang-format-22 --dry-run --Werror
.venv/bin/python tools/check_includes.py
.venv/bin/ruff check --quiet
.venv/bin/ruff format --quiet --check
.venv/bin/mypy tools
shellcheck .ci/run tools/*.sh tests/*.sh tests/fuzz/*.sh packaging/*.sh \
    packaging/completions/*.bash
mandoc -T lint man/*.1
find_sources c | xargs -P "$(nproc)" -n 8 clang-tidy-22 --quiet -p "$1" \
    --extra-arg=-fno-caret-diagnostics
