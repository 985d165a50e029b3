#include "os/file.hpp"

#include "os/emscripten/host.hpp"
#include "os/external_file.hpp"

#include <algorithm>

namespace rnnc {

Source memory_source(std::span<const char> bytes) {
    return {std::ssize(bytes), [bytes](int64_t offset, std::span<char> into) {
                std::copy_n(bytes.begin() + offset, into.size(), into.begin());
            }};
}

Source file_source(const char *path) {
    const auto size = static_cast<int64_t>(host::file_size(path));
    if (size < 0)
        fail(RNN_IO_ERROR, "its numbers are in the file ", in_quotes(path),
             "; give that file's bytes under this name in the option externalData");
    return {size, [name = std::string(path)](int64_t offset, std::span<char> into) {
                host::read_file(name.c_str(), static_cast<double>(offset), into.data(),
                                into.size());
            }};
}

// The model can reach only what the caller has lent, so any name is safe.
std::string find_external_file(const char * /*model_path*/, std::string_view location) {
    if (location.empty() || location.find('\0') != std::string_view::npos)
        fail(RNN_BAD_FILE, "its numbers are in ", in_quotes(location), ", which is no file's name");
    return std::string(location);
}

void replace_file(const char * /*path*/, std::span<const std::span<const std::byte>> pieces) {
    for (const std::span<const std::byte> piece : pieces)
        if (!host::write_file(piece.data(), piece.size())) throw std::bad_alloc();
}

} // namespace rnnc
