# For the Linux packages, which run wherever glibc is 2.28 or newer: conda-forge's GCC, with that
# glibc's headers. scripts/build-manylinux installs it, and sets RNN_PROCESSOR to x86_64 or aarch64.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES RNN_PROCESSOR)
if(NOT RNN_PROCESSOR STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
    set(CMAKE_SYSTEM_NAME Linux)
    set(CMAKE_SYSTEM_PROCESSOR ${RNN_PROCESSOR})
endif()
cmake_path(SET tools NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../build/toolchains/linux-${RNN_PROCESSOR})
set(triple ${RNN_PROCESSOR}-conda-linux-gnu)
set(CMAKE_C_COMPILER ${tools}/bin/${triple}-gcc)
set(CMAKE_CXX_COMPILER ${tools}/bin/${triple}-g++)

# The libstdc++ of such a system is too old for C++20, so each binary holds what it uses of GCC's.
set(RNN_MANYLINUX ON)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -Wl,--gc-sections")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "-static-libstdc++ -Wl,--no-undefined")

# To link a program, the linker must find the libgomp that the shared library needs.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libgomp.so.1
    OUTPUT_VARIABLE libgomp OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
cmake_path(GET libgomp PARENT_PATH libraries)
string(APPEND CMAKE_EXE_LINKER_FLAGS_INIT " -Wl,-rpath-link,${libraries}")
