# It runs what it compiles. tests/peers has the tests on many models.
if(NOT CMAKE_CROSSCOMPILING)
    add_test(NAME test_export_c COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_export_c.sh
        $<TARGET_FILE:rnn> ${CMAKE_C_COMPILER} ${CMAKE_CXX_COMPILER})
endif()
