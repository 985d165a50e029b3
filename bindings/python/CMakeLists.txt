# The compiled part of the Python package. The root's pyproject.toml builds it into a wheel.
cmake_minimum_required(VERSION 3.25)
project(rnn_c_python LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
include(../swig/glue.cmake)
rnn_add_glue(glue python -interface _glue)
target_include_directories(glue PRIVATE . ../.. ../../src) # for the importer, and os/threads
set(RNN_UNITY_BUILD ON)
add_subdirectory(../../importer importer)
# As objects, since those come before the library on the linker's line.
target_sources(glue PRIVATE $<TARGET_OBJECTS:rnn_importer>)
target_link_libraries(glue PRIVATE Python::Module)
set_target_properties(glue PROPERTIES PREFIX "" OUTPUT_NAME _glue SUFFIX .${Python_SOABI}.so)
# A wheel keeps to the stable ABI, and so serves every later Python. That needs SWIG 4.2.
if(SKBUILD_SABI_VERSION)
    target_compile_definitions(glue PRIVATE Py_LIMITED_API=0x030B0000)
    set_target_properties(glue PROPERTIES SUFFIX .abi3.so)
endif()

install(DIRECTORY $<TARGET_FILE_DIR:glue>/ ${PROJECT_BINARY_DIR}/constants/
    ${PROJECT_BINARY_DIR}/licenses DESTINATION rnn_c)
