#!/bin/bash
# Builds from environment.yml with the oldest supported GCC and CUDA major version, and tests the
# code that depends on the libraries or on the compiler.
# Usage: conda.sh BUILD_DIRECTORY; needs micromamba
set -euo pipefail

mkdir -p "$1"
build=$(realpath "$1")
unset MAKEFLAGS MAKELEVEL CC CFLAGS CPPFLAGS LDFLAGS NVCC CUDAHOSTCXX LINK OMIT SIMD_LEVELS

if ! cmp -s environment.yml "$build/environment.yml"; then
    micromamba create -q -y -p "$build/env" -f environment.yml gcc=13 cuda-version=12.9
    cp environment.yml "$build"
fi
CUDA_ARCHS=90 micromamba run -p "$build/env" tools/build.sh "$build/build" all gsig-test

export GSIG=$build/build/gsig
version=$("$GSIG" --version)
if [[ $version != *'cuda 12.9'*'left out: NIfTI (nifti_clib), miniSEED (libmseed 2)' ]]; then
    echo "$0: expected CUDA 12.9 and all libraries but two, got: $version" >&2
    exit 1
fi
"$GSIG-test" | grep -v "^ok "
GSIG_MAY_SKIP=${GSIG_MAY_SKIP:+$GSIG_MAY_SKIP|left out} .venv/bin/pytest -q -n auto \
    tests/cli/test_{audio,eigs,figures,images,mat,mat_structs,numpy_files,optional_libraries}.py \
    tests/cli/test_{containers,fits_io,hdf5_datasets,netcdf,nifti_io,release,tiff}.py
