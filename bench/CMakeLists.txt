# bench/run and bench/opencl/run build these.
foreach(program time_ours time_onednn scenarios)
    add_executable(${program} EXCLUDE_FROM_ALL ${program}.cpp)
    target_link_libraries(${program} PRIVATE rnn_files)
endforeach()

foreach(program time_ours scenarios)
    target_sources(${program} PRIVATE ${PROJECT_SOURCE_DIR}/cli/library.cpp)
    target_link_libraries(${program} PRIVATE rnn_c::rnn_c)
endforeach()

file(READ opencl/baseline.cl baseline_kernels)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS opencl/baseline.cl)
configure_file(opencl/baseline_kernels.hpp.in baseline_kernels.hpp @ONLY)
add_executable(race_opencl EXCLUDE_FROM_ALL
    opencl/race.cpp opencl/baseline.cpp ${PROJECT_SOURCE_DIR}/cli/library.cpp)
target_include_directories(race_opencl PRIVATE . ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(race_opencl PRIVATE rnn_files rnn_c::rnn_c clblast OpenCL)
add_library(load_counter MODULE EXCLUDE_FROM_ALL opencl/load_counter.cpp)
target_compile_options(load_counter PRIVATE -fno-rtti) # as Oclgrind is built
target_link_libraries(load_counter PRIVATE oclgrind)

set(onednn ${PROJECT_SOURCE_DIR}/build/peers/onednn)
target_include_directories(time_onednn SYSTEM PRIVATE ${onednn}/include)
target_link_directories(time_onednn PRIVATE ${onednn}/lib)
target_link_libraries(time_onednn PRIVATE dnnl)
