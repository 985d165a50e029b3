// A caller's array as a backend sees it. Backends copy its rows in and out as they come to them, so
// an array of another type or layout is never converted as a whole.
#pragma once

#include "runtime/array.hpp"

#include <algorithm>

namespace rnnc {

template <class Float>
class CallerRows {
public:
    CallerRows(Float *plain = nullptr) : plain_(plain) {} // NOLINT(google-explicit-constructor)
    explicit CallerRows(const Array &array) {
        if (array.type() == ElementType::f32 && array.is_dense() && array.device() == nullptr)
            plain_ = static_cast<Float *>(array.data());
        else
            typed_ = &array;
    }

    bool exists() const { return plain_ != nullptr || typed_ != nullptr; }
    // Null unless it is dense f32, which kernels can use where it lies.
    Float *plain() const { return plain_; }

    // Null unless it is in a device's memory. The rest is for the host's.
    const Array *on_device() const {
        return typed_ != nullptr && typed_->device() != nullptr ? typed_ : nullptr;
    }

    // NOLINTBEGIN(clang-analyzer-core.NullPointerArithm): rows that do not exist are not used
    void read(int64_t row, int64_t width, float *to) const {
        if (typed_ != nullptr) return typed_->read(row, std::span(to, width));
        std::copy_n(plain_ + row * width, width, to);
    }
    void write(int64_t row, int64_t width, const float *from) const {
        if (typed_ != nullptr) return typed_->write(row, std::span(from, width));
        std::copy_n(from, width, plain_ + row * width);
    }
    void write_zeros(int64_t row, int64_t width) const {
        if (typed_ != nullptr) return typed_->write_zeros(row);
        std::fill_n(plain_ + row * width, width, 0.0F);
    }
    // NOLINTEND(clang-analyzer-core.NullPointerArithm)

private:
    Float *plain_ = nullptr;
    const Array *typed_ = nullptr;
};

using InputRows = CallerRows<const float>;
using OutputRows = CallerRows<float>;

} // namespace rnnc
