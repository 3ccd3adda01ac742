# Enables CUDA if there is an nvcc, with a host compiler that it accepts. Sets have_cuda.

set(have_cuda OFF)
if(NOT GSIG_NVCC)
    message(NOTICE "No nvcc: building for the CPU only, without CUDA.")
    return()
endif()
set(have_cuda ON)

execute_process(COMMAND "${GSIG_NVCC}" --version OUTPUT_VARIABLE nvcc_version)
if(NOT nvcc_version MATCHES "release (([0-9]+)\\.[0-9]+)" OR CMAKE_MATCH_2 LESS 12)
    message(FATAL_ERROR "gsig requires CUDA 12 or later, and '${GSIG_NVCC}' is not such an nvcc. "
        "Set NVCC to another, or build for the CPU only with: make NVCC=")
endif()
set(cuda_version ${CMAKE_MATCH_1})
set(cuda_major ${CMAKE_MATCH_2})

# Each toolkit refuses host compilers newer than itself, so candidates are tried until one compiles.
function(select_host_compiler)
    if(NOT "$ENV{CUDAHOSTCXX}" STREQUAL "")
        set(names "$ENV{CUDAHOSTCXX}")
    else()
        set(names $ENV{NVCC_CCBIN} $ENV{CXX} g++)
        foreach(version RANGE 20 10 -1)
            list(APPEND names g++-${version})
        endforeach()
        list(APPEND names clang++)
    endif()
    set(probe "${PROJECT_BINARY_DIR}/CMakeFiles/host_compiler_probe.cu")
    file(WRITE "${probe}" "#include <atomic>\n#include <concepts>\nstd::integral auto probe = 0;\n")
    cmake_path(CONVERT "$ENV{PATH}" TO_CMAKE_PATH_LIST directories)
    set(refused_compilers "")
    foreach(name IN LISTS names)
        # Every match in PATH counts: a new compiler often shadows the system's.
        foreach(directory IN LISTS directories)
            cmake_path(APPEND directory "${name}" OUTPUT_VARIABLE candidate)
            if(NOT IS_EXECUTABLE "${candidate}" OR candidate IN_LIST refused_compilers)
                continue()
            endif()
            execute_process(
                COMMAND "${GSIG_NVCC}" -ccbin "${candidate}" -std=c++20 -c "${probe}" -o "${probe}.o"
                RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE diagnostics)
            if(status EQUAL 0)
                set(CMAKE_CUDA_HOST_COMPILER "${candidate}" CACHE FILEPATH "nvcc's host compiler")
                return()
            endif()
            list(APPEND refused_compilers "${candidate}")
        endforeach()
    endforeach()
    list(JOIN refused_compilers ", " refused_names)
    string(REGEX MATCH "error[^\n]*" first_error "${diagnostics}")
    message(FATAL_ERROR
        "CUDA ${cuda_version} (${GSIG_NVCC}) accepts no C++20 host compiler here. "
        "Refused: [${refused_names}] ${first_error}\n"
        "Install an older g++, name one in CUDAHOSTCXX, or build for the CPU only with: make NVCC=")
endfunction()

# Sets `architectures` to the compute capabilities that get machine code.
function(select_architectures)
    set(min_architecture 75)
    execute_process(COMMAND "${GSIG_NVCC}" --list-gpu-code OUTPUT_VARIABLE toolkit_codes)
    string(REGEX MATCHALL "[0-9]+" toolkit_architectures "${toolkit_codes}")
    if(GSIG_CUDA_ARCHS STREQUAL "all")
        set(candidates 75 80 86 89 90 100 120)
    elseif(GSIG_CUDA_ARCHS STREQUAL "native")
        execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
            OUTPUT_VARIABLE capabilities ERROR_QUIET)
        string(REGEX MATCHALL "[0-9]+\\.[0-9]" candidates "${capabilities}")
        list(TRANSFORM candidates REPLACE "\\." "")
        list(REMOVE_DUPLICATES candidates)
        list(SORT candidates COMPARE NATURAL)
    else()
        separate_arguments(architectures UNIX_COMMAND "${GSIG_CUDA_ARCHS}")
    endif()
    foreach(candidate IN LISTS candidates)
        if(candidate IN_LIST toolkit_architectures AND candidate GREATER_EQUAL min_architecture)
            list(APPEND architectures ${candidate})
        endif()
    endforeach()
    return(PROPAGATE architectures)
endfunction()

# Sets `gencode_flags`. The kernels distinguish three feature levels, so architectures of one level
# share its PTX, which is the slower half of the compilation. The highest level's PTX is embedded,
# for newer GPUs to compile on first use.
function(make_gencode_flags)
    set(feature_levels 75 80 90)
    set(highest_level 75)
    foreach(architecture IN LISTS architectures)
        foreach(level IN LISTS feature_levels)
            if(level LESS_EQUAL architecture)
                set(matching_level ${level})
            endif()
        endforeach()
        list(APPEND codes_${matching_level} sm_${architecture})
        if(matching_level GREATER highest_level)
            set(highest_level ${matching_level})
        endif()
    endforeach()
    list(APPEND codes_${highest_level} compute_${highest_level})
    foreach(level IN LISTS feature_levels)
        if(codes_${level})
            list(JOIN codes_${level} "," codes)
            list(APPEND gencode_flags "-gencode=arch=compute_${level},code=[${codes}]")
        endif()
    endforeach()
    return(PROPAGATE gencode_flags)
endfunction()

if(NOT CMAKE_CUDA_HOST_COMPILER)
    select_host_compiler()
endif()
select_architectures()
make_gencode_flags()
set(CMAKE_CUDA_ARCHITECTURES OFF)
set(CMAKE_CUDA_COMPILER "${GSIG_NVCC}")
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
enable_language(CUDA)
# From nvcc's own directories: FindCUDAToolkit prefers any runtime that lies in /usr/local/lib.
find_library(cuda_runtime libcudart_static.a REQUIRED NO_CACHE NO_DEFAULT_PATH
    PATHS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES})
cmake_path(GET cuda_runtime PARENT_PATH cuda_library_directory)
# The C compiler links, with its own runtime libraries and not those of nvcc's host compiler.
set(CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES "")
set(CMAKE_CUDA_IMPLICIT_LINK_LIBRARIES "")
# The headers that C shares define integer constants as enums, whose arithmetic C++20 deprecates.
string(PREPEND CMAKE_CUDA_FLAGS "--default-stream per-thread --threads 0 -Xfatbin -compress-all "
    "-Xcompiler -Wall,-Wextra,-fno-threadsafe-statics "
    "-Xcompiler -Wno-deprecated-enum-enum-conversion,-Wno-deprecated-enum-float-conversion ")
# objcopy cannot make a "unique" symbol local, so libgsig.a would export those of CUB.
if(CMAKE_CUDA_HOST_COMPILER_ID STREQUAL "GNU")
    string(APPEND CMAKE_CUDA_FLAGS " -Xcompiler -fno-gnu-unique")
endif()
# Every CUDA file includes <cmath>. This guard skips its unused special functions, and so a third of
# the time that a small file takes.
string(APPEND CMAKE_CUDA_FLAGS " -D_GLIBCXX_BITS_SPECFUN_H")

math(EXPR previous_major "${cuda_major} - 1")
set(cublas_soname libcublas.so.${cuda_major})
set(cufft_soname libcufft.so.${previous_major})
set(cusolver_soname libcusolver.so.${previous_major})
