#include "base/file.hpp"

#include "base/error.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <random>

namespace rnnc {
namespace {

[[noreturn]] void fail_with_errno(const char *action, std::string_view path) {
    if (errno == ENOMEM) throw std::bad_alloc();
    const std::string cause = std::generic_category().message(errno);
    fail(RNN_IO_ERROR, "cannot ", action, " ", in_quotes(path), ": ", cause);
}

void check_regular(const struct stat &status, const char *action, std::string_view path) {
    if (!S_ISREG(status.st_mode))
        fail(RNN_IO_ERROR, "cannot ", action, " ", in_quotes(path), ": it is ",
             S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
}

struct Descriptor {
    explicit Descriptor(int opened) : number(opened) {}
    Descriptor(const Descriptor &) = delete;
    Descriptor &operator=(const Descriptor &) = delete;
    ~Descriptor() {
        if (number >= 0) close(number);
    }

    int number;
};

bool write_all(int descriptor, std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
        const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
        if (written < 0) return false;
        bytes = bytes.subspan(written);
    }
    return true;
}

} // namespace

Source memory_source(std::span<const char> bytes) {
    return {std::ssize(bytes), [bytes](int64_t offset, std::span<char> into) {
                std::copy_n(bytes.begin() + offset, into.size(), into.begin());
            }};
}

Source file_source(const char *path) {
    // O_NONBLOCK, or opening a pipe would wait for its writer.
    const auto file = std::make_shared<Descriptor>(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status {};
    if (file->number < 0 || fstat(file->number, &status) != 0) fail_with_errno("open", path);
    check_regular(status, "read", path);
    return {status.st_size, [file, name = std::string(path)](int64_t offset, std::span<char> into) {
                while (!into.empty()) {
                    const ssize_t got =
                        TEMP_FAILURE_RETRY(pread(file->number, into.data(), into.size(), offset));
                    if (got < 0) fail_with_errno("read", name);
                    if (got == 0) fail(RNN_IO_ERROR, in_quotes(name), " shrank while it was read");
                    into = into.subspan(got);
                    offset += got;
                }
            }};
}

void replace_file(const char *path, std::span<const std::span<const std::byte>> pieces) {
    struct stat old {};
    const bool exists = stat(path, &old) == 0;
    if (exists) check_regular(old, "write", path);
    // Through a symbolic link, the file is replaced and the link stays.
    std::error_code error;
    const std::filesystem::path target = exists ? std::filesystem::canonical(path, error) : path;
    if (error) errno = error.value(), fail_with_errno("write", path);
    const std::filesystem::path temporary =
        target.parent_path() / concat(".rnn-save-", std::random_device()());

    const Descriptor file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (file.number < 0) fail_with_errno("write", path);
    if (exists) fchmod(file.number, old.st_mode & ACCESSPERMS); // some file systems have no modes
    if (std::ranges::all_of(pieces, [&](auto piece) { return write_all(file.number, piece); }) &&
        fsync(file.number) == 0 && rename(temporary.c_str(), target.c_str()) == 0)
        return;
    const int cause = errno;
    unlink(temporary.c_str());
    errno = cause;
    fail_with_errno("write", path);
}

} // namespace rnnc
