# The tests of rnn.hpp.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# The headers are compiled under their users' warnings.
add_compile_options(-Wpedantic -Wconversion -Wsign-conversion)
link_libraries(rnn_c::rnn_c)

function(add_suite suite)
    add_executable(test_cpp_${suite} tests/test_${suite}.cpp)
    target_link_libraries(test_cpp_${suite} PRIVATE PkgConfig::cmocka Threads::Threads)
    target_compile_options(test_cpp_${suite} PRIVATE -O0) # quicker to build, and they run no loops
    add_test(NAME test_cpp_${suite} COMMAND test_cpp_${suite} ${ARGN})
endfunction()
add_suite(generating)
add_suite(labelling)
add_suite(models)
target_compile_definitions(test_cpp_models PRIVATE PACKAGE_VERSION="${PROJECT_VERSION}")
add_suite(ports)
add_suite(sessions)
add_suite(streams)
add_suite(training)
add_suite(17)
set_target_properties(test_cpp_17 PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
rnn_use_headers(test_cpp_17 PRIVATE CL/cl.h)

# It needs an OpenCL device, so only bindings/cpp/test builds it and asks ctest for it.
add_suite(opencl CONFIGURATIONS opencl)
set_target_properties(test_cpp_opencl PROPERTIES EXCLUDE_FROM_ALL ON)
target_link_libraries(test_cpp_opencl PRIVATE :libOpenCL.so.1)

add_test(NAME test_cpp_coverage COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/test_coverage.sh)

file(READ README.md readme)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS README.md)
# The first example is a program, and each of the others is part of a suite.
string(REPEAT ".*```cpp\n([^`]*)```" 5 pattern)
string(REGEX MATCH "${pattern}" examples "${readme}")
file(CONFIGURE OUTPUT readme.cpp CONTENT "${CMAKE_MATCH_1}" @ONLY)
set(example 1)
foreach(suite ports streams generating labelling)
    math(EXPR example "${example} + 1")
    file(CONFIGURE OUTPUT readme_${suite}.inc CONTENT "${CMAKE_MATCH_${example}}" @ONLY)
    target_include_directories(test_cpp_${suite} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
add_executable(test_cpp_readme ${CMAKE_CURRENT_BINARY_DIR}/readme.cpp)
add_test(NAME test_cpp_readme COMMAND test_cpp_readme WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(test_cpp_readme PROPERTIES PASS_REGULAR_EXPRESSION "^6 steps of [0-9]+ scores\n$")

# check-package builds this as a project of its own. Here it is for clang-tidy.
add_executable(cpp_consumer EXCLUDE_FROM_ALL consumer/main.cpp)

# bench/bindings/launch builds these.
add_executable(streaming_call_c EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/bindings/c.c)
add_executable(streaming_call_cpp EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/bindings/cpp.cpp)
