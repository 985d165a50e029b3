# The static kernels' routines, and decoding's passes, in a file for each instruction set.
set(passes ${CMAKE_CURRENT_SOURCE_DIR}/decode/vector)
set(routines ${CMAKE_CURRENT_LIST_DIR}/baseline.cpp ${passes}/baseline.cpp)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(wider_routines ${CMAKE_CURRENT_LIST_DIR}/avx2.cpp ${passes}/avx2.cpp)
    # MinGW's GCC spills wide vectors to a stack that it has not aligned.
    set(wider_options -mavx2 -mfma -mf16c $<$<BOOL:${MINGW}>:-Wa,-muse-unaligned-vector-move>)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    set(wider_routines ${CMAKE_CURRENT_LIST_DIR}/neon_dot.cpp)
    set(wider_options $<$<NOT:$<BOOL:${APPLE}>>:-march=armv8.2-a+dotprod>) # every Mac has it
endif()
list(APPEND routines ${wider_routines})

# They unroll and vectorize their own loops, and round only where they say. A sanitized build is at -Og, to
# compile sooner, but these would then take most of its tests' time.
set_source_files_properties(${routines} PROPERTIES
    COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2>;$<$<CONFIG:Sanitize>:-O1>;-fno-tree-vectorize;-ffp-contract=off"
    SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
# On Arm, GCC would move loads ahead until the sums no longer fit the registers.
set_property(SOURCE ${routines} APPEND PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
set_property(SOURCE ${wider_routines} APPEND PROPERTY COMPILE_OPTIONS ${wider_options})
set_property(SOURCE ${passes}/avx2.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)
