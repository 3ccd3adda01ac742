# The functions that the source directories define their targets with.

add_library(gsig_settings INTERFACE)
target_include_directories(gsig_settings INTERFACE
    "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include" "${PROJECT_BINARY_DIR}/include")
target_compile_definitions(gsig_settings INTERFACE $<$<BOOL:${have_cuda}>:GSIG_CUDA>)
target_compile_options(gsig_settings INTERFACE
    "$<$<COMPILE_LANGUAGE:CUDA>:${gencode_flags}>"
    "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra>" $<$<COMPILE_LANG_AND_ID:C,Clang>:-Wno-pass-failed>)
target_link_libraries(gsig_settings INTERFACE gsig_dependencies)

# Defines a library that adds the objects of all sources below `directory` to whatever links it.
# EXCLUDE lists regular expressions for paths, relative to `directory`, that are not compiled.
# A *.simd.c file is compiled for each instruction set and precision.
function(add_component name directory)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "EXCLUDE")
    set(patterns "${directory}/*.c")
    if(have_cuda)
        list(APPEND patterns "${directory}/*.cu")
    endif()
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${directory}" ${patterns})
    foreach(pattern IN LISTS arg_EXCLUDE)
        list(FILTER sources EXCLUDE REGEX "^${pattern}")
    endforeach()
    list(TRANSFORM sources PREPEND "${directory}/")
    set(simd_sources ${sources})
    list(FILTER simd_sources INCLUDE REGEX "\\.simd\\.c$")
    list(FILTER sources EXCLUDE REGEX "\\.simd\\.c$")

    add_library(${name} OBJECT ${sources})
    target_link_libraries(${name} PUBLIC gsig_settings)
    if(NOT simd_sources)
        return()
    endif()
    set(is_first_variant ON)
    foreach(level IN LISTS simd_levels)
        foreach(precision single double)
            set(variant ${name}_${level}_${precision})
            add_library(${variant} OBJECT ${simd_sources})
            target_link_libraries(${variant} PRIVATE gsig_settings)
            target_compile_options(${variant} PRIVATE ${simd_flags_${level}})
            target_compile_definitions(${variant} PRIVATE SIMD_SUFFIX=${level}_${precision}
                $<$<STREQUAL:${precision},double>:REAL_IS_DOUBLE>)
            # clang-tidy and clangd process every command that is exported for a file.
            set_target_properties(${variant} PROPERTIES EXPORT_COMPILE_COMMANDS ${is_first_variant})
            set(is_first_variant OFF)
            target_sources(${name} INTERFACE $<TARGET_OBJECTS:${variant}>)
        endforeach()
    endforeach()
endfunction()

# Links the components that follow `name` into a program.
function(add_program name)
    add_executable(${name})
    target_link_libraries(${name} PRIVATE ${ARGN} ${cuda_runtime} ${program_dependencies})
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
endfunction()
