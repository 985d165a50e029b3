find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

add_library(test_support STATIC
    reference/reference.c api/support.c api/network.c api/trial.c api/tensor_file.c)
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
