file(GLOB system_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(rnn_c_objects PRIVATE ${system_sources})
set_source_files_properties(${system_sources} PROPERTIES UNITY_GROUP system)
if(NOT RNN_UNITY_BUILD)
    set_source_files_properties(${system_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
    set_source_files_properties(os/linux/memory.cpp PROPERTIES COMPILE_OPTIONS "")
endif()

set(version_script ${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(rnn_c PROPERTIES SOVERSION 1 LINK_DEPENDS ${version_script})
# nodelete: OpenMP's threads outlive a dlclose. now: no symbol is looked up in a real-time call.
target_link_options(rnn_c PRIVATE
    LINKER:--version-script=${version_script},--gc-sections,-z,nodelete,-z,now)
