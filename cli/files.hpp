// How the commands read their files, and keep from writing over them.
#pragma once

#include "failure.hpp"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>

inline std::string last_system_error() { return std::generic_category().message(errno); }

// Gives a file's bytes to `parse`, and its name to any complaint.
template <class Parse>
auto with_file(const std::string &path, Parse parse) {
    try {
        if (std::filesystem::is_directory(path)) fail("it is a directory");
        std::ifstream file;
        if (path != "-") file.open(path, std::ios::binary);
        if (!file) fail(last_system_error());
        return parse(
            std::string(std::istreambuf_iterator<char>(path == "-" ? std::cin : file), {}));
    } catch (const std::runtime_error &error) {
        fail(path == "-" ? "standard input" : path, ": ", error.what());
    }
}

inline void refuse_to_replace(std::initializer_list<std::string> sources,
                              const std::string &output) {
    for (const std::string &source : sources)
        if (std::error_code absent; std::filesystem::equivalent(source, output, absent))
            fail("the output would replace ", source, "; name another file");
}

inline void refuse_to_overwrite(const std::string &output) {
    if (std::filesystem::exists(output))
        fail(output, " exists, and would be lost; name a new file, or add --overwrite");
}
