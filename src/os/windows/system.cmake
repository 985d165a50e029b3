file(GLOB system_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(rnn_c_objects PRIVATE ${system_sources})
set_source_files_properties(${system_sources} PROPERTIES UNITY_GROUP system)

# Windows aligns its stack to 16 bytes, yet GCC spills wider vectors there with aligned moves.
target_compile_options(rnn_c_objects PRIVATE -Wa,-muse-unaligned-vector-move)

# The DLL exports what the headers declare. They then need no attribute, and serve the static
# library as they are.
set(public_headers
    ${PROJECT_SOURCE_DIR}/include/rnn_c.h ${PROJECT_SOURCE_DIR}/include/rnn_c_opencl.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${public_headers})
set(exports "LIBRARY rnn_c.dll\nEXPORTS\n")
foreach(header ${public_headers})
    file(READ ${header} text)
    string(REGEX MATCHALL "\n[a-z][a-z_ *]*rnn_[a-z0-9_]+\\(" declarations "${text}")
    list(TRANSFORM declarations REPLACE ".*[ *](rnn_[a-z0-9_]+)\\(" "    \\1\n")
    string(APPEND exports ${declarations})
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/rnn_c.def CONTENT "${exports}")
target_sources(rnn_c PRIVATE ${PROJECT_BINARY_DIR}/rnn_c.def)
set_target_properties(rnn_c PROPERTIES PREFIX "" RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_options(rnn_c PRIVATE LINKER:--gc-sections)
