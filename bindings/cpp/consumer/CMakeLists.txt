# A user's project, for check-package. It fetches the library if it is given GIT_URL and GIT_TAG.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

if(DEFINED GIT_URL)
    include(FetchContent)
    FetchContent_Declare(rnn_c GIT_REPOSITORY ${GIT_URL} GIT_TAG ${GIT_TAG})
    FetchContent_MakeAvailable(rnn_c)
else()
    find_package(rnn_c REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE rnn_c::rnn_c)
target_compile_features(consumer PRIVATE cxx_std_20)
