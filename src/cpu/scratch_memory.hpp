// Where a session's calls work, forward and backward: in memory of its own, which grows, or in the
// caller's. It may hold anything when a call begins.
#pragma once

#include "os/memory.hpp"

#include <span>

namespace rnnc::cpu {

class ScratchMemory {
public:
    // With room to align them.
    static int64_t bytes_for(int64_t floats) { return floats * float_bytes + cache_line_bytes; }

    void use(std::span<std::byte> callers) {
        callers_ = callers;
        if (callers.data() != nullptr) own_ = {};
        data_ = nullptr;
    }

    // The start of a cache line.
    float *provide(int64_t floats) {
        if (callers_.data() == nullptr) {
            if (floats > own_.size() || own_.data() == nullptr) own_ = AlignedBuffer(floats);
            return data_ = own_.data();
        }
        if (bytes_for(floats) > std::ssize(callers_))
            fail(RNN_INVALID_STATE, "the call needs ", bytes_for(floats),
                 " bytes of scratch, but rnn_session_set_scratch gave ", callers_.size());
        const size_t skipped = -reinterpret_cast<uintptr_t>(callers_.data()) % cache_line_bytes;
        return data_ = reinterpret_cast<float *>(&callers_[skipped]);
    }

    std::span<const std::byte> callers() const { return callers_; }
    const float *last_provided() const { return data_; }
    int64_t own_bytes() const { return own_.bytes(); }

private:
    std::span<std::byte> callers_;
    AlignedBuffer own_;
    float *data_ = nullptr;
};

} // namespace rnnc::cpu
