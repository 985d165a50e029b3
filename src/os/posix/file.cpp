#include "os/file.hpp"

#include "os/new_file.hpp"

#include <fcntl.h>

#include <memory>

namespace rnnc {

Source file_source(const char *path) {
    // O_NONBLOCK, or opening a pipe would wait for its writer.
    const auto file = std::make_shared<Descriptor>(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status {};
    if (file->number < 0 || fstat(file->number, &status) != 0) fail_with_errno("open", path);
    check_regular(status, "read", path);
    return {status.st_size, [file, name = std::string(path)](int64_t offset, std::span<char> into) {
                while (!into.empty()) {
                    const ssize_t got = uninterrupted(
                        [&] { return pread(file->number, into.data(), into.size(), offset); });
                    if (got < 0) fail_with_errno("read", name);
                    if (got == 0) fail(RNN_IO_ERROR, in_quotes(name), " shrank while it was read");
                    into = into.subspan(got);
                    offset += got;
                }
            }};
}

} // namespace rnnc
