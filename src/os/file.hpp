// Bytes in and out, for every format.
#pragma once

#include "base/error.hpp"

#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace rnnc {

// Read piece by piece, so that a wrong file is refused before much of it is in memory.
struct Source {
    int64_t size;
    std::function<void(int64_t offset, std::span<char> into)> read; // within `size`

    std::string text(int64_t offset, int64_t count) const {
        std::string bytes(count, '\0');
        read(offset, bytes);
        return bytes;
    }
};

Source memory_source(std::span<const char> bytes);
Source file_source(const char *path);

// Writes the pieces as a NewFile: whole, or not at all.
void replace_file(const char *path, std::span<const std::span<const std::byte>> pieces);

// A model refuses what a file says as it would a caller's argument, but the fault is the file's.
template <class Read>
auto blame_file(std::string_view part, const Read &read) {
    try {
        return read();
    } catch (const Error &error) {
        const bool misuse =
            error.status() == RNN_INVALID_ARGUMENT || error.status() == RNN_INVALID_STATE;
        fail(misuse ? RNN_BAD_FILE : error.status(), part, ": ", error.what());
    }
}

} // namespace rnnc
