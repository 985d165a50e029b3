include(os/posix/sources.cmake)

set(version_script ${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(rnn_c PROPERTIES SOVERSION 1 LINK_DEPENDS ${version_script})
# nodelete: OpenMP's threads outlive a dlclose. now: no symbol is looked up in a real-time call.
target_link_options(rnn_c PRIVATE
    LINKER:--version-script=${version_script},--gc-sections,-z,nodelete,-z,now)

# Before glibc 2.34, these are libraries of their own.
target_link_libraries(rnn_c PRIVATE pthread dl)
target_link_libraries(rnn_c_static INTERFACE pthread dl)
set(static_dependencies ${static_dependencies} pthread dl PARENT_SCOPE)

if(RNN_MANYLINUX)
    # The static library must link with compilers older than its own. So it becomes one object, with
    # a private copy of what it uses of GCC's libraries. Only a weak symbol can lose its uniqueness.
    set(archive $<TARGET_FILE:rnn_c_static>)
    add_custom_command(TARGET rnn_c_static POST_BUILD VERBATIM
        COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -o rnn_c.o -Wl,--force-group-allocation
            -Wl,--whole-archive ${archive} -Wl,--no-whole-archive -l:libstdc++.a -lgcc
        COMMAND ${CMAKE_OBJCOPY} --strip-debug --wildcard --weaken-symbol=_Z* rnn_c.o
        COMMAND ${CMAKE_OBJCOPY} --strip-unneeded --wildcard -G rnn_* -G _ZN4rnnc* rnn_c.o
        COMMAND ${CMAKE_COMMAND} -E rm ${archive}
        COMMAND ${CMAKE_AR} rcs ${archive} rnn_c.o)
endif()
