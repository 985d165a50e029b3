cmake_minimum_required(VERSION 3.25)
project(rnn_c_java LANGUAGES C CXX)

include(../swig/glue.cmake)
find_package(JNI REQUIRED OPTIONAL_COMPONENTS JVM)
rnn_add_glue(rnn_c_java java -module Native -package rnnc)
target_include_directories(rnn_c_java PRIVATE ${JNI_INCLUDE_DIRS})
if(WIN32)
    # Nothing else in Linux's JNI headers is wrong for 64-bit Windows.
    target_compile_definitions(rnn_c_java PRIVATE "JNIEXPORT=__declspec(dllexport)")
endif()
# SWIG 4.1 has no way to make this one type package-private.
add_custom_command(TARGET rnn_c_java POST_BUILD VERBATIM
    COMMAND sed -i "s/^public interface/interface/" generated/NativeConstants.java)
