# What a user with no root needs to build and run gsig; see docs/install.md.
name: gsig
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cmake>=4.4
  - gcc>=13
  - gxx
  - make
  - ninja
  - pkg-config
  # Linked
  - bzip2
  - expat
  - fftw
  - font-ttf-dejavu
  - freetype
  - jansson
  - libarchive
  - libdeflate
  - libjpeg-turbo
  - liblzma-devel
  - libpng
  - libtiff
  - zlib
  # Loaded on first use. conda-forge has neither libmseed nor nifti_clib.
  - cfitsio
  - hdf5
  - libmatio
  - libnetcdf
  - libsndfile
  - mpg123
  - openblas
  # CUDA
  - cuda-nvcc-impl
  - cuda-cudart-static
  - cuda-cccl
  - libcublas
  - libcufft
  - libcusolver
