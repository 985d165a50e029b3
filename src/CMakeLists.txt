file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
# Each system has a folder, whose system.cmake adds its sources and says how the library is linked.
list(FILTER sources EXCLUDE REGEX "/src/os/[^/]+/[^/]+$")
list(FILTER sources EXCLUDE REGEX "/src/(generator|cpu/portable/vector|decode/vector)/")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(code_generator xbyak/xbyak.h)
else()
    list(FILTER sources EXCLUDE REGEX "/cpu/x64/")
endif()

file(GLOB kernels CONFIGURE_DEPENDS opencl/kernels/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernels})
foreach(kernel ${kernels})
    get_filename_component(name ${kernel} NAME_WE)
    file(READ ${kernel} text)
    string(APPEND kernel_sources "inline constexpr char ${name}[] = R\"cl(${text})cl\";\n")
endforeach()
configure_file(opencl/sources.hpp.in opencl/sources.hpp @ONLY)

# What runs once for a model or a plan is better small than fast, unless it loops over weights.
set(run_once ${sources})
list(FILTER run_once INCLUDE REGEX
    "/src/(formats|program|cells|ops|model|graph|chain|stream|opencl)/|/cpu/(compiled_program|engine|executable|layout|lowering|portable/(block_program|cover))|/api/(model|opencl)|/os/[a-z_]*(file|environment)|/stream_plan|/activation|/derivative")
list(FILTER run_once EXCLUDE REGEX
    "/(safetensors|import|stored_tensors|draft|precision|convention|initial_weights|structure|operator|program|weights|caller_arrays|evaluate)\\.cpp$")
# Every operator goes through these, again for each new shape.
set(run_for_each_shape ${sources})
list(FILTER run_for_each_shape INCLUDE REGEX
    "/(x64/.*_(emitter|kernel)|cpu/graph_kernels|runtime/plan|graph/(builder|fusion|lowering|program|value))\\.cpp$")
foreach(source ${sources})
    set(level "")
    if(CMAKE_BUILD_TYPE STREQUAL Release AND source IN_LIST run_for_each_shape)
        set(level -O2)
        set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ${RNN_PRECOMPILE_HEADERS})
    elseif(CMAKE_BUILD_TYPE STREQUAL Release AND source IN_LIST run_once)
        set(level -Os)
    endif()
    get_filename_component(folder ${source} DIRECTORY)
    get_filename_component(folder ${folder} NAME)
    set(compiled ${source})
    if(RNN_UNITY_BUILD AND NOT folder STREQUAL cells) # each cell has the same private names
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}${level})
        set(compiled
            ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/rnn_c_objects.dir/Unity/unity_${folder}${level}_cxx.cxx)
    endif()
    set_source_files_properties(${compiled} PROPERTIES COMPILE_OPTIONS "${level}")
endforeach()
# test_out_of_memory links another build of this one.
set_source_files_properties(os/openmp.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
include(generator/formulas.cmake)
include(cpu/portable/vector/routines.cmake)

add_library(rnn_c_objects OBJECT ${sources} ${routines} ${formulas})
target_include_directories(rnn_c_objects
    PUBLIC . ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_BINARY_DIR})
rnn_use_headers(rnn_c_objects PUBLIC nlohmann/json.hpp protozero/pbf_reader.hpp CL/cl.h ${code_generator})
target_compile_definitions(rnn_c_objects PRIVATE RNN_VERSION_TEXT="${PROJECT_VERSION}")
target_compile_options(rnn_c_objects PRIVATE -ffunction-sections -fdata-sections -fno-math-errno)
target_link_libraries(rnn_c_objects PUBLIC ${openmp})
set_target_properties(rnn_c_objects PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
    UNITY_BUILD "${RNN_UNITY_BUILD}" UNITY_BUILD_MODE GROUP)
if(RNN_PRECOMPILE_HEADERS)
    target_precompile_headers(rnn_c_objects PRIVATE <algorithm> <array> <bitset> <charconv> <cmath>
        <functional> <map> <memory> <numeric> <optional> <span> <string> <variant> <vector>)
endif()

add_library(rnn_c SHARED $<TARGET_OBJECTS:rnn_c_objects>)
add_library(rnn_c_static STATIC $<TARGET_OBJECTS:rnn_c_objects>)
foreach(library rnn_c rnn_c_static)
    add_library(rnn_c::${library} ALIAS ${library})
    target_include_directories(${library} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME rnn_c)
endforeach()
target_link_libraries(rnn_c PRIVATE ${openmp})
target_link_libraries(rnn_c_static INTERFACE ${static_dependencies})

string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
include(os/${system}/system.cmake)
