// The limits of docs/limits.md, and arithmetic on sizes that cannot overflow unseen.
#pragma once

#include "base/error.hpp"

#include <cstdint>
#include <functional>
#include <span>

namespace rnnc {

inline constexpr int64_t max_layers = 1024;
// Keeps every offset inside a tile within the 32 bits of an x86 displacement.
inline constexpr int64_t max_width = int64_t{1} << 18;
inline constexpr int64_t max_vocabulary = INT32_MAX;
inline constexpr int64_t max_steps_or_rows = INT32_MAX;
inline constexpr int64_t max_threads = 1024;
inline constexpr int64_t max_header_bytes = int64_t{1} << 24;
// Leaves room to add a few counts and turn them into bytes without further checks. Where addresses
// have 32 bits, a count still fits a size_t or a ptrdiff_t.
inline constexpr int max_elements_power = sizeof(size_t) == 4 ? 30 : 48;
inline constexpr int64_t max_elements = int64_t{1} << max_elements_power;

inline void check_size(const char *name, int64_t size, int64_t least, int64_t limit) {
    if (size < least) fail(RNN_INVALID_ARGUMENT, name, " is ", size, "; expected at least ", least);
    if (size > limit) fail(RNN_LIMIT_EXCEEDED, name, " is ", size, "; the limit is ", limit);
}

// False for NaN.
inline bool is_within(double value, double least, double most) {
    return value >= least && value <= most;
}

inline int64_t checked_product(int64_t left, int64_t right) {
    int64_t product = 0;
    if (__builtin_mul_overflow(left, right, &product) || product > max_elements)
        fail(RNN_LIMIT_EXCEEDED, "an array of ", left, " x ", right,
             " elements is past the limit of 2^", max_elements_power);
    return product;
}

inline void check_count(const char *name, size_t count, int64_t steps, int64_t batch,
                        int64_t width) {
    const int64_t expected = checked_product(steps * batch, width);
    if (static_cast<int64_t>(count) != expected)
        fail(RNN_INVALID_ARGUMENT, name, " is ", count, "; expected ", expected, " (",
             counted(steps, "step"), " x ", counted(batch, "row"), " x ", width, ")");
}

inline bool overlap(std::span<const std::byte> left, std::span<const std::byte> right) {
    const std::less<> before;
    return !left.empty() && !right.empty() && before(left.data(), right.data() + right.size()) &&
           before(right.data(), left.data() + left.size());
}

constexpr int64_t divide_up(int64_t size, int64_t piece) { return (size + piece - 1) / piece; }
constexpr int64_t round_up(int64_t size, int64_t piece) { return divide_up(size, piece) * piece; }

// [first, last)
struct Range {
    int64_t first = 0;
    int64_t last = 0;

    int64_t size() const { return last - first; }
    bool empty() const { return first >= last; }
};

// One of `parts` nearly equal pieces of [0, size), the larger ones first.
inline Range share_of(int64_t size, int64_t part, int64_t parts) {
    if (parts == 1) return {0, size};
    const int64_t least = size / parts;
    const int64_t larger = size % parts;
    const int64_t first = part * least + std::min(part, larger);
    return {first, first + least + (part < larger ? 1 : 0)};
}

template <class Element>
std::span<Element> share_of(std::span<Element> all, int64_t part, int64_t parts) {
    const Range share = share_of(std::ssize(all), part, parts);
    return all.subspan(share.first, share.size());
}

} // namespace rnnc
