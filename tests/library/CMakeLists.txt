# A client project of the installed package. gsig's own build does not read this file.
cmake_minimum_required(VERSION 4.4)
project(gsig_client LANGUAGES C)

set(CMAKE_C_STANDARD 23)
find_package(gsig 1.1 REQUIRED)
find_package(Threads REQUIRED)

file(GLOB sources *.c)
add_library(client OBJECT ${sources})
target_compile_definitions(client PRIVATE _GNU_SOURCE)
target_link_libraries(client PRIVATE gsig::gsig)

foreach(library gsig gsig_static)
    add_executable(uses_${library} $<TARGET_OBJECTS:client>)
    target_link_libraries(uses_${library} PRIVATE gsig::${library} Threads::Threads m ${CMAKE_DL_LIBS})
endforeach()
