# The program links the static library, since the importer, the exporter and the helpers for files and text need
# more of it than the C API.
add_library(rnn_files STATIC csv.cpp csv_heading.cpp csv_lines.cpp npy.cpp calendar.cpp
    date_columns.cpp dates.cpp series.cpp)
target_link_libraries(rnn_files PUBLIC rnn_c::rnn_c_static)
target_include_directories(rnn_files PUBLIC . ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)

add_executable(rnn main.cpp info.cpp run.cpp compare.cpp bench.cpp convert.cpp create.cpp train.cpp
    learner.cpp dataset.cpp hold_out.cpp checkpoint.cpp execution.cpp input.cpp output.cpp files.cpp
    array.cpp port_arguments.cpp port_execution.cpp port_input.cpp run_ports.cpp state_pairs.cpp
    step_axes.cpp stream_execution.cpp whole_run.cpp export_c.cpp load.cpp npz.cpp
    run_audio.cpp sound_output.cpp chains.cpp forecast.cpp forecaster.cpp generate.cpp history.cpp
    job_options.cpp objective.cpp plot.cpp series_windows.cpp training_run.cpp transcript.cpp
    vocabulary.cpp)
target_link_libraries(rnn PRIVATE rnn_importer rnn_files rnn_exporter)
include(readers/readers.cmake)
if(WIN32)
    set(windows_sources windows/paths_from_utf8.cpp windows/streams.cpp windows/system.cpp)
    target_sources(rnn PRIVATE ${windows_sources})
    # Apart from the rest, since windows.h has many macros.
    set_source_files_properties(${windows_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    target_link_options(rnn PRIVATE LINKER:--wrap=mbrtowc)
    target_link_libraries(rnn PRIVATE rnn_utf8_manifest)
else()
    target_sources(rnn PRIVATE unix/system.cpp)
endif()
rnn_use_headers(rnn PRIVATE CLI/CLI.hpp)
set_target_properties(rnn rnn_files PROPERTIES
    UNITY_BUILD "${RNN_UNITY_BUILD}" UNITY_BUILD_BATCH_SIZE 0)
set_target_properties(rnn PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# CLI11 makes each as long to compile as the rest together.
set_source_files_properties(main.cpp job_options.cpp PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
install(TARGETS rnn)
