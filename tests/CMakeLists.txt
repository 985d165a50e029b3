find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

add_library(test_support STATIC
    reference/reference.c api/support.c api/network.c api/trial.c api/lesson.c api/tensor_file.c
    api/graph.c)
target_include_directories(test_support PUBLIC reference api ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(test_support
    PUBLIC _GNU_SOURCE HAS_OPENMP=$<BOOL:${RNN_WITH_OPENMP}> COMMITTED_MODELS="${CMAKE_CURRENT_SOURCE_DIR}/models")
target_link_libraries(test_support PUBLIC PkgConfig::cmocka Threads::Threads m)
if(WIN32)
    target_sources(test_support PRIVATE windows/posix/posix.c)
    target_include_directories(test_support PUBLIC windows/posix)
    target_compile_options(test_support PUBLIC $<$<COMPILE_LANGUAGE:C,CXX>:-includeposix.h>)
    target_compile_definitions(test_support PUBLIC TEMPORARY_FOLDER="")
else()
    target_compile_definitions(test_support PUBLIC TEMPORARY_FOLDER="/tmp/")
endif()
# Sanitized, the reference would take longer than what it checks.
set_source_files_properties(reference/reference.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

function(add_suite name)
    cmake_parse_arguments(PARSE_ARGV 1 suite "" "" "SOURCES;LIBRARIES")
    add_executable(${name} ${suite_SOURCES})
    # Twice, since on Windows the library is an archive of imports, which must follow its users.
    target_link_libraries(${name} PRIVATE ${suite_LIBRARIES} test_support ${suite_LIBRARIES})
    add_test(NAME ${name} COMMAND ${name})
endfunction()

if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT CMAKE_CROSSCOMPILING)
    set(plain_native_build ON)
endif()

file(GLOB api_suites CONFIGURE_DEPENDS api/test_*.c)
foreach(source ${api_suites})
    get_filename_component(suite ${source} NAME_WE)
    add_suite(${suite} SOURCES ${source} LIBRARIES rnn_c)
endforeach()
set_tests_properties(test_trained_models test_fine_tuning PROPERTIES SKIP_RETURN_CODE 77)
# With AVX2 the static kernels would never take their baseline.
foreach(suite test_cells test_numbers test_graph_tasks)
    add_test(NAME ${suite}_on_sse2 COMMAND ${suite})
    set_tests_properties(${suite}_on_sse2 PROPERTIES ENVIRONMENT "RNN_MAX_ISA=sse41;RNN_TEST_STRIDE=5")
endforeach()

foreach(suite test_choices test_operators test_packing test_schedules test_small_vector
        test_static_kernels)
    add_suite(${suite} SOURCES kernels/${suite}.cpp LIBRARIES rnn_c_objects)
endforeach()
if(UNIX)
    add_suite(test_signal_stacks SOURCES kernels/test_signal_stacks.cpp LIBRARIES rnn_c_objects)
    set_tests_properties(test_signal_stacks PROPERTIES SKIP_RETURN_CODE 77)
endif()

add_library(call_drivers STATIC rules/session_calls.c rules/model_calls.c)
target_include_directories(call_drivers PUBLIC rules)
target_link_libraries(call_drivers PUBLIC host_support)
add_suite(test_rules SOURCES rules/test_rules.c LIBRARIES call_drivers rnn_c)

add_suite(test_saved_models SOURCES models/test_saved_models.c LIBRARIES rnn_c)
add_suite(test_stable_values SOURCES models/test_stable_values.cpp LIBRARIES rnn_c)
target_include_directories(test_stable_values PRIVATE ../cli ../src)
add_executable(write_models EXCLUDE_FROM_ALL models/write_models.c)
target_link_libraries(write_models PRIVATE test_support rnn_c)

if(WIN32)
    add_subdirectory(windows)
elseif(RNN_BUILD_PROGRAMS)
    foreach(script test_program test_text test_output test_train test_hold_out test_named_inputs
            test_chunks test_train_losses test_series)
        add_test(NAME ${script} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/programs/${script}.sh $<TARGET_FILE:rnn>)
    endforeach()
    foreach(example denoise detect_speech forecast generate tag transcribe)
        add_test(NAME test_${example} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/programs/test_${example}.sh
            $<TARGET_FILE:${example}> $<TARGET_FILE:rnn>)
    endforeach()
    add_subdirectory(exporter)
    add_subdirectory(opencl)
endif()
if(plain_native_build AND RNN_BUILD_PROGRAMS)
    foreach(kind DEB TGZ)
        add_test(NAME test_installed_${kind}
            COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/programs/test_installed.sh ${PROJECT_BINARY_DIR} ${kind})
    endforeach()
    add_subdirectory(abi)
endif()

add_subdirectory(host)
add_subdirectory(manual)
if(UNIX)
    add_subdirectory(fuzz)
endif()

# Made on request, once scripts/install-peers has run.
set(onednn ${PROJECT_SOURCE_DIR}/build/peers/onednn)
foreach(program compare_onednn compare_onednn_int8 compare_onednn_primitives)
    add_executable(${program} EXCLUDE_FROM_ALL peers/${program}.cpp)
    target_include_directories(${program} SYSTEM PRIVATE ${onednn}/include)
    target_link_directories(${program} PRIVATE ${onednn}/lib)
    target_link_libraries(${program} PRIVATE test_support manual_examples rnn_c dnnl)
endforeach()
# Optimizing its tables would take far longer than running them.
target_compile_options(compare_onednn_primitives PRIVATE -O0)
