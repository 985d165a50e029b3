#include "os/file.hpp"

#include "os/new_file.hpp"

#include <algorithm>

namespace rnnc {

Source memory_source(std::span<const char> bytes) {
    return {std::ssize(bytes), [bytes](int64_t offset, std::span<char> into) {
                std::copy_n(bytes.begin() + offset, into.size(), into.begin());
            }};
}

void replace_file(const char *path, std::span<const std::span<const std::byte>> pieces) {
    NewFile file(path);
    for (const std::span<const std::byte> piece : pieces) file.write(piece);
    file.commit();
}

} // namespace rnnc
