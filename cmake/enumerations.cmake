# Writes a binding's enumerations, with their comments, from those that rnn_c.h names. A project
# includes this file and calls rnn_write_enumerations; a script runs
#
#   cmake -D LANGUAGE=NAME -D FOLDER=OUTPUT_FOLDER -P cmake/enumerations.cmake
#
# for cpp, csharp, java, python or typescript. Rust's come from rnn-sys's build script, since that
# crate must build without CMake.
cmake_policy(VERSION 3.25)

# Each language has a `_member` and a `_type` macro. They see `type` and its `summary`. The first
# also sees a member's `name`, `value` and `comment`, and adds to `members`. The second adds to
# `source`, which is written into one file at the end.

set(rnn_cpp_file enumerations.hpp)
set(rnn_cpp_frame [[
// Generated from rnn_c.h.
#ifndef RNN_ENUMERATIONS_HPP
#define RNN_ENUMERATIONS_HPP

#include <stdint.h>

namespace rnn {
@source@
} // namespace rnn

#endif
]])
macro(rnn_cpp_member)
    string(TOLOWER ${name} name)
    string(REGEX REPLACE "^bool$" boolean name ${name})
    # Success is no error, and the options that are no plain numbers have methods of their own.
    if(type STREQUAL "LayerOption" AND name MATCHES "(.+)_activation$")
        string(APPEND slots "    ${CMAKE_MATCH_1} = ${value}, // ${comment}\n")
    elseif(NOT name MATCHES "^(ok|coupled_gates|towers|step_count|gradient_norm|moment_count)$")
        string(APPEND members "    ${name} = ${value}, // ${comment}\n")
    endif()
endmacro()
macro(rnn_cpp_type)
    string(APPEND source "\n// ${summary}\nenum class ${type} : int32_t {\n${members}};\n")
    if(type STREQUAL "LayerOption")
        string(APPEND source "\n// A place in a layer that takes an Activation.\n"
            "enum class ActivationSlot : int32_t {\n${slots}};\n")
    endif()
endmacro()

set(rnn_csharp_file Enumerations.cs)
set(rnn_csharp_frame "// Generated from rnn_c.h.\nnamespace RnnC;\n@source@")
macro(rnn_csharp_member)
    rnn_pascal_case(name AdamW BF16 IOError OneDnn OpenCL PyTorch)
    rnn_escape_markup(comment)
    string(APPEND members "    /// <summary>${comment}</summary>\n    ${name} = ${value},\n")
endmacro()
macro(rnn_csharp_type)
    rnn_escape_markup(summary)
    if(NOT type STREQUAL "OptimizerOption") # these are properties of an optimizer
        string(APPEND source
            "\n/// <summary>${summary}</summary>\npublic enum ${type}\n{\n${members}}\n")
    endif()
endmacro()

# Java wants a file for each type.
set(rnn_java_enum [[
// Generated from rnn_c.h.
package rnnc;

/** @summary@ */
public enum @type@ implements Constant {
@members@    ;

    private final int code;

    @type@(int code) {
        this.code = code;
    }

    @Override
    public int code() {
        return code;
    }
}
]])
macro(rnn_java_member)
    rnn_escape_markup(comment)
    string(APPEND members "    /** ${comment} */\n    ${name}(${value}),\n")
endmacro()
macro(rnn_java_type)
    rnn_escape_markup(summary)
    if(NOT type STREQUAL "OptimizerOption") # these are methods of an optimizer
        file(CONFIGURE OUTPUT ${folder}/${type}.java CONTENT "${rnn_java_enum}" @ONLY)
    endif()
endmacro()

set(rnn_python_file _constants.py)
set(rnn_python_frame "# Generated from rnn_c.h.\nfrom ._enumeration import Constant\n@source@")
macro(rnn_python_member)
    string(APPEND members "    ${name} = ${value}  # ${comment}\n")
endmacro()
macro(rnn_python_type)
    if(NOT type MATCHES "^(Status|OptimizerOption)$") # these are exceptions and attributes
        string(APPEND source "\n\nclass ${type}(Constant):\n    '''${summary}'''\n\n${members}")
    endif()
endmacro()

# A member is its name as a string. The object of the type's name maps those to the numbers.
set(rnn_typescript_file constants.ts)
set(rnn_typescript_frame "// Generated from rnn_c.h.\n@source@")
macro(rnn_typescript_member)
    string(TOLOWER ${name} name)
    string(APPEND members "    /** ${comment} */\n    ${name}: ${value},\n")
endmacro()
macro(rnn_typescript_type)
    if(NOT type MATCHES "^(Optimizer|EngineKind|Isa)") # it infers, on one kind of processor
        string(APPEND source "\nexport const ${type} = {\n${members}} as const;\n"
            "/** ${summary} */\nexport type ${type} = keyof typeof ${type};\n")
    endif()
endmacro()

function(rnn_escape_markup variable)
    string(REPLACE "&" "&amp;" text "${${variable}}")
    string(REPLACE "<" "&lt;" text "${text}")
    string(REPLACE ">" "&gt;" text "${text}")
    set(${variable} "${text}" PARENT_SCOPE)
endfunction()

# LOG_SOFTMAX becomes LogSoftmax, unless a further argument spells it with other capitals.
function(rnn_pascal_case variable)
    string(REGEX MATCHALL "[^_]+" words ${${variable}})
    set(result "")
    foreach(word ${words})
        string(REGEX MATCH "(.)(.*)" word ${word})
        string(TOLOWER "${CMAKE_MATCH_2}" tail)
        string(APPEND result ${CMAKE_MATCH_1}${tail})
    endforeach()
    string(TOLOWER ${result} letters)
    foreach(spelling ${ARGN})
        string(TOLOWER ${spelling} other_letters)
        if(letters STREQUAL other_letters)
            set(result ${spelling})
        endif()
    endforeach()
    set(${variable} ${result} PARENT_SCOPE)
endfunction()

function(rnn_write_enumerations language folder)
    cmake_path(SET header NORMALIZE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../include/rnn_c.h)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
    file(READ ${header} text)
    string(REGEX REPLACE "\n +\\*/" " */" text "${text}")
    string(REGEX REPLACE "\n +\\* " " " text "${text}") # each comment is now on one line
    set(c_comment "/\\* ([^\n]*) \\*/")

    # Comments hold semicolons and brackets, so the text is consumed in place of split into lists.
    set(source "")
    set(slots "")
    while(text MATCHES "\n/\\* ([A-Z][A-Za-z]+): ([^\n]*) \\*/\nenum {([^}]*)\n};(.*)")
        set(type "${CMAKE_MATCH_1}")
        set(summary "${CMAKE_MATCH_2}")
        set(lines "${CMAKE_MATCH_3}")
        set(text "${CMAKE_MATCH_4}")
        set(members "")
        while(lines MATCHES "^(\n +${c_comment})?\n +RNN_([A-Z0-9_]+) = ([0-9]+),?( +${c_comment})?(.*)")
            set(name "${CMAKE_MATCH_3}")
            set(value "${CMAKE_MATCH_4}")
            set(lines "${CMAKE_MATCH_7}")
            string(STRIP "${CMAKE_MATCH_2} ${CMAKE_MATCH_6}" comment)
            if(comment STREQUAL "")
                message(FATAL_ERROR "RNN_${name} in ${header} needs a comment, for the bindings.")
            endif()
            string(REGEX MATCH "^((CELL|ENGINE|ISA|LAYER|LOSS|OPTIMIZER|TYPE)_)?(.+)" name ${name})
            string(REGEX REPLACE "_LAYER$" "" name ${CMAKE_MATCH_3})
            cmake_language(CALL rnn_${language}_member)
        endwhile()
        if(NOT lines STREQUAL "")
            message(FATAL_ERROR "${type} in ${header} needs one `RNN_NAME = NUMBER` a line, at:${lines}")
        endif()
        cmake_language(CALL rnn_${language}_type)
    endwhile()
    if(DEFINED rnn_${language}_file)
        file(CONFIGURE OUTPUT ${folder}/${rnn_${language}_file} CONTENT "${rnn_${language}_frame}" @ONLY)
    endif()
endfunction()

if(CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
    rnn_write_enumerations(${LANGUAGE} ${FOLDER})
endif()
