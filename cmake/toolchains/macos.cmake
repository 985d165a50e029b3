# macOS on Arm, by zig, which brings libc++ and the system's headers and so needs no Apple SDK.
# scripts/platforms/macos installs it. It has no OpenMP.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
cmake_path(SET tools NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../build/toolchains/zig)
set(CMAKE_C_COMPILER ${tools}/ziglang/zig cc -target aarch64-macos.13.3)
set(CMAKE_CXX_COMPILER ${tools}/ziglang/zig c++ -target aarch64-macos.13.3)
# After zig's math.h, libc++ takes float.h for already included, and FLT_MAX is missing.
set(CMAKE_CXX_FLAGS_INIT "-include float.h")
foreach(language C CXX)
    set(CMAKE_${language}_ARCHIVE_CREATE "\"${tools}/ziglang/zig\" ar qcs --format=darwin <TARGET> <OBJECTS>")
    set(CMAKE_${language}_ARCHIVE_FINISH "")
endforeach()
set(RNN_WITH_OPENMP OFF CACHE BOOL "")
