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
    set_target_properties(rnn PROPERTIES INSTALL_RPATH @loader_path/../${CMAKE_INSTALL_LIBDIR})
endif()

# The binaries hold code from these header-only libraries, so their licences go along.
foreach(package libxbyak-dev nlohmann-json3-dev libprotozero-dev libcli11-dev)
    install(FILES /usr/share/doc/${package}/copyright OPTIONAL
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/third-party RENAME ${package})
endforeach()
include(CPack)
