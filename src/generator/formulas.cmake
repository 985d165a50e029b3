# Prints the static kernels' formulas. The printer runs on the building machine, so it is compiled
# outside of CMake's targets, which are all for one system.
if(CMAKE_CROSSCOMPILING)
    find_program(RNN_HOST_CXX NAMES g++ clang++ c++ REQUIRED NO_CMAKE_FIND_ROOT_PATH)
else()
    set(RNN_HOST_CXX ${CMAKE_CXX_COMPILER})
endif()
file(GLOB printer_sources CONFIGURE_DEPENDS generator/*.cpp cells/*.cpp expr/*.cpp
    program/step.cpp program/program.cpp base/text.cpp base/utf8.cpp)
file(GLOB printer_headers CONFIGURE_DEPENDS cells/*.hpp expr/*.hpp program/*.hpp)
set(printer ${CMAKE_CURRENT_BINARY_DIR}/print_formulas)
set(printed ${CMAKE_CURRENT_BINARY_DIR}/cpu/portable)
file(MAKE_DIRECTORY ${printed})
set(formulas ${printed}/formula_routines.inc ${printed}/formula_patterns.inc)
add_custom_command(OUTPUT ${formulas}
    COMMAND ${RNN_HOST_CXX} -std=c++20 -I${CMAKE_CURRENT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include
        ${printer_sources} -o ${printer}
    COMMAND ${printer} ${printed}
    DEPENDS ${printer_sources} ${printer_headers}
    COMMENT "Printing the static kernels' formulas"
    VERBATIM)
