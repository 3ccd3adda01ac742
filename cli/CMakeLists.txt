add_component(gsig_cli "${CMAKE_CURRENT_SOURCE_DIR}" EXCLUDE "main\\.c")

add_program(gsig gsig_cli gsig_pipeline gsig_io gsig_core)
target_sources(gsig PRIVATE main.c)
# packaging/deb.sh reads from the map which archives are in the binary.
target_link_options(gsig PRIVATE LINKER:-Map=gsig.map)
