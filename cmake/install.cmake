include(CMakePackageConfigHelpers)

install(TARGETS rnn_c rnn_c_static EXPORT rnn_c)
# In the Rust crate include is a link, and CMake would install the link in place of the headers.
file(REAL_PATH include written_headers)
install(DIRECTORY ${written_headers}/ ${PROJECT_BINARY_DIR}/include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/rnn_c)
install(EXPORT rnn_c NAMESPACE rnn_c:: FILE rnn_c-config.cmake DESTINATION ${package_directory})
write_basic_package_version_file(rnn_c-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/rnn_c-config-version.cmake DESTINATION ${package_directory})

# Relative to the .pc file, so that `cmake --install --prefix` and a moved tree both work.
file(RELATIVE_PATH includes_from_libraries
    ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN static_dependencies " -l" private_libraries)
configure_file(pkgconfig/rnn_c.pc.in rnn_c.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/rnn_c.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
