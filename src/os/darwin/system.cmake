include(os/posix/sources.cmake)

set_target_properties(rnn_c PROPERTIES SOVERSION 1)
target_link_options(rnn_c PRIVATE LINKER:-dead_strip)
