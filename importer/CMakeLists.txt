# It uses the library's own types, which only the static library has. Whoever links it adds that.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH root)
add_library(rnn_importer OBJECT ${sources})
target_include_directories(rnn_importer PUBLIC ${root} ${root}/src ${root}/include)
target_compile_features(rnn_importer PUBLIC cxx_std_20)
target_compile_options(rnn_importer PRIVATE $<$<CONFIG:Release>:-Os>)
set_target_properties(rnn_importer PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
    UNITY_BUILD "${RNN_UNITY_BUILD}" UNITY_BUILD_BATCH_SIZE 0)
