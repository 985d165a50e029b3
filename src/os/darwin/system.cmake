include(os/posix/sources.cmake)

# CMake learns this only by asking a Mac, and without it names a library by its full path.
set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG -Wl,-rpath,)
set_target_properties(rnn_c PROPERTIES SOVERSION 1)
target_link_options(rnn_c PRIVATE LINKER:-dead_strip)

# Its C++ library is LLVM's.
list(TRANSFORM static_dependencies REPLACE ^stdc c)
set_target_properties(rnn_c_static PROPERTIES INTERFACE_LINK_LIBRARIES "${static_dependencies}")
set(static_dependencies ${static_dependencies} PARENT_SCOPE)
