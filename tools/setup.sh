#!/bin/sh
# Installs the system packages that gsig is built and tested with, or lists them if it cannot.
# Usage: setup.sh [MAKE_GOAL...]
set -eu

packages="build-essential ninja-build pkg-config python3 fonts-dejavu-core
    libfftw3-dev libpng-dev libtiff-dev libjpeg-dev libfreetype-dev libbrotli-dev libjansson-dev
    libexpat1-dev libarchive-dev nettle-dev libacl1-dev liblzma-dev libzstd-dev liblz4-dev
    libbz2-dev zlib1g-dev libdeflate-dev
    libsndfile1-dev libmpg123-dev libmatio-dev libhdf5-dev libnetcdf-dev libcfitsio-dev
    libnifti2-dev libmseed-dev libopenblas-dev"
clang_packages="clang-22 libclang-rt-22-dev libomp-22-dev"
for goal in "$@"; do
    case $goal in
    bundle) packages="$packages patchelf" ;;
    deb) packages="$packages dpkg-dev patchelf" ;;
    fuzz | fuzzer) packages="$packages python3-venv patchelf $clang_packages llvm-22" ;;
    lint) packages="$packages python3-venv clang-format-22 clang-tidy-22 $clang_packages
        mandoc shellcheck" ;;
    test) packages="$packages python3-venv parallel openmpi-bin bash-completion zsh fish sox
        ffmpeg flac libopenjp2-tools octave slurm-wlm munge" ;;
    test-install) packages="$packages python3-venv dpkg-dev patchelf lintian git $clang_packages" ;;
    esac
done

# Debian's and Ubuntu's CMake are too old, so it comes from PyPI unless this machine has a new one.
is_cmake_supported() {
    version=$("$1" --version 2>/dev/null | sed -n 's/^cmake version //p')
    printf '%s\n' 4.4 "$version" | sort -VC
}
needs_cmake=false
if ! is_cmake_supported "${CMAKE:-cmake}" && ! is_cmake_supported .venv/bin/cmake; then
    needs_cmake=true
    packages="$packages python3-venv"
fi

# The status column of a package that is installed begins with "ii".
missing_packages=
for package in $packages; do
    dpkg-query -W -f '${db:Status-Abbrev}\n' "$package" 2>/dev/null | grep -q '^ii' ||
        missing_packages="$missing_packages $package"
done

run_as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_missing_packages() {
    command -v apt-get >/dev/null || return
    echo "Installing:$missing_packages"
    # One unreachable repository fails the update, though the others may have all that is needed.
    run_as_root apt-get update -qq || true
    # shellcheck disable=SC2086 # one word for each package
    run_as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends $missing_packages >/dev/null
}

if [ -n "$missing_packages" ] && ! install_missing_packages; then
    echo "Cannot install these Debian packages:$missing_packages" >&2
    echo "Install their equivalents and leave out 'setup', or build without root as in" \
        "docs/install.md." >&2
    exit 1
fi

if $needs_cmake; then
    echo "Installing CMake in .venv"
    test -x .venv/bin/pip || python3 -m venv .venv
    .venv/bin/pip install --quiet --disable-pip-version-check 'cmake>=4.4'
fi
