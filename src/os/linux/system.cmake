include(os/posix/sources.cmake)

set(version_script ${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(rnn_c PROPERTIES SOVERSION 1 LINK_DEPENDS ${version_script})
# nodelete: OpenMP's threads outlive a dlclose. now: no symbol is looked up in a real-time call.
target_link_options(rnn_c PRIVATE
    LINKER:--version-script=${version_script},--gc-sections,-z,nodelete,-z,now)
