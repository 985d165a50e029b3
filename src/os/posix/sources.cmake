# For the system.cmake of Linux and macOS: adds this folder's sources, and those of os/${system}.
file(GLOB system_sources CONFIGURE_DEPENDS os/posix/*.cpp os/${system}/*.cpp)
target_sources(rnn_c_objects PRIVATE ${system_sources})
set_source_files_properties(${system_sources} PROPERTIES UNITY_GROUP system)
if(NOT RNN_UNITY_BUILD)
    set_source_files_properties(${system_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
    set_source_files_properties(os/posix/memory.cpp PROPERTIES COMPILE_OPTIONS "")
endif()
