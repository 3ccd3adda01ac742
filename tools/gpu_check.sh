#!/bin/bash
# Runs a bundle's tests on the GPU, and the C tests under each of compute-sanitizer's tools.
# Usage: gpu_check.sh BUNDLE [PART-OF-A-TEST'S-NAME]; needs Python with the packages of
# tests/requirements.txt.
set -uo pipefail
export GSIG=$1/gsig GSIG_DEVICE=cuda OMP_NUM_THREADS=2 OPENBLAS_NUM_THREADS=1
name_filter=${2:-}

# Each job prints its result when it ends, so that a slow job delays no other's output.
run_job() {
    local output status
    output=$("${@:2}" 2>&1)
    status=$?
    printf '%s, after %d s:\n%s\n' "$1" $SECONDS "$(grep -v '^ok ' <<<"$output" | tail -n 12)"
    return $status
}

pids=()
start_job() {
    run_job "$@" &
    pids+=($!)
}
start_job "C tests" "$GSIG-test" "$name_filter"
# Each test initializes CUDA again, so several shards run in parallel.
mapfile -t files < <(grep -lE '[(, ]device[,)]|cuda' tests/cli/test_*.py)
collected=$(python3 -m pytest -q --collect-only -k "cuda${name_filter:+ and $name_filter}" "${files[@]}")
status=0
# An import error must fail the run, instead of looking like a file without GPU tests.
grep '^ERROR ' <<<"$collected" && status=1
mapfile -t ids < <(grep :: <<<"$collected")
shard_count=$((${#ids[@]} < 6 ? ${#ids[@]} : 6))
for ((shard = 0; shard < shard_count; shard++)); do
    mapfile -t shard_ids < <(printf '%s\n' "${ids[@]}" | sed -n "$((shard + 1))~${shard_count}p")
    start_job "CLI tests $((shard + 1))/$shard_count" python3 -m pytest -q "${shard_ids[@]}"
done
# Each entry is TOOL:N, where the tool runs every Nth case. Slower tools have a larger N.
for tool in memcheck:1 initcheck:3 synccheck:5 racecheck:23; do
    start_job "${tool%:*}" compute-sanitizer --tool "${tool%:*}" --error-exitcode 1 \
        "$GSIG-test" --gpu-only --every "${tool#*:}" "$name_filter"
done

for pid in "${pids[@]}"; do
    wait "$pid" || status=1
done

# The library test's leak check reads the device's total free memory, so nothing runs concurrently.
if [[ -z $name_filter ]]; then
    library_test=$(realpath "$GSIG-library-test")
    cd "$(mktemp -d)" || exit
    run_job "library test" "$library_test" --device=cuda || status=1
    run_job "library test under memcheck" compute-sanitizer --target-processes application-only \
        --error-exitcode 1 "$library_test" --device=cuda || status=1
fi
exit $status
