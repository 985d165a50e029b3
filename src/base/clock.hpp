#pragma once

#include <chrono>
#include <cstdint>

namespace rnnc {

inline int64_t now_in_nanoseconds() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline double milliseconds_since(int64_t start) {
    return static_cast<double>(now_in_nanoseconds() - start) / 1e6;
}

} // namespace rnnc
