#!/bin/bash
# Fuzzes every target, or those in FUZZ_TARGETS, one per core. gsig-fuzz and seeds/ must be in this
# script's directory. DIRECTORY receives each target's log, its corpus, and any failing input.
# Usage: run.sh DIRECTORY [LIBFUZZER OPTION...]
set -euo pipefail

script_directory=$(dirname "$0")
output_directory=$1
shift

fuzz_target() {
    local target=$1 log=$output_directory/$1.log
    shift
    mkdir -p "$output_directory/$target"
    if FUZZ_TARGET=$target "$script_directory/gsig-fuzz" -max_len=16384 -timeout=20 -malloc_limit_mb=256 \
        -close_fd_mask=3 -artifact_prefix="$output_directory/$target-" "$@" \
        "$output_directory/$target" "$script_directory/seeds/$target" </dev/null >"$log" 2>&1; then
        echo "$target: $(tail -n 1 "$log")"
    else
        grep -v '^#[0-9]' "$log" | tail -n 80
        echo "$target: FAILED; see $log"
        return 1
    fi
}

export -f fuzz_target
export script_directory output_directory UBSAN_OPTIONS=print_stacktrace=1
# shellcheck disable=SC2086 # one word for each target
printf '%s\n' ${FUZZ_TARGETS:-$(ls "$script_directory/seeds")} |
    xargs -P "$(nproc)" -I TARGET bash -c 'fuzz_target "$@"' fuzz TARGET "$@"
