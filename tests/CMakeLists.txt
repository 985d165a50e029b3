find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

add_library(test_support STATIC
    reference/reference.c api/support.c api/network.c api/trial.c api/lesson.c api/tensor_file.c)
target_include_directories(test_support PUBLIC reference api ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(test_support PUBLIC _GNU_SOURCE)
target_link_libraries(test_support PUBLIC PkgConfig::cmocka Threads::Threads m)

file(GLOB api_suites CONFIGURE_DEPENDS api/test_*.c)
foreach(source ${api_suites})
    get_filename_component(suite ${source} NAME_WE)
    add_executable(${suite} ${source})
    target_link_libraries(${suite} PRIVATE test_support rnn_c::rnn_c)
    add_test(NAME ${suite} COMMAND ${suite})
endforeach()
set_tests_properties(test_trained_models PROPERTIES SKIP_RETURN_CODE 77)
find_package(OpenMP REQUIRED COMPONENTS C)
target_link_libraries(test_host PRIVATE OpenMP::OpenMP_C)

file(GLOB kernel_suites CONFIGURE_DEPENDS kernels/test_*.cpp)
foreach(source ${kernel_suites})
    get_filename_component(suite ${source} NAME_WE)
    add_executable(${suite} ${source})
    target_link_libraries(${suite} PRIVATE test_support rnn_c_objects)
    add_test(NAME ${suite} COMMAND ${suite})
endforeach()
# OpenMP then grants fewer threads than a schedule asks for.
add_test(NAME test_schedules_cut_short COMMAND test_schedules)
set_tests_properties(test_schedules_cut_short PROPERTIES ENVIRONMENT OMP_THREAD_LIMIT=2)

foreach(script test_program test_train)
    add_test(NAME ${script} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/programs/${script}.sh $<TARGET_FILE:rnn>)
endforeach()
if(CMAKE_BUILD_TYPE STREQUAL Release) # sanitizers allocate, and link libraries of their own
    foreach(program test_real_time test_late_load)
        add_executable(${program} programs/${program}.c)
        target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/include)
        target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
        target_link_libraries(${program} PRIVATE OpenMP::OpenMP_C ${CMAKE_DL_LIBS})
    endforeach()
    add_test(NAME test_late_load
        COMMAND test_late_load $<TARGET_FILE:rnn_c> ${PROJECT_SOURCE_DIR}/demo/pronounce.safetensors)
    set_target_properties(test_real_time PROPERTIES ENABLE_EXPORTS ON)
    add_test(NAME test_real_time_portable COMMAND test_real_time $<TARGET_FILE:rnn_c> 801 900)
    add_test(NAME test_real_time_widest COMMAND test_real_time $<TARGET_FILE:rnn_c> 803 900)
    add_test(NAME test_real_time_int16 COMMAND test_real_time $<TARGET_FILE:rnn_c> 803 904)
    add_test(NAME test_installed
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/programs/test_installed.sh ${PROJECT_BINARY_DIR})
endif()

add_subdirectory(opencl)

# scripts/fuzz builds these as a project of their own. Here they are for clang-tidy.
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*.cpp)
add_library(fuzzers OBJECT EXCLUDE_FROM_ALL ${fuzzers})
target_include_directories(fuzzers PRIVATE ../cli ../include ../src)

# Made on request, once scripts/install-peers has run.
set(onednn ${PROJECT_SOURCE_DIR}/build/peers/onednn)
foreach(program compare_onednn compare_onednn_int8)
    add_executable(${program} EXCLUDE_FROM_ALL peers/${program}.cpp)
    target_include_directories(${program} SYSTEM PRIVATE ${onednn}/include)
    target_link_directories(${program} PRIVATE ${onednn}/lib)
    target_link_libraries(${program} PRIVATE test_support rnn_c::rnn_c dnnl)
endforeach()
# It sets its weights with the manual's recipe.
set(page ${PROJECT_SOURCE_DIR}/docs/from-onednn.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
string(REGEX MATCH "```c\n([^`]*)```" recipe "${text}")
file(CONFIGURE OUTPUT recipe/onednn_recipe.h CONTENT "${CMAKE_MATCH_1}" @ONLY)
target_include_directories(compare_onednn PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/recipe)
