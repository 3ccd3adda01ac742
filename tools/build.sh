#!/bin/bash
# Configures BUILD_DIRECTORY with CMake from the variables of docs/install.md, and builds targets.
# With --reuse, a variable that is unset keeps its value from the last build: sudo drops the
# environment, and what was built must be what is installed.
# Usage: build.sh [--reuse] BUILD_DIRECTORY [TARGET...]
set -euo pipefail

variable_names=(CMAKE CC CPPFLAGS CFLAGS LDFLAGS NVCC CUDAHOSTCXX CUDAFLAGS CUDA_ARCHS SIMD_LEVELS FONT
    NIFTI_HEADERS LINK OMIT WERROR)
reuse=false
if [[ $1 == --reuse ]]; then
    reuse=true
    shift
fi
build=$1
shift
settings_file=$build/settings

if $reuse && [[ -f $settings_file ]]; then
    while IFS='=' read -r name value; do
        [[ -v $name ]] || export "$name=$value"
    done <"$settings_file"
fi

# Replaces the first word of the command in variable $1 by its path, so that PATH no longer matters.
resolve_command() {
    local program arguments
    read -r program arguments <<<"${!1}"
    export "$1=$(command -v "$program" || echo "$program")${arguments:+ $arguments}"
}

# `make setup` puts CMake in the venv where the system's is too old.
: "${CMAKE:=$(command -v .venv/bin/cmake || echo cmake)}" "${CC:=cc}"
: "${NVCC=$(command -v nvcc || true)}" "${CFLAGS=-O3 -g1}" "${CUDAFLAGS=-O3}"
: "${CUDA_ARCHS=native}" "${SIMD_LEVELS:=native}"
resolve_command CMAKE
resolve_command CC
resolve_command NVCC
settings=$(for name in "${variable_names[@]}"; do echo "$name=${!name:-}"; done)

configure() {
    "$CMAKE" -S . -B "$build" -G Ninja --log-level=NOTICE "$@" \
        -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="${CPPFLAGS:-} $CFLAGS" \
        -DCMAKE_CUDA_FLAGS="$CUDAFLAGS" -DCMAKE_{EXE,SHARED}_LINKER_FLAGS="${LDFLAGS:-}" \
        -DCMAKE_COMPILE_WARNING_AS_ERROR="${WERROR:+ON}" -DGSIG_NVCC="$NVCC" \
        -DGSIG_CUDA_ARCHS="$CUDA_ARCHS" -DGSIG_SIMD_LEVELS="$SIMD_LEVELS" -DGSIG_LINK="${LINK:-}" \
        -DGSIG_OMIT="${OMIT:-}" -DGSIG_NIFTI_HEADERS="${NIFTI_HEADERS:-}" \
        ${FONT:+"-DGSIG_FONT=$(realpath -e "$FONT")"} -Wno-unused-cli >/dev/null
}

if ! cmp -s - "$settings_file" <<<"$settings"; then
    if [[ -f $settings_file ]]; then
        grep -vxFf "$settings_file" <<<"$settings" | sed 's/^/Building again, with /' || true
        rm "$settings_file"
    fi
    # CMake caches the compilers. The objects survive, and Ninja rebuilds those whose flags changed.
    configure --fresh
    echo "$settings" >"$settings_file"
elif ! $reuse; then
    configure
fi

if (($# > 0)); then
    [[ ${MAKEFLAGS:-} =~ -j([0-9]+) ]] && job_count=${BASH_REMATCH[1]} || job_count=$(nproc)
    # On a terminal Ninja shows one line of progress. In a log it would list every file.
    [[ -t 1 ]] && ninja_flags=() || ninja_flags=(--quiet)
    "$CMAKE" --build "$build" -j "$job_count" --target "$@" -- "${ninja_flags[@]}"
fi
