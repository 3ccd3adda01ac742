# Finds the libraries that every build requires. gsig_dependencies has their headers. libgsig links
# shared_dependencies, and the programs link program_dependencies.

find_package(PkgConfig REQUIRED)
pkg_check_modules(linked REQUIRED
    fftw3 fftw3f freetype2 libpng libtiff-4>=4.5 libjpeg jansson expat libarchive liblzma libdeflate
    zlib)

add_library(gsig_dependencies INTERFACE)
target_include_directories(gsig_dependencies SYSTEM INTERFACE ${linked_INCLUDE_DIRS})
target_link_options(gsig_dependencies INTERFACE LINKER:--as-needed,--gc-sections)

list(TRANSFORM linked_LIBRARY_DIRS PREPEND -L OUTPUT_VARIABLE search_flags)
set(system_flags -lm -ldl -lrt)
list(TRANSFORM linked_LIBRARIES PREPEND -l OUTPUT_VARIABLE library_flags)
set(shared_dependencies ${search_flags} ${library_flags} -lstdc++ ${system_flags})

# For programs, static linking is the default: loading shared libraries is most of a short run.
# libarchive refers to libxml2, and so to ICU, only in sections that --gc-sections removes.
# One of libtiff's codecs is C++. cli/spinning.c requires a static libgomp.
set(archives ${linked_STATIC_LIBRARIES} stdc++)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    list(APPEND archives gomp)
endif()
list(REMOVE_ITEM archives xml2 m dl pthread)
list(REMOVE_DUPLICATES archives)
list(JOIN archives ",-l" archive_flags)
set(static_flags -static-libgcc "-Wl,-Bstatic,--start-group,-l${archive_flags},--end-group,-Bdynamic")

set(link_mode "${GSIG_LINK}")
if(NOT link_mode)
    try_compile(has_archives SOURCE_FROM_CONTENT probe.c "int main(void) {}" NO_CACHE
        LINK_LIBRARIES ${search_flags} ${static_flags})
    if(has_archives)
        set(link_mode static)
    else()
        set(link_mode dynamic)
        message(NOTICE "Linking dynamically: a library has no static archive.")
    endif()
endif()

if(link_mode STREQUAL "static")
    set(program_dependencies ${search_flags} ${static_flags} ${system_flags})
elseif(link_mode STREQUAL "dynamic")
    set(program_dependencies ${shared_dependencies})
else()
    message(FATAL_ERROR "LINK must be static or dynamic, got '${GSIG_LINK}'")
endif()
