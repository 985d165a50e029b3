# rnn_add_glue(TARGET LANGUAGE [SWIG_FLAGS...])
#
# Generates the glue of java, csharp or python, and builds it as the module TARGET, which needs
# nothing of the machine but its C library. The current binary folder gets:
#   generated/  SWIG's output
#   constants/  the enumerations of rnn_c.h, in the language
#   runtimes/   RUNTIME/native/ with the module, and on Linux the libgomp.so.1 that it finds beside
#               itself; RUNTIME is NuGet's name for the system, such as linux-x64
#   licenses/   the notices that must travel with them

include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/enumerations.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/headers.cmake)
set(RNN_STATIC_LIBRARY "" CACHE FILEPATH "A librnn_c.a that is already built; empty to build one")

function(rnn_add_glue target language)
    set(interfaces ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
    cmake_path(SET root NORMALIZE ${interfaces}/../..)
    set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
    if(WIN32)
        set(runtime win-x64)
    elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
        set(runtime linux-arm64)
    else()
        set(runtime linux-x64)
    endif()
    set(native ${CMAKE_CURRENT_BINARY_DIR}/runtimes/${runtime}/native)
    set(licenses ${CMAKE_CURRENT_BINARY_DIR}/licenses)

    rnn_write_enumerations(${language} ${CMAKE_CURRENT_BINARY_DIR}/constants)

    find_package(SWIG 4.1 REQUIRED)
    file(GLOB headers ${root}/include/rnn_c*.h)
    add_custom_command(OUTPUT ${generated}/glue.cpp
        COMMAND ${CMAKE_COMMAND} -E rm -rf ${generated}
        COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
        COMMAND ${SWIG_EXECUTABLE} -c++ -${language} -Werror ${ARGN} -I${root}/include
            -outdir ${generated} -o ${generated}/glue.cpp ${interfaces}/rnn_c.i
        DEPENDS ${headers} ${interfaces}/rnn_c.i ${interfaces}/${language}.i
        VERBATIM)

    add_library(${target} MODULE ${generated}/glue.cpp)
    target_compile_features(${target} PRIVATE cxx_std_20)
    target_include_directories(${target} PRIVATE ${root}/include)
    rnn_use_headers(${target} PRIVATE CL/cl.h)
    if(RNN_STATIC_LIBRARY)
        target_link_libraries(${target} PRIVATE ${RNN_STATIC_LIBRARY})
    else()
        # By file: the target itself would bring the shared libstdc++.
        add_subdirectory(${root} rnn_c EXCLUDE_FROM_ALL)
        add_dependencies(${target} rnn_c_static)
        target_link_libraries(${target} PRIVATE $<TARGET_FILE:rnn_c_static>)
    endif()
    set_target_properties(${target} PROPERTIES
        LIBRARY_OUTPUT_DIRECTORY ${native} CXX_VISIBILITY_PRESET hidden)
    target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL,--gc-sections,--strip-all)
    if(WIN32)
        rnn_link_glue_for_windows(${target} ${licenses})
    else()
        rnn_link_glue_for_linux(${target} ${native})
    endif()

    file(COPY ${root}/LICENSE ${interfaces}/licenses/ DESTINATION ${licenses})
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} --version
        OUTPUT_FILE ${licenses}/COMPILER-${runtime}.txt)
endfunction()

function(rnn_link_glue_for_linux target native)
    target_link_libraries(${target} PRIVATE gomp pthread ${CMAKE_DL_LIBS})
    # nodelete: OpenMP's threads outlive a dlclose. now: no symbol is looked up in a real-time call.
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,nodelete,-z,now)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)

    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libgomp.so.1
        OUTPUT_VARIABLE libgomp OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    file(MAKE_DIRECTORY ${native})
    execute_process(COMMAND ${CMAKE_STRIP} ${libgomp} -o ${native}/libgomp.so.1
        COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(rnn_link_glue_for_windows target licenses)
    target_link_libraries(${target} PRIVATE gomp)
    target_link_options(${target} PRIVATE -static)
    set_target_properties(${target} PROPERTIES PREFIX "")
    configure_file(/usr/share/doc/mingw-w64-common/copyright ${licenses}/MINGW-W64.txt COPYONLY)
endfunction()
