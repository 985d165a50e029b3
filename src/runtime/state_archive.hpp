// A session's states as bytes. One walk over them serves to count, to save and to restore.
#pragma once

#include "model/network.hpp"

#include <cstring>

namespace rnnc {

class StateArchive {
public:
    // It only counts.
    StateArchive() = default;
    explicit StateArchive(std::span<std::byte> to) : to_(to.data()), size_(std::ssize(to)) {}
    explicit StateArchive(std::span<const std::byte> from)
        : from_(from.data()), size_(std::ssize(from)) {}

    bool restores() const { return from_ != nullptr; }
    int64_t count() const { return count_; }

    void bytes(void *own, int64_t count) {
        if (count > size_ - count_) fail_damaged();
        if (to_ != nullptr && count != 0) std::memcpy(to_ + count_, own, count);
        if (from_ != nullptr && count != 0) std::memcpy(own, from_ + count_, count);
        count_ += count;
    }
    // Returns the one that the archive holds.
    int64_t integer(int64_t own, int64_t least, int64_t most) {
        bytes(&own, sizeof own);
        if (own < least || own > most) fail_damaged();
        return own;
    }
    graph::Shape shape(graph::Shape own) {
        own.resize(integer(std::ssize(own), 0, graph::max_rank));
        for (int64_t &size : own) size = integer(size, 0, graph::max_tensor_elements);
        return own;
    }

    [[noreturn]] static void fail_damaged() {
        fail(RNN_BAD_FILE, "the saved state is damaged, or cut short");
    }

private:
    std::byte *to_ = nullptr;
    const std::byte *from_ = nullptr;
    int64_t size_ = INT64_MAX;
    int64_t count_ = 0;
};

} // namespace rnnc
