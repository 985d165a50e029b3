include(os/posix/sources.cmake)

set(version_script ${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(rnn_c PROPERTIES SOVERSION 1 LINK_DEPENDS ${version_script})
# nodelete: OpenMP's threads outlive a dlclose. now: no symbol is looked up in a real-time call.
target_link_options(rnn_c PRIVATE
    LINKER:--version-script=${version_script},--gc-sections,-z,nodelete,-z,now)

# Before glibc 2.34, these are libraries of their own.
target_link_libraries(rnn_c PRIVATE pthread dl)
list(APPEND static_dependencies pthread dl)
if(RNN_MANYLINUX)
    list(REMOVE_ITEM static_dependencies stdc++) # naming it would bring the shared one
endif()
set_target_properties(rnn_c_static PROPERTIES INTERFACE_LINK_LIBRARIES "${static_dependencies}")
set(static_dependencies ${static_dependencies} PARENT_SCOPE)
