# The Makefile is the usual entry point. docs/install.md describes the settings.
cmake_minimum_required(VERSION 4.4)

file(STRINGS core/base/version.h version_definition REGEX "GSIG_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version_definition}")
set(CMAKE_BUILD_TYPE Release CACHE STRING "The build configuration")
project(gsig VERSION ${version} LANGUAGES C)

set(GSIG_SIMD_LEVELS native CACHE STRING "native, all, or some of: baseline avx2 avx512")
set(GSIG_CUDA_ARCHS native CACHE STRING "native, all, or compute capabilities such as: 80 90")
set(GSIG_LINK "" CACHE STRING "static or dynamic; empty for static where the archives exist")
set(GSIG_OMIT "" CACHE STRING "all, or the optional libraries to leave out, such as: hdf5 mseed")
set(GSIG_NIFTI_HEADERS "" CACHE PATH "The directory of nifti2_io.h")
find_program(GSIG_NVCC nvcc DOC "The CUDA compiler; empty to build for the CPU only")

if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_C_COMPILER_VERSION VERSION_LESS 13
   OR CMAKE_C_COMPILER_ID STREQUAL "Clang" AND CMAKE_C_COMPILER_VERSION VERSION_LESS 19)
    message(FATAL_ERROR
        "gsig is C23, which requires GCC 13 or Clang 19, but ${CMAKE_C_COMPILER} is version "
        "${CMAKE_C_COMPILER_VERSION}. Set CC, or build from conda-forge (docs/install.md).")
endif()

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
# The programs and both libraries share one set of objects. In a program, the linker relaxes their
# accesses to globals and thread-locals to direct ones.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
# These precede the user's flags, which can then override them.
string(PREPEND CMAKE_C_FLAGS
    "-D_GNU_SOURCE -fopenmp -fno-math-errno -fno-trapping-math -ffp-contract=fast ")

include(cmake/simd.cmake)
include(cmake/linked_libraries.cmake)
include(cmake/optional_libraries.cmake)
include(cmake/cuda.cmake)
include(cmake/targets.cmake)

find_file(GSIG_FONT DejaVuSans.ttf REQUIRED DOC "The font that is embedded for figures"
    HINTS ENV CONDA_PREFIX
    PATHS /usr/share/fonts
    PATH_SUFFIXES fonts truetype/dejavu dejavu dejavu-sans-fonts truetype TTF)
configure_file(cmake/build_config.h.in include/build_config.h @ONLY)

add_subdirectory(core)
add_subdirectory(io)
add_subdirectory(pipeline)
include(cmake/library.cmake)
add_subdirectory(cli)
add_subdirectory(tests EXCLUDE_FROM_ALL)
include(cmake/install.cmake)
