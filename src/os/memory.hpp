// The memory that kernels work in. A real-time call must not wait for the system to fetch a page,
// so every page is brought in beforehand: a buffer's when it is made, and the library's own on
// request.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "base/sizes.hpp"

namespace rnnc {

inline constexpr int64_t cache_line_bytes = 64;
inline constexpr int64_t float_bytes = sizeof(float);
inline constexpr int64_t cache_line_floats = cache_line_bytes / float_bytes;

constexpr int64_t in_whole_lines(int64_t floats) { return round_up(floats, cache_line_floats); }
// Rows an odd number of lines apart spread over all of a cache's sets.
constexpr int64_t in_odd_lines(int64_t floats) {
    return in_whole_lines(floats) | cache_line_floats;
}

// Floats that start on a cache line, and are zero at first.
class AlignedBuffer {
public:
    AlignedBuffer() = default;
    explicit AlignedBuffer(int64_t size);

    float *data() const { return data_.get(); }
    int64_t size() const { return size_; }
    int64_t bytes() const { return size_ * float_bytes; }

private:
    struct Free {
#ifdef _WIN32
        void operator()(float *data) const { _aligned_free(data); }
#else
        void operator()(float *data) const { std::free(data); }
#endif
    };
    std::unique_ptr<float, Free> data_;
    int64_t size_ = 0;
};

// The library's code and constants.
void bring_in_own_code();

} // namespace rnnc
