# What `cmake --install` copies. packaging/install.sh removes the same files.

install(TARGETS gsig DESTINATION bin)
install(TARGETS gsig_shared gsig_static EXPORT gsig-config DESTINATION lib COMPONENT library
    INCLUDES DESTINATION include)
install(FILES include/gsig.h DESTINATION include COMPONENT library)
install(FILES "${PROJECT_BINARY_DIR}/gsig.pc" DESTINATION lib/pkgconfig COMPONENT library)
install(EXPORT gsig-config NAMESPACE gsig:: DESTINATION lib/cmake/gsig COMPONENT library)
install(FILES "${PROJECT_BINARY_DIR}/gsig-config-version.cmake" DESTINATION lib/cmake/gsig
    COMPONENT library)
install(DIRECTORY man/ DESTINATION share/man/man1)
# In the layout of the source, so that the links between the pages hold.
install(FILES README.md CHANGELOG.md LICENSE environment.yml DESTINATION share/doc/gsig)
install(DIRECTORY docs DESTINATION share/doc/gsig)
install(FILES packaging/completions/gsig.bash DESTINATION share/bash-completion/completions RENAME gsig)
install(FILES packaging/completions/gsig.fish DESTINATION share/fish/vendor_completions.d)
# The directory depends on the distribution, and is read at install time, as DESTDIR is.
install(CODE "set(zsh_script [[${PROJECT_SOURCE_DIR}/packaging/completions/gsig.zsh]])")
install(CODE [[
    set(zsh_directory "$ENV{ZSH_COMPLETIONS}")
    if(NOT zsh_directory)
        set(zsh_directory "${CMAKE_INSTALL_PREFIX}/share/zsh/site-functions")
    endif()
    file(INSTALL DESTINATION "${zsh_directory}" TYPE FILE RENAME _gsig FILES "${zsh_script}")
]])
