# The module of bindings/javascript: inference on one thread, in a file that a page must download.
# Build the target rnn_c_module alone.
get_target_property(sources rnn_c_objects SOURCES)
list(FILTER sources EXCLUDE REGEX
    "/src/(opencl/.*|api/(losses|opencl|optimizer|training)\\.cpp|os/[^/]*\\.cpp)$")
file(GLOB system_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
list(APPEND sources ${system_sources})

# The kernels are compiled for speed, their runners for both speed and size, and everything else
# for size. Each function keeps its level through the link, which sees the whole.
set(runners cpu/copies cpu/encoding_kernel cpu/executor cpu/frame cpu/graph_tasks
    cpu/portable/kernels cpu/row_functions cpu/runner cpu/scan cpu/softmax cpu/stages)
foreach(source ${sources})
    get_filename_component(folder ${source} DIRECTORY)
    get_filename_component(folder ${folder} NAME)
    string(REGEX REPLACE "^.*/src/(.*)\\.cpp$" "\\1" name ${source})
    set(level z)
    if(name IN_LIST runners)
        set(level s)
    endif()
    # Type information would hold the name of every lambda, and only these folders need it.
    set(options -O${level})
    if(NOT folder MATCHES "^(api|cpu|portable|runtime)$")
        list(APPEND options -fno-rtti)
    endif()
    if(folder STREQUAL cells)
        set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${options}")
    endif()
    # Each cell has the same private names, and the static kernels have options of their own.
    if(NOT folder MATCHES "^(cells|vector)$")
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_O${level})
        set_property(SOURCE ${source} PROPERTY COMPILE_OPTIONS)
        set_source_files_properties(
            ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/rnn_c_objects.dir/Unity/unity_${folder}_O${level}_cxx.cxx
            PROPERTIES COMPILE_OPTIONS "${options}")
    endif()
endforeach()
set_target_properties(rnn_c_objects PROPERTIES
    SOURCES "${sources}" UNITY_BUILD ON POSITION_INDEPENDENT_CODE OFF)
set(code_options -Oz -flto -msimd128 -fwasm-exceptions)
target_compile_options(rnn_c_objects PRIVATE ${code_options}
    -fno-c++-static-destructors -fassume-nothrow-exception-dtor -Xclang -fmerge-functions
    -fmerge-all-constants -fwhole-program-vtables -fvirtual-function-elimination)
target_compile_definitions(rnn_c_objects PRIVATE
    RNN_WITHOUT_OPENCL RNN_WITHOUT_PROFILES RNN_WITHOUT_THREADS RNN_WITHOUT_TRAINING)
# Emscripten makes an archive of a shared library too, and the two would have one name.
set_target_properties(rnn_c PROPERTIES OUTPUT_NAME rnn_c_shared)

add_executable(rnn_c_module $<TARGET_OBJECTS:rnn_c_objects>)
set_target_properties(rnn_c_module PROPERTIES
    OUTPUT_NAME rnn_c SUFFIX .wasm RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# It has no JavaScript of Emscripten's, which needs what an AudioWorklet lacks. The stack lies at
# the start of the memory, so that an overflow traps; graphs that nest to the limit use 40 KiB of
# it. So the first KiB is unused, which lets Binaryen fold sums into offsets. Below 2 GiB no address
# is negative in JavaScript. This allocator, and the strtod of numbers.cpp, are far smaller than the
# C library's.
target_link_options(rnn_c_module PRIVATE ${code_options} --no-entry -sSTANDALONE_WASM
    -sAUTO_NATIVE_LIBRARIES=0 -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=2GB -sINITIAL_HEAP=1MB
    -sSTACK_SIZE=512KB -Wl,--stack-first -sMALLOC=emmalloc
    -Wl,--wrap=strtod -Wl,-mllvm,-enable-merge-functions -Wno-version-check
    -sBINARYEN_EXTRA_PASSES=--low-memory-unused,-Oz,--inlining-optimizing,--merge-similar-functions,--code-folding,--reorder-functions,-Oz)
