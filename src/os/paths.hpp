// The library passes paths as text: bytes on Unix, and UTF-8 on Windows, where a
// std::filesystem::path holds UTF-16.
#pragma once

#include <filesystem>
#include <string>

namespace rnnc {

#ifdef _WIN32

// It refuses text that is not UTF-8. The path's own constructor would read it in a code page.
std::filesystem::path path_named(std::string_view text);
std::string utf8_of(const std::filesystem::path &path);
// Absolute, and behind every link. MinGW's canonical() knows neither links nor network shares.
std::filesystem::path real_path(const std::filesystem::path &path, std::error_code &error);

#else

inline std::filesystem::path path_named(std::string_view text) { return text; }
inline const std::string &utf8_of(const std::filesystem::path &path) { return path.native(); }
inline std::filesystem::path real_path(const std::filesystem::path &path, std::error_code &error) {
    return std::filesystem::canonical(path, error);
}

#endif

} // namespace rnnc
