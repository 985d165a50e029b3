# A project of its own, which scripts/fuzz builds with clang from the readers' sources alone.
cmake_minimum_required(VERSION 3.25)
project(rnn_c_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(checkout ${PROJECT_SOURCE_DIR}/../..)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_compile_options(-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS ${sanitizers})
add_link_options(${sanitizers})
include_directories(${checkout}/include ${checkout}/src ${checkout}/cli)

list(APPEND folders base expr cells model formats)
list(TRANSFORM folders REPLACE ".+" "${checkout}/src/\\0/*.cpp")
file(GLOB_RECURSE readers CONFIGURE_DEPENDS ${folders})
add_executable(fuzz_model fuzz_model.cpp ${readers})
add_executable(fuzz_npy fuzz_npy.cpp ${checkout}/cli/npy.cpp)
add_executable(fuzz_csv fuzz_csv.cpp ${checkout}/cli/csv.cpp)
