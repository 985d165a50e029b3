# The module of bindings/javascript: inference on one thread, in a file that a page must download.
# Build the target rnn_c_module alone.
get_target_property(sources rnn_c_objects SOURCES)
list(FILTER sources EXCLUDE REGEX
    "/src/(opencl/.*|api/(opencl|optimizer|training)\\.cpp|os/[^/]*\\.cpp)$")
file(GLOB system_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
list(APPEND sources ${system_sources})

# What a frame runs is compiled for speed, and all the rest for size. Each function keeps its level
# through the link, which optimizes the module as a whole.
set(kernels "/cpu/portable/vector/")
set(runners "/cpu/(copies|encoding_kernel|executor|frame|graph_executor|graph_tasks|row_functions|runner|scan|softmax|stages|portable/(evaluator|kernels|narrow_column))\\.cpp$|/graph/evaluate|/base/coding")
set(calls "/runtime/(execute|graph_executor|graph_ports|layers_call|port_tensors|stream_(execute|pieces|ports|state)|tensor|whole_ports)\\.cpp$|/cpu/(packing|positions|states)\\.cpp$")
foreach(source ${sources})
    get_filename_component(folder ${source} DIRECTORY)
    get_filename_component(folder ${folder} NAME)
    set(level z)
    if(source MATCHES ${runners})
        set(level 2)
    elseif(source MATCHES ${calls})
        set(level s)
    endif()
    if(source MATCHES ${kernels})
        set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS -O3)
    elseif(NOT folder STREQUAL cells) # each cell has the same private names
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_O${level})
        set_property(SOURCE ${source} PROPERTY COMPILE_OPTIONS)
        set_source_files_properties(
            ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/rnn_c_objects.dir/Unity/unity_${folder}_O${level}_cxx.cxx
            PROPERTIES COMPILE_OPTIONS -O${level})
    endif()
endforeach()
set_target_properties(rnn_c_objects PROPERTIES
    SOURCES "${sources}" UNITY_BUILD ON POSITION_INDEPENDENT_CODE OFF)
set(code_options -Oz -flto -msimd128 -fwasm-exceptions)
target_compile_options(rnn_c_objects PRIVATE ${code_options}
    -fwhole-program-vtables -fvirtual-function-elimination)
target_compile_definitions(rnn_c_objects PRIVATE RNN_WITHOUT_OPENCL RNN_WITHOUT_TRAINING)
# Emscripten makes an archive of a shared library too, and the two would have one name.
set_target_properties(rnn_c PROPERTIES OUTPUT_NAME rnn_c_shared)

add_executable(rnn_c_module $<TARGET_OBJECTS:rnn_c_objects>)
set_target_properties(rnn_c_module PROPERTIES
    OUTPUT_NAME rnn_c SUFFIX .wasm RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# It has no JavaScript of Emscripten's, which needs what an AudioWorklet lacks. The stack lies at
# the start of the memory, so that an overflow traps. Below 2 GiB no address is negative in
# JavaScript.
target_link_options(rnn_c_module PRIVATE ${code_options} --no-entry -sSTANDALONE_WASM
    -sAUTO_NATIVE_LIBRARIES=0 -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=2GB -sINITIAL_HEAP=1MB
    -sSTACK_SIZE=1MB -Wl,--stack-first -Wno-version-check)
