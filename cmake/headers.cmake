# The header-only dependencies. Each is a folder, which serves any target system.

# Gives `target` the folders of the headers named, such as CL/cl.h. They are linked into the build
# tree, so that a cross-compiler sees nothing else of the folder that holds them.
function(rnn_use_headers target scope)
    set(links ${PROJECT_BINARY_DIR}/dependencies)
    file(MAKE_DIRECTORY ${links})
    foreach(header ${ARGN})
        get_filename_component(folder ${header} DIRECTORY)
        find_path(RNN_HEADERS_${folder} ${header} PATHS /usr/include NO_CMAKE_FIND_ROOT_PATH)
        if(NOT RNN_HEADERS_${folder})
            message(FATAL_ERROR "The header ${header} is missing. On Debian and Ubuntu, this "
                "installs all that librnn_c needs:\n  sudo apt-get install libxbyak-dev "
                "nlohmann-json3-dev libprotozero-dev opencl-c-headers libcli11-dev")
        endif()
        file(CREATE_LINK ${RNN_HEADERS_${folder}}/${folder} ${links}/${folder} SYMBOLIC)
    endforeach()
    target_include_directories(${target} SYSTEM ${scope} ${links})
endfunction()
