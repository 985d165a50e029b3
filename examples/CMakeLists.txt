# Also a project of its own, for an installed library:
#   cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/examples
cmake_minimum_required(VERSION 3.25)
project(rnn_c_examples C)
if(PROJECT_IS_TOP_LEVEL)
    find_package(rnn_c REQUIRED)
endif()

if(TARGET rnn_utf8_manifest)
    link_libraries(rnn_utf8_manifest)
endif()

foreach(example detect_speech forecast generate pronounce tag transcribe)
    add_executable(${example} ${example}.c)
    target_link_libraries(${example} PRIVATE rnn_c::rnn_c)
endforeach()

add_executable(streaming streaming.c)
target_link_libraries(streaming PRIVATE rnn_c::rnn_c_static)

# These two are written for POSIX.
if(NOT UNIX)
    return()
endif()

add_executable(denoise denoise.c)
target_link_libraries(denoise PRIVATE rnn_c::rnn_c)

add_executable(with_dlopen with_dlopen.c)
target_include_directories(with_dlopen PRIVATE
    $<TARGET_PROPERTY:rnn_c::rnn_c,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(with_dlopen PRIVATE ${CMAKE_DL_LIBS})
