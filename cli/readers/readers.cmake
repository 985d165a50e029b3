# The program takes each of these libraries if it is there. A build for other machines takes none,
# since it would then need them on those.
if(UNIX AND NOT CMAKE_CROSSCOMPILING AND NOT RNN_MANYLINUX)
    find_package(HDF5 COMPONENTS C HL QUIET)
    find_package(PkgConfig QUIET)
    if(PkgConfig_FOUND)
        pkg_check_modules(ZIP QUIET IMPORTED_TARGET libzip)
        pkg_check_modules(SNDFILE QUIET IMPORTED_TARGET sndfile)
    endif()
endif()

function(rnn_add_reader name libraries)
    if(NOT ${name}_FOUND)
        message(STATUS "The rnn program is built without ${name}")
        return()
    endif()
    target_sources(rnn PRIVATE ${ARGN})
    target_link_libraries(rnn PRIVATE ${libraries})
    target_compile_definitions(rnn PRIVATE RNN_WITH_${name})
endfunction()

rnn_add_reader(HDF5 "hdf5::hdf5_hl;hdf5::hdf5" readers/hdf5.cpp unix/child_process.cpp)
rnn_add_reader(ZIP PkgConfig::ZIP readers/zip.cpp)
rnn_add_reader(SNDFILE PkgConfig::SNDFILE readers/wav.cpp)
target_sources(rnn PRIVATE readers/absent.cpp)
# They fail as the library does, where the rest of the program has a `fail` of its own.
set_source_files_properties(load.cpp readers/hdf5.cpp readers/zip.cpp readers/wav.cpp
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
