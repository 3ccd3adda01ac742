# Defines libgsig.so and libgsig.a from the objects of the engine. Both export only gsig_*, and both
# use shared dependencies, because a distribution's static archives are not position-independent.

set(engine_components gsig_pipeline gsig_io gsig_core)

add_library(gsig_shared SHARED)
target_link_libraries(gsig_shared PRIVATE ${engine_components} ${cuda_runtime} ${shared_dependencies})
file(CONFIGURE OUTPUT exports.ver CONTENT "{ global: gsig_*; local: *; };\n")
# nodelete: OpenMP's threads outlive a dlclose.
target_link_options(gsig_shared PRIVATE LINKER:--version-script=exports.ver,-z,nodelete)
set_target_properties(gsig_shared PROPERTIES EXPORT_NAME gsig SOVERSION 1)

# The archive has a single object, in which the engine's other symbols and CUDA's runtime are local.
# The linker flags resolve common symbols and COMDAT groups, which would otherwise stay shared.
foreach(component IN LISTS engine_components)
    list(APPEND engine_objects
        $<TARGET_OBJECTS:${component}> $<TARGET_PROPERTY:${component},INTERFACE_SOURCES>)
endforeach()
add_custom_command(OUTPUT libgsig.o
    COMMAND "${CMAKE_C_COMPILER_LINKER}" -r -d --force-group-allocation -o libgsig.o
        "${engine_objects}" ${cuda_runtime}
    COMMAND "${CMAKE_OBJCOPY}" --wildcard --keep-global-symbol=gsig_* libgsig.o
    DEPENDS ${engine_components} "${engine_objects}"
    COMMAND_EXPAND_LISTS VERBATIM)
add_library(gsig_static STATIC "${PROJECT_BINARY_DIR}/libgsig.o")
target_link_libraries(gsig_static INTERFACE -fopenmp ${shared_dependencies})

set_target_properties(gsig_shared gsig_static PROPERTIES OUTPUT_NAME gsig LINKER_LANGUAGE C)

list(JOIN shared_dependencies " " private_libraries)
configure_file(cmake/gsig.pc.in gsig.pc @ONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(gsig-config-version.cmake COMPATIBILITY SameMajorVersion)
