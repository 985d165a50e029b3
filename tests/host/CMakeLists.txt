set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_library(host_support STATIC workload.c pools.c)
target_include_directories(host_support PUBLIC .)
target_link_libraries(host_support PUBLIC test_support)

add_suite(test_threads SOURCES test_threads.c LIBRARIES host_support rnn_c)
add_suite(test_process SOURCES test_process.c LIBRARIES host_support rnn_c)
if(UNIX) # it is about signals
    add_suite(test_amx SOURCES test_amx.c LIBRARIES host_support rnn_c)
    set_tests_properties(test_amx PROPERTIES SKIP_RETURN_CODE 77)
endif()
if(NOT RNN_WITH_OPENMP)
    return()
endif()

if(WIN32)
    # The DLL has an OpenMP of its own, so only the static library shares the host's.
    add_suite(test_openmp SOURCES test_openmp.c LIBRARIES host_support rnn_c_static)
else()
    find_package(OpenMP REQUIRED COMPONENTS C)
    add_suite(test_openmp SOURCES test_openmp.c LIBRARIES host_support rnn_c OpenMP::OpenMP_C)
endif()
# OpenMP then grants fewer threads than a schedule asks for.
foreach(suite test_openmp test_schedules)
    add_test(NAME ${suite}_cut_short COMMAND ${suite})
    set_tests_properties(${suite}_cut_short PROPERTIES ENVIRONMENT OMP_THREAD_LIMIT=2)
endforeach()
# The rest stand in for parts of the C library, or count what a sanitizer would add to.
if(NOT plain_native_build)
    return()
endif()

add_suite(test_cores SOURCES test_cores.c LIBRARIES host_support rnn_c)
add_suite(test_interrupted_save SOURCES test_interrupted_save.c LIBRARIES host_support rnn_c)
add_suite(test_thread_shortage SOURCES test_thread_shortage.c LIBRARIES host_support rnn_c)
add_test(NAME test_thread_shortage_of_large_stacks COMMAND test_thread_shortage)
set_tests_properties(test_thread_shortage_of_large_stacks PROPERTIES ENVIRONMENT OMP_STACKSIZE=64M)
add_suite(test_growth SOURCES test_growth.c heap.c LIBRARIES rnn_c)

# libgomp exits where it cannot allocate. Only openmp.cpp differs in a build without it.
add_suite(test_out_of_memory LIBRARIES host_support
    SOURCES test_out_of_memory.c heap.c ${PROJECT_SOURCE_DIR}/src/os/openmp.cpp
        $<FILTER:$<TARGET_OBJECTS:rnn_c_objects>,EXCLUDE,/openmp\\.cpp>)
target_include_directories(test_out_of_memory PRIVATE ${PROJECT_SOURCE_DIR}/src)

add_executable(test_limits test_limits.c)
target_link_libraries(test_limits PRIVATE test_support rnn_c)
foreach(suite test_limits test_onnx test_port_refusals)
    add_test(NAME ${suite}_under_a_cap COMMAND prlimit --as=400000000 $<TARGET_FILE:${suite}>)
endforeach()

# These load the library themselves.
foreach(program test_real_time test_late_load test_unload)
    add_executable(${program} ${program}.c)
    target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/include)
    target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
endforeach()
target_link_libraries(test_late_load PRIVATE OpenMP::OpenMP_C)
foreach(program test_late_load test_unload)
    add_test(NAME ${program}
        COMMAND ${program} $<TARGET_FILE:rnn_c> ${PROJECT_SOURCE_DIR}/demo/pronounce.safetensors)
endforeach()
set_target_properties(test_real_time PROPERTIES ENABLE_EXPORTS ON)
add_test(NAME test_real_time_portable COMMAND test_real_time $<TARGET_FILE:rnn_c> 801 900)
add_test(NAME test_real_time_widest COMMAND test_real_time $<TARGET_FILE:rnn_c> 803 900)
add_test(NAME test_real_time_int16 COMMAND test_real_time $<TARGET_FILE:rnn_c> 803 904)
add_test(NAME test_real_time_bf16 COMMAND test_real_time $<TARGET_FILE:rnn_c> 804 901)
