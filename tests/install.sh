#!/bin/bash
# Installs gsig from its package, from a clone and from its tarball, and draws the demo with each.
# With the main and the sanitized builds, these cover gcc and clang, with and without nvcc.
# Usage: install.sh BUILD VERSION, after `make deb dist demo`; needs root or sudo.
set -euo pipefail

checkout=$PWD build=$(realpath "$1") version=$2
package=$build/gsig_${version}_$(dpkg --print-architecture).deb
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
# The builds below simulate a user's, so they must not inherit the calling make's variables.
unset MAKEFLAGS MAKELEVEL BUILD CC CFLAGS CPPFLAGS LDFLAGS NVCC CUDA_ARCHS SIMD_LEVELS LINK OMIT PREFIX DESTDIR

fail() {
    echo "$0: $1" >&2
    exit 1
}

run_as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Usage: check_demo PROGRAM PART-OF-ITS-VERSION
check_demo() {
    [[ $("$1" --version) == "gsig $version"*"$2"* ]] || fail "$1 does not say '$2'"
    env -C "$work_directory" "$1" cwt "$work_directory/two-tone.npz" --wavelet morse --title "Scalogram of two-tone.wav" -o scalogram.png
    [[ $(od -An -tu2 --endian=big -j16 -N8 "$work_directory/scalogram.png" | xargs) == '0 1200 0 700' ]] ||
        fail "$1 drew no PNG of 1200x700"
    # Another compiler may round a few pixels differently.
    "$build/gsig" xcorr "$work_directory/scalogram.png" "$build/demo/scalogram.png" --normalize coeff --max-lag 0 --peak |
        awk -F, 'END { exit !($3 > 0.9999) }' || fail "$1 drew another picture than the demo"
    rm "$work_directory/scalogram.png"
}

# Usage: check_library PREFIX
check_library() {
    local file
    for file in lib/{libgsig.a,cmake/gsig/gsig-config.cmake}; do
        [[ -s $1/$file ]] || fail "$file is not installed"
    done
    PKG_CONFIG_PATH=$1/lib/pkgconfig pkg-config --exact-version="$version" gsig ||
        fail "gsig.pc is not installed"
    cc -x c - -o "$work_directory/client" -I"$1/include" -L"$1/lib" -lgsig <<'END'
#include <gsig.h>
#include <stdio.h>
int main(void) { puts(gsig_get_version()); }
END
    [[ $(LD_LIBRARY_PATH=$1/lib "$work_directory/client") == "$version" ]] || fail "$1/lib/libgsig.so does not load"
}

# Usage: check_installed_files PREFIX
check_installed_files() {
    local file
    for file in man/man1/gsig{,-cwt}.1 bash-completion/completions/gsig zsh/site-functions/_gsig \
        fish/vendor_completions.d/gsig.fish doc/gsig/{LICENSE,docs/{install.md,pictures/{scalogram,training/rise}.png}}; do
        [[ -s $1/share/$file ]] || fail "$file is not installed"
    done
    check_library "$1"
}

# Usage: check_uninstalled DIRECTORY
check_uninstalled() {
    [[ -z $(find "$1" -mindepth 1 \( ! -type d -o -name '*gsig*' \)) ]] || fail "files remain in $1"
}

# Usage: check_omissions PROGRAM EXPECTED_END_OF_VERSION
check_omissions() {
    [[ $("$1" --version) == *"left out: $2" ]] || fail "$1 does not say 'left out: $2'"
    GSIG=$1 env -C "$checkout" .venv/bin/pytest -q tests/cli/test_optional_libraries.py
}

# Configures in a scratch directory, and expects an error that matches a pattern.
# Usage: expect_configure_error PATTERN VARIABLE=VALUE...
expect_configure_error() {
    local output
    output=$(make BUILD="$work_directory/refused" "${@:2}" 2>&1) && fail "make ${*:2} succeeds"
    tr -s '\n' ' ' <<<"$output" | grep "$1" >/dev/null || fail "make ${*:2} does not say '$1': $output"
}

test_settings() {
    if ! command -v nvcc >/dev/null; then
        echo "skipped the settings of CUDA: no nvcc"
        return
    fi
    CUDA_ARCHS=all tools/build.sh "$work_directory/configured"
    local code
    for code in $(nvcc --list-gpu-code | grep -Ex 'sm_(75|80|86|89|90|100|120)'); do
        grep -q "code=[^ ]*${code}[],]" "$work_directory/configured/compile_commands.json" ||
            fail "CUDA_ARCHS=all makes no machine code for $code"
    done
    expect_configure_error 'host *compiler.*NVCC=' CUDAHOSTCXX=false
    expect_configure_error "got *'avx3'" SIMD_LEVELS=avx3
}

test_package() (
    # The default maintainer has no routable email address.
    lintian --fail-on error,warning --suppress-tags \
        bogus-mail-host,bogus-mail-host-in-debian-changelog "$package"
    [[ $(dpkg-deb --field "$package" Depends) == *libc6*libmatio*libsndfile* ]] ||
        fail "the package lacks a dependency"
    [[ $(dpkg-deb --field "$package" Built-Using) == *fftw3*fonts-dejavu* ]] ||
        fail "the package does not name what it embeds"
    [[ ! -e /usr/bin/gsig ]] || fail "gsig is installed already, and this test would remove it"
    trap 'run_as_root dpkg --purge gsig' EXIT
    run_as_root dpkg --install "$package"
    check_demo /usr/bin/gsig "$("$build/gsig" --version | tail -n 1)"
    check_library /usr
)

test_clone() (
    git -c advice.detachedHead=false clone --quiet "file://$checkout" "$work_directory/a clone"
    cd "$work_directory/a clone"
    export PREFIX="$work_directory/it's a prefix"
    CC=clang-22 CFLAGS=-O1 LDFLAGS=-Wl,-rpath,/from-ldflags make install NVCC= LINK=dynamic \
        OMIT='hdf5 mpg123'
    [[ $(readelf -d "$PREFIX/bin/gsig") == *libfftw3*/from-ldflags* ]] || fail "LINK or LDFLAGS is ignored"
    [[ $(readelf -p .comment "$PREFIX/bin/gsig") == *clang* ]] || fail "CC is ignored"
    check_installed_files "$PREFIX"
    make -s clean
    check_demo "$PREFIX/bin/gsig" "without CUDA"
    check_omissions "$PREFIX/bin/gsig" 'MP3 (libmpg123), HDF5 (libhdf5), NetCDF (libnetcdf)'
    make -s uninstall
    check_uninstalled "$PREFIX"
)

test_tarball() (
    tar -xf "$build/gsig-$version.tar.gz" -C "$work_directory"
    cd "$work_directory/gsig-$version"
    # The kernels are never run, so their optimisation is skipped if the toolkit supports that.
    CUDAFLAGS=$(nvcc --help 2>/dev/null | grep -o -m 1 -e --Ofast-compile | sed 's/$/=max/' || true) \
        CFLAGS=-O1 make -j"$(nproc)" CC=clang-22 OMIT=all
    check_omissions "$PWD/build/gsig" "audio (libsndfile), MP3 (libmpg123), MAT (matio), HDF5 (libhdf5), \
NetCDF (libnetcdf), FITS (CFITSIO), NIfTI (nifti_clib), miniSEED (libmseed 2), linear algebra (OpenBLAS)"
    cp build/gsig "$work_directory/built"
    # As under sudo: no flags, and no nvcc on the path.
    stage="$work_directory/a stage"
    env -i PATH=/usr/bin:/bin make -s install DESTDIR="$stage"
    cmp "$work_directory/built" "$stage/usr/local/bin/gsig"
    check_installed_files "$stage/usr/local"
    check_demo "$stage/usr/local/bin/gsig" "$(if command -v nvcc >/dev/null; then echo cuda; fi)"
    make -s uninstall DESTDIR="$stage"
    check_uninstalled "$stage"
)

# A build may have no libsndfile.
"$build/gsig" convert "$build/demo/two-tone.wav" -o "$work_directory/two-tone.npz"
for source in settings package clone tarball; do
    "test_$source"
    echo "ok $source, after $SECONDS s"
done
