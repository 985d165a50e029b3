# It reads the library's own types, which only the static library has.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rnn_exporter STATIC ${sources})
target_include_directories(rnn_exporter PUBLIC ${PROJECT_SOURCE_DIR} PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(rnn_exporter PUBLIC rnn_c::rnn_c_static)
set_target_properties(rnn_exporter PROPERTIES
    UNITY_BUILD "${RNN_UNITY_BUILD}" UNITY_BUILD_BATCH_SIZE 0)
