# `cpack` in a build's folder makes a zip of what `cmake --install` installs.
set(CPACK_GENERATOR ZIP)
set(CPACK_PACKAGE_FILE_NAME librnn-c-${PROJECT_VERSION}-windows-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)

# MinGW's import library is not in Microsoft's format, which this one is.
find_program(RNN_LLVM_DLLTOOL llvm-dlltool REQUIRED)
add_custom_command(OUTPUT rnn_c.lib DEPENDS ${PROJECT_BINARY_DIR}/rnn_c.def
    COMMAND ${RNN_LLVM_DLLTOOL} -m i386:x86-64 -d rnn_c.def -l rnn_c.lib)
add_custom_target(rnn_c_msvc_import ALL DEPENDS rnn_c.lib)
install(FILES ${PROJECT_BINARY_DIR}/rnn_c.lib TYPE LIB)

# The binaries hold code from these, so their licences go along.
foreach(package libxbyak-dev nlohmann-json3-dev libprotozero-dev libcli11-dev mingw-w64-common
        gcc-mingw-w64-base)
    install(FILES /usr/share/doc/${package}/copyright OPTIONAL
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/third-party RENAME ${package})
endforeach()
include(CPack)
