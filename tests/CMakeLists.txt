add_component(gsig_unit_tests "${CMAKE_CURRENT_SOURCE_DIR}/unit")
add_program(gsig-test gsig_unit_tests gsig_pipeline gsig_io gsig_core)

add_component(gsig_benchmarks "${CMAKE_CURRENT_SOURCE_DIR}/bench")
add_program(gsig-bench gsig_benchmarks gsig_core)

# A client of the archive, with the dependencies of a program, so that it runs from a bundle.
add_component(gsig_library_tests "${CMAKE_CURRENT_SOURCE_DIR}/library")
add_program(gsig-library-test gsig_library_tests $<TARGET_FILE:gsig_static>)
add_dependencies(gsig-library-test gsig_static)

# Requires Clang; `make fuzzer` sets the flags.
add_component(gsig_fuzz_targets "${CMAKE_CURRENT_SOURCE_DIR}/fuzz")
add_program(gsig-fuzz gsig_fuzz_targets gsig_cli gsig_pipeline gsig_io gsig_core)
target_link_options(gsig-fuzz PRIVATE -fsanitize=fuzzer
    LINKER:--wrap=memory_alloc,--wrap=memory_alloc_zeroed,--wrap=close,--wrap=waitpid)
