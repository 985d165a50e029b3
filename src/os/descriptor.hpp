// An open file with an owner, and the errors of the system calls on it.
#pragma once

#include "base/error.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <system_error>
#include <utility>

namespace rnnc {

[[noreturn]] inline void fail_with_errno(const char *action, std::string_view path) {
    if (errno == ENOMEM) throw std::bad_alloc();
    const std::string cause = std::generic_category().message(errno);
    fail(RNN_IO_ERROR, "cannot ", action, " ", in_quotes(path), ": ", cause);
}

inline void check_regular(const struct stat &status, const char *action, std::string_view path) {
    if (!S_ISREG(status.st_mode))
        fail(RNN_IO_ERROR, "cannot ", action, " ", in_quotes(path), ": it is ",
             S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
}

// Makes a system call again for as long as a signal interrupts it.
template <class Call>
auto uninterrupted(const Call &call) {
    for (;;)
        if (const auto result = call(); result >= 0 || errno != EINTR) return result;
}

struct Descriptor {
    explicit Descriptor(int opened = -1) : number(opened) {}
    Descriptor(const Descriptor &) = delete;
    Descriptor &operator=(const Descriptor &) = delete;
    ~Descriptor() { reset(-1); }

    void reset(int opened) {
        if (const int old = std::exchange(number, opened); old >= 0) close(old);
    }

    // `path` is for the message.
    void write(std::span<const std::byte> bytes, std::string_view path) const {
        while (!bytes.empty()) {
            // Windows and macOS count the bytes in an int.
            const size_t size = std::min<size_t>(bytes.size(), 1 << 30);
            const ssize_t written =
                uninterrupted([&] { return ::write(number, bytes.data(), size); });
            if (written < 0) fail_with_errno("write", path);
            bytes = bytes.subspan(written);
        }
    }

    int number;
};

} // namespace rnnc
