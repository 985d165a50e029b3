# The entry points alone, with the debug information from which abidiff reads their types.
file(GLOB entry_points CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/api/*.cpp)
add_library(entry_points SHARED ${entry_points})
foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS CXX_VISIBILITY_PRESET)
    get_target_property(value rnn_c_objects ${property})
    set_property(TARGET entry_points PROPERTY ${property} ${value})
endforeach()
target_compile_options(entry_points PRIVATE -O0 -g)
target_link_options(entry_points PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(entry_points PROPERTIES
    EXPORT_COMPILE_COMMANDS OFF LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME test_abi COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check $<TARGET_FILE:entry_points>)
