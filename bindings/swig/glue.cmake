# rnn_add_glue(TARGET LANGUAGE [SWIG_FLAGS...])
#
# Generates the glue of java, csharp or python, and builds it as the module TARGET, which needs
# nothing of the machine but glibc. The current binary folder gets:
#   generated/  SWIG's output
#   constants/  the enumerations of rnn_c.h, in the language
#   native/     the module, and the libgomp.so.1 that it finds beside itself
#   licenses/   the notices that must travel with them

include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/enumerations.cmake)
set(RNN_STATIC_LIBRARY "" CACHE FILEPATH "A librnn_c.a that is already built; empty to build one")

function(rnn_add_glue target language)
    set(interfaces ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
    cmake_path(SET root NORMALIZE ${interfaces}/../..)
    set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
    set(native ${CMAKE_CURRENT_BINARY_DIR}/native)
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
    if(RNN_STATIC_LIBRARY)
        target_link_libraries(${target} PRIVATE ${RNN_STATIC_LIBRARY})
    else()
        # By file: the target itself would bring the shared libstdc++.
        add_subdirectory(${root} rnn_c EXCLUDE_FROM_ALL)
        add_dependencies(${target} rnn_c_static)
        target_link_libraries(${target} PRIVATE $<TARGET_FILE:rnn_c_static>)
    endif()
    target_link_libraries(${target} PRIVATE gomp ${CMAKE_DL_LIBS})
    # nodelete: OpenMP's threads outlive a dlclose. now: no symbol is looked up in a real-time call.
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
        LINKER:--exclude-libs,ALL,--gc-sections,--strip-all,-z,nodelete,-z,now)
    set_target_properties(${target} PROPERTIES
        LIBRARY_OUTPUT_DIRECTORY ${native} CXX_VISIBILITY_PRESET hidden
        INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)

    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libgomp.so.1
        OUTPUT_VARIABLE libgomp OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    configure_file(${libgomp} ${native}/libgomp.so.1 COPYONLY)
    file(COPY ${root}/LICENSE ${interfaces}/licenses/ DESTINATION ${licenses})
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} --version OUTPUT_FILE ${licenses}/COMPILER.txt)
endfunction()
