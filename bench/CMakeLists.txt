# bench/run builds these when it needs them.
function(add_bench_program source)
    cmake_path(GET source STEM name)
    add_executable(bench_${name} EXCLUDE_FROM_ALL ${source})
    target_link_libraries(bench_${name} PRIVATE ${ARGN})
endfunction()

add_bench_program(scenarios.cpp rnn_c::rnn_c)
add_bench_program(generating.cpp rnn_c::rnn_c)
add_bench_program(contenders/ours.cpp rnn_c::rnn_c)
add_bench_program(arm/counted_calls.cpp rnn_c::rnn_c)

set(onednn ${PROJECT_SOURCE_DIR}/build/peers/onednn)
set(dnnl -L${onednn}/lib -ldnnl -Wl,-rpath,${onednn}/lib)
add_bench_program(contenders/onednn.cpp ${dnnl})
add_bench_program(primitives.cpp rnn_c::rnn_c ${dnnl} ${openmp})
foreach(program bench_onednn bench_primitives)
    target_include_directories(${program} SYSTEM PRIVATE ${onednn}/include)
endforeach()

add_bench_program(contenders/clblast.cpp rnn_c::rnn_c clblast OpenCL)
file(READ contenders/clblast.cl kernels)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS contenders/clblast.cl)
file(CONFIGURE OUTPUT clblast_kernels.hpp @ONLY
    CONTENT "inline constexpr char clblast_kernels[] = R\"cl(@kernels@)cl\";\n")
target_include_directories(bench_clblast PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_library(load_counter MODULE EXCLUDE_FROM_ALL load_counter.cpp)
target_compile_options(load_counter PRIVATE -fno-rtti) # as Oclgrind is built
target_link_libraries(load_counter PRIVATE oclgrind)
