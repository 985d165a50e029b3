# `cpack` in a build's folder makes a .deb and a tarball of what `cmake --install` installs.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME librnn-c)
set(CPACK_PACKAGE_CONTACT "The librnn_c maintainers")
set(CPACK_PACKAGE_DESCRIPTION "Runs and trains RNN, LSTM and GRU models on CPUs and on OpenCL.
This package holds the library, its C and C++ headers, and the rnn program.")
set(CPACK_PACKAGE_FILE_NAME
    ${CPACK_PACKAGE_NAME}-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
if(RNN_MANYLINUX)
    # dpkg-shlibdeps knows only this machine's libraries. libgcc-s1 was libgcc1 until Debian 11.
    set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28), libgcc-s1 | libgcc1, libgomp1 (>= 4.9)")
    string(REPLACE x86_64 amd64 architecture ${CMAKE_SYSTEM_PROCESSOR})
    string(REPLACE aarch64 arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${architecture})
else()
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS ocl-icd-libopencl1)

if(APPLE)
    set(CPACK_GENERATOR TGZ)
    set(CPACK_PACKAGE_FILE_NAME ${CPACK_PACKAGE_NAME}-${PROJECT_VERSION}-macos-${CMAKE_SYSTEM_PROCESSOR})
endif()

if(RNN_MANYLINUX)
    # The packaged static library must link with compilers older than its own. So it is one object,
    # with a private copy of what it uses of GCC's libraries. objcopy can hide a unique symbol only
    # after making it weak.
    set(archive self_contained/librnn_c.a)
    add_custom_command(OUTPUT ${archive} DEPENDS rnn_c_static VERBATIM
        COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -o rnn_c.o -Wl,--force-group-allocation
            -Wl,--whole-archive $<TARGET_FILE:rnn_c_static> -Wl,--no-whole-archive -l:libstdc++.a -lgcc
        COMMAND ${CMAKE_OBJCOPY} --strip-debug --wildcard --weaken-symbol=_Z* rnn_c.o
        COMMAND ${CMAKE_OBJCOPY} --strip-unneeded --wildcard --keep-global-symbol=rnn_* rnn_c.o
        COMMAND ${CMAKE_COMMAND} -E make_directory self_contained
        COMMAND ${CMAKE_AR} rcs ${archive} rnn_c.o)
    add_custom_target(rnn_c_self_contained ALL DEPENDS ${archive})
    # CMake would leave the plain one in place, if the two were made in the same second.
    install(CODE "file(REMOVE \$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_LIBDIR}/librnn_c.a)")
    install(FILES ${PROJECT_BINARY_DIR}/${archive} TYPE LIB)
endif()

# The binaries hold code from these header-only libraries, so their licences go along.
foreach(package libxbyak-dev nlohmann-json3-dev libprotozero-dev libcli11-dev)
    install(FILES /usr/share/doc/${package}/copyright OPTIONAL
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/third-party RENAME ${package})
endforeach()
include(CPack)
