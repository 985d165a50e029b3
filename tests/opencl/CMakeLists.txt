# scripts/test builds these on request, and runs them with `ctest -C opencl`, `-C opencl_full` or
# `-C rusticl`.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(spying_suites test_commands test_devices test_graph_products test_kernels test_long_work)
foreach(suite ${spying_suites})
    add_executable(${suite} EXCLUDE_FROM_ALL ${suite}.cpp)
    target_link_libraries(${suite} PRIVATE test_support rnn_c_objects)
endforeach()
add_executable(test_interop EXCLUDE_FROM_ALL test_interop.c)
target_link_libraries(test_interop PRIVATE test_support manual_examples rnn_c :libOpenCL.so.1)
add_custom_target(opencl_tests DEPENDS ${spying_suites} test_interop)

# Each test sees one driver, whichever others are installed. Drivers spend nearly all their time
# compiling, and keep what they have compiled.
set(on_opencl RNN_TEST_STRIDE=5 OCL_ICD_VENDORS=pocl.icd
    POCL_CACHE_DIR=${PROJECT_SOURCE_DIR}/build/pocl)
set(on_rusticl RNN_TEST_STRIDE=5 OCL_ICD_VENDORS=rusticl.icd RUSTICL_ENABLE=llvmpipe
    MESA_SHADER_CACHE_DIR=${PROJECT_SOURCE_DIR}/build/mesa)
function(add_device_test prefix name)
    add_test(NAME ${prefix}_${name} ${ARGN})
    set_tests_properties(${prefix}_${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 3600 ENVIRONMENT
        "RNN_TEST_DEVICE=0;RNN_CACHE_DIR=;${on_${prefix}}")
endfunction()

set(quick_suites test_commands test_devices test_interop test_port_refusals test_ports test_session)
list(TRANSFORM api_suites REPLACE ".*/(.*)\\.c" "\\1" OUTPUT_VARIABLE slow_suites)
list(REMOVE_ITEM slow_suites ${quick_suites})
list(PREPEND slow_suites test_graph_products test_kernels test_long_work test_operators)
foreach(suite ${quick_suites})
    add_device_test(opencl ${suite} COMMAND ${suite} CONFIGURATIONS opencl opencl_full)
endforeach()
foreach(suite ${slow_suites})
    add_device_test(opencl ${suite} COMMAND ${suite} CONFIGURATIONS opencl_full)
endforeach()
set(program_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_program.sh $<TARGET_FILE:rnn>)
add_device_test(opencl test_program CONFIGURATIONS opencl opencl_full ${program_test})
add_device_test(opencl in_oclgrind CONFIGURATIONS opencl_full
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/in_oclgrind.sh $<TARGET_FILE:test_kernels>)

foreach(suite ${quick_suites} ${slow_suites})
    add_device_test(rusticl ${suite} COMMAND ${suite} CONFIGURATIONS rusticl)
endforeach()
add_device_test(rusticl test_program CONFIGURATIONS rusticl ${program_test})
# The widest recurrent layer is refused on llvmpipe, as test_devices expects.
set_property(TEST rusticl_test_model APPEND PROPERTY ENVIRONMENT RNN_TEST_SKIP=the_deepest_*)
# Its launch for each of 65,536 steps takes minutes there. test_long_work has long sequences.
set_property(TEST rusticl_test_sequences APPEND PROPERTY ENVIRONMENT RNN_TEST_SKIP=a_long_forward_*)
