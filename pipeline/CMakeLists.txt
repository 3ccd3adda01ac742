add_component(gsig_pipeline "${CMAKE_CURRENT_SOURCE_DIR}")
