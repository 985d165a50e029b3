// The limits of docs/bring-your-model.md, which keep a small file from asking for much.
#pragma once

#include "model/network.hpp"

namespace rnnc::onnx {

using graph::least_opset, graph::max_entries, graph::max_nesting, graph::max_rank,
    graph::most_opset;

inline constexpr int64_t max_file_bytes = INT32_MAX; // as protobuf's own

// Counts each byte that following the graph allocates, and each element that it reads.
class Budget {
public:
    void allow_for_file(int64_t bytes) { left_ += std::min(bytes, max_elements) * per_file_byte; }

    void spend(int64_t count, int64_t each = 1) {
        if (count > left_ / each)
            fail(RNN_LIMIT_EXCEEDED,
                 "folding the file's constants takes more than the limit: ", at_first >> 20,
                 " MiB, and ", per_file_byte, " times its size");
        left_ -= count * each;
    }

private:
    static constexpr int64_t at_first = int64_t{64} << 20;
    static constexpr int64_t per_file_byte = 32;

    int64_t left_ = at_first;
};

} // namespace rnnc::onnx
