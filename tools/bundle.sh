#!/bin/bash
# Copies programs into a relocatable directory, with the libraries that a minimal system lacks.
# Usage: bundle.sh DIRECTORY PROGRAM...
set -euo pipefail

directory=$1
shift
# glibc, the driver and cuFFT must come from the target system.
system_library_pattern='^(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|resolv|cuda|cufft))\.so'
# LEAN omits these libraries, which total 100 MB.
large_library_pattern='^lib(matio|hdf5|netcdf|cfitsio|openblas)'

copy_dependencies() {
    ldd "$1" | while read -r name arrow path _; do
        if [[ $arrow == '=>' && ! $(basename "$name") =~ $system_library_pattern ]]; then
            cp "$path" "$directory/lib/$name"
        fi
    done
}

rm -rf "$directory"
mkdir -p "$directory/lib"
# These are loaded on first use, so ldd does not list them.
tools/list_optional_libraries.sh "$(dirname "$1")" | while read -r name; do
    if [[ -n ${LEAN:-} && $name =~ $large_library_pattern ]]; then
        continue
    fi
    path=$(${CC:-cc} -print-file-name="$name")
    cp "$path" "$directory/lib"
    copy_dependencies "$path"
done
for program in "$@"; do
    copy=$directory/$(basename "$program")
    strip --strip-debug -o "$copy" "$program"
    # RPATH, unlike RUNPATH, also applies to transitive dependencies.
    patchelf --force-rpath --set-rpath "\$ORIGIN/lib" "$copy"
    copy_dependencies "$program"
done

du -sh "$directory"
