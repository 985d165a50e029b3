# bench/run builds these.
foreach(program time_ours time_onednn scenarios)
    add_executable(${program} EXCLUDE_FROM_ALL ${program}.cpp)
    target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/cli)
endforeach()

foreach(program time_ours scenarios)
    target_sources(${program} PRIVATE ${PROJECT_SOURCE_DIR}/cli/library.cpp)
    target_link_libraries(${program} PRIVATE rnn_c::rnn_c)
endforeach()

set(onednn ${PROJECT_SOURCE_DIR}/build/peers/onednn)
target_include_directories(time_onednn SYSTEM PRIVATE ${onednn}/include)
target_link_directories(time_onednn PRIVATE ${onednn}/lib)
target_link_libraries(time_onednn PRIVATE dnnl)
