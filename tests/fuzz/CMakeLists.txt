# scripts/fuzz builds these, with the `fuzz` preset.
function(add_fuzzer name)
    add_executable(${name} EXCLUDE_FROM_ALL ${ARGN})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endfunction()

add_fuzzer(fuzz_model fuzz_model.cpp)
add_fuzzer(fuzz_npy fuzz_npy.cpp)
add_fuzzer(fuzz_csv fuzz_csv.cpp)
add_fuzzer(fuzz_calls fuzz_calls.c)
target_link_libraries(fuzz_model PRIVATE rnn_c_objects)
target_link_libraries(fuzz_npy PRIVATE rnn_files)
target_link_libraries(fuzz_csv PRIVATE rnn_files)
target_link_libraries(fuzz_calls PRIVATE call_drivers rnn_c_objects)
