// Reads the small files of /proc and /sys, which do not tell their size. A C++ stream would bring
// all of libstdc++'s locales into the packages, which link it statically.
#pragma once

#include "os/descriptor.hpp"

#include <fcntl.h>

#include <array>
#include <string>

namespace rnnc {

// Empty if it cannot be read.
inline std::string kernel_file_text(const std::string &path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string text;
    for (std::array<char, 512> piece{};;) {
        const ssize_t got = read(file.number, piece.data(), piece.size());
        if (got <= 0) return text;
        text.append(piece.data(), got);
    }
}

} // namespace rnnc
