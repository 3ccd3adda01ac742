add_component(gsig_core "${CMAKE_CURRENT_SOURCE_DIR}")
