# Finds the libraries that are loaded on first use. Sets have_KEY for each, and collects
# optional_library_definitions for build_config.h. Nothing is cached, so that configuring again
# finds a library that was installed or upgraded since.

separate_arguments(omitted_keys UNIX_COMMAND "${GSIG_OMIT}")
set(known_keys all)
set(missing_keys "")
set(optional_library_definitions "")

# Sets `soname` in the caller if the compiler can link `symbol` from the library; else empties it.
# The compiler does the search, so a conda build never picks up a library of the system.
function(probe_library library header symbol include_directories library_directories)
    set(source "#include <${header}>\nint main(void) { void *volatile p = ${symbol}; return !p; }")
    if(NOT header)
        set(source "void ${symbol}(void);\nint main(void) { ${symbol}(); }")
    endif()
    list(TRANSFORM include_directories PREPEND -I)
    list(TRANSFORM library_directories PREPEND -L)
    set(probe "${PROJECT_BINARY_DIR}/CMakeFiles/library_probe")
    # Without sanitizers, whose runtime would be the first dependency.
    try_compile(is_linkable SOURCE_FROM_VAR probe.c source NO_CACHE COPY_FILE "${probe}"
        COMPILE_DEFINITIONS ${include_directories} -fno-sanitize=all
        LINK_LIBRARIES ${library_directories} -l${library} -fno-sanitize=all
        LINK_OPTIONS LINKER:--allow-shlib-undefined)
    set(soname "")
    if(is_linkable)
        execute_process(COMMAND "${CMAKE_OBJDUMP}" -p "${probe}" OUTPUT_VARIABLE dynamic_section
            COMMAND_ERROR_IS_FATAL ANY)
        if(dynamic_section MATCHES "NEEDED +(lib${library}[^\n]*)")
            set(soname "${CMAKE_MATCH_1}")
        endif()
    endif()
    return(PROPAGATE soname)
endfunction()

# MODULE is pkg-config's name, which is a hint only. SYMBOL identifies a compatible release.
function(find_optional_library key)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "MODULE;LIBRARY;HEADER;SYMBOL" "INCLUDE;REQUIRES")
    list(APPEND known_keys ${key})
    set(soname "")
    if(NOT "all" IN_LIST omitted_keys AND NOT key IN_LIST omitted_keys)
        if(arg_MODULE)
            unset(__pkg_config_checked_${key} CACHE)
            pkg_check_modules(${key} QUIET ${arg_MODULE})
        endif()
        list(APPEND arg_INCLUDE ${${key}_INCLUDE_DIRS})
        if(NOT arg_REQUIRES OR have_${arg_REQUIRES})
            probe_library(${arg_LIBRARY} "${arg_HEADER}" ${arg_SYMBOL} "${arg_INCLUDE}"
                "${${key}_LIBRARY_DIRS}")
        endif()
        if(NOT soname)
            list(APPEND missing_keys ${key})
        endif()
    endif()

    set(have_${key} 0)
    if(soname)
        set(have_${key} 1)
        target_include_directories(gsig_dependencies SYSTEM INTERFACE ${arg_INCLUDE})
        # dlopen needs a run path for a library that lies outside the toolchain's directories.
        find_file(path ${soname} NO_CACHE NO_DEFAULT_PATH
            PATHS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES} ${${key}_LIBRARY_DIRS})
        cmake_path(GET path PARENT_PATH directory)
        if(path AND NOT directory IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
            list(APPEND CMAKE_INSTALL_RPATH "${directory}")
        endif()
    endif()
    string(TOUPPER ${key} macro)
    string(APPEND optional_library_definitions
        "#define HAVE_${macro} ${have_${key}}\n#define SONAME_${macro} \"${soname}\"\n")
    return(PROPAGATE
        have_${key} known_keys missing_keys optional_library_definitions CMAKE_INSTALL_RPATH)
endfunction()

set(nifti_headers "${GSIG_NIFTI_HEADERS}")
if(NOT nifti_headers)
    unset(nifti_headers)
    find_path(nifti_headers nifti2_io.h NO_CACHE NO_DEFAULT_PATH
        PATHS ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES} PATH_SUFFIXES nifti)
endif()
list(FILTER nifti_headers EXCLUDE REGEX "-NOTFOUND$")

find_optional_library(sndfile MODULE sndfile LIBRARY sndfile HEADER sndfile.h SYMBOL sf_open_virtual)
find_optional_library(mpg123 MODULE libmpg123 LIBRARY mpg123 HEADER mpg123.h SYMBOL mpg123_framedata)
find_optional_library(matio MODULE matio LIBRARY matio HEADER matio.h SYMBOL Mat_CreateVer)
find_optional_library(hdf5 MODULE hdf5 LIBRARY hdf5 HEADER hdf5.h SYMBOL H5free_memory)
find_optional_library(netcdf MODULE netcdf LIBRARY netcdf HEADER netcdf.h SYMBOL nc_inq_grps
    REQUIRES hdf5)
find_optional_library(cfitsio MODULE cfitsio LIBRARY cfitsio HEADER fitsio.h SYMBOL fits_read_img)
find_optional_library(nifti LIBRARY nifti2 HEADER nifti2_io.h SYMBOL nifti_convert_n2hdr2nim
    INCLUDE ${nifti_headers})
find_optional_library(mseed MODULE mseed LIBRARY mseed HEADER libmseed.h SYMBOL msr_parse)
find_optional_library(openblas MODULE openblas LIBRARY openblas SYMBOL openblas_get_num_threads)

list(REMOVE_ITEM omitted_keys ${known_keys})
if(omitted_keys)
    list(JOIN known_keys " " choices)
    message(FATAL_ERROR "OMIT takes some of '${choices}', got '${GSIG_OMIT}'")
endif()
if(missing_keys)
    list(JOIN missing_keys ", " missing_names)
    message(NOTICE "Optional libraries that were not found, and are left out: ${missing_names}.")
endif()
