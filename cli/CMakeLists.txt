find_package(CLI11 2 REQUIRED)

add_executable(rnn main.cpp library.cpp info.cpp run.cpp compare.cpp bench.cpp convert.cpp
    create.cpp train.cpp learner.cpp dataset.cpp checkpoint.cpp execution.cpp input.cpp npy.cpp csv.cpp)
target_link_libraries(rnn PRIVATE rnn_c::rnn_c CLI11::CLI11)
file(RELATIVE_PATH libraries_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(rnn PROPERTIES
    UNITY_BUILD "${RNN_UNITY_BUILD}" UNITY_BUILD_BATCH_SIZE 0
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    INSTALL_RPATH "$ORIGIN/${libraries_from_programs}")
# CLI11 makes it as long to compile as the rest together.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
install(TARGETS rnn)
