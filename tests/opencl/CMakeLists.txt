# scripts/test builds these on request, and runs them with `ctest -C opencl` or `-C opencl_full`.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_executable(test_kernels EXCLUDE_FROM_ALL test_kernels.cpp)
add_executable(test_commands EXCLUDE_FROM_ALL test_commands.cpp)
add_executable(test_interop EXCLUDE_FROM_ALL test_interop.c)
target_link_libraries(test_kernels PRIVATE test_support rnn_c_objects)
target_link_libraries(test_commands PRIVATE test_support rnn_c_objects)
target_link_libraries(test_interop PRIVATE test_support manual_examples rnn_c :libOpenCL.so.1)
add_custom_target(opencl_tests DEPENDS test_kernels test_commands test_interop)

# PoCL spends nearly all its time compiling, and keeps what it has compiled.
set(on_pocl RNN_TEST_DEVICE=0 RNN_TEST_STRIDE=5 RNN_CACHE_DIR= OCL_ICD_VENDORS=pocl.icd
    POCL_CACHE_DIR=${PROJECT_SOURCE_DIR}/build/pocl)
function(add_opencl_test name)
    add_test(NAME opencl_${name} ${ARGN})
    set_tests_properties(opencl_${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 3600 ENVIRONMENT
        "${on_pocl}")
endfunction()

set(quick_suites test_commands test_interop test_session)
list(TRANSFORM api_suites REPLACE ".*/(.*)\\.c" "\\1" OUTPUT_VARIABLE slow_suites)
list(REMOVE_ITEM slow_suites ${quick_suites})
foreach(suite ${quick_suites})
    add_opencl_test(${suite} COMMAND ${suite} CONFIGURATIONS opencl opencl_full)
endforeach()
foreach(suite test_kernels ${slow_suites})
    add_opencl_test(${suite} COMMAND ${suite} CONFIGURATIONS opencl_full)
endforeach()
add_opencl_test(test_program CONFIGURATIONS opencl opencl_full
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_program.sh $<TARGET_FILE:rnn>)
add_opencl_test(in_oclgrind CONFIGURATIONS opencl_full
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/in_oclgrind.sh $<TARGET_FILE:test_kernels>)
