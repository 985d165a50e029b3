// Reads the small files of /proc and /sys, which do not tell their size. A C++ stream would bring
// all of libstdc++'s locales into the packages, which link it statically.
#pragma once

#include <array>
#include <cstdio>
#include <memory>
#include <string>

namespace rnnc {

// Empty if it cannot be read.
inline std::string kernel_file_text(const std::string &path) {
    // By this name, since test_cores puts its own files in their place.
    const std::unique_ptr<FILE, int (*)(FILE *)> file(fopen64(path.c_str(), "re"), std::fclose);
    std::string text;
    std::array<char, 512> piece{};
    while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0)
        text.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file.get()));
    return text;
}

} // namespace rnnc
