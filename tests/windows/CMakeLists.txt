set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_suite(test_saving SOURCES test_saving.c LIBRARIES rnn_c)
add_suite(test_registers SOURCES test_registers.c LIBRARIES host_support rnn_c)
# It opens its files by their UTF-8 names too.
target_link_libraries(test_files PRIVATE rnn_utf8_manifest)

add_executable(test_unload ../host/test_unload.c)
target_include_directories(test_unload PRIVATE posix ${PROJECT_SOURCE_DIR}/include)
add_test(NAME test_unload COMMAND test_unload rnn_c.dll ${PROJECT_SOURCE_DIR}/demo/pronounce.safetensors)
