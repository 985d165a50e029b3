include(os/posix/sources.cmake)

set_target_properties(rnn_c PROPERTIES SOVERSION 1)
target_link_options(rnn_c PRIVATE LINKER:-dead_strip)

# Its C++ library is LLVM's.
list(TRANSFORM static_dependencies REPLACE ^stdc c)
set_target_properties(rnn_c_static PROPERTIES INTERFACE_LINK_LIBRARIES "${static_dependencies}")
set(static_dependencies ${static_dependencies} PARENT_SCOPE)
